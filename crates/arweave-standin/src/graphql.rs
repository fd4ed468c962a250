//! The index. It reads a query's variables and not its text, which arlocal checks.

use axum::{Json, extract::State as Given};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{Shared, State, Upload, weave::Weave};

const PENDING_LIFE: SignedDuration = SignedDuration::from_hours(1);
/// Where pending entries sort.
const UNMINED: u64 = u64::MAX;

pub async fn answer(Given(weave): Given<Shared>, Json(request): Json<Value>) -> Json<Value> {
    let weave = weave.lock();
    let found = match request["query"].as_str().is_some_and(|query| query.contains("blocks(")) {
        true => json!({ "edges": [{ "node": block(&weave, weave.height()) }] }),
        false => transactions(&weave, &request["variables"]),
    };
    Json(json!({ "data": { "found": found } }))
}

fn block(weave: &Weave, height: u64) -> Value {
    let time = weave.block_times.get(height as usize);
    time.map_or(Value::Null, |time| json!({ "height": height, "timestamp": time.as_second() }))
}

fn transactions(weave: &Weave, variables: &Value) -> Value {
    let is_ascending = variables["sort"] == "HEIGHT_ASC";
    let after = variables["after"].as_str().map(|it| serde_json::from_str(it).unwrap());
    let heights = variables["block"]["min"].as_u64().unwrap_or(0)
        ..=variables["block"]["max"].as_u64().unwrap_or(UNMINED);
    let mut listed: Vec<((u64, usize), &Upload)> = (weave.uploads.iter().enumerate())
        .filter(|(_, upload)| upload.is_indexed && matches(upload, variables))
        .filter_map(|(place, upload)| Some(((listed_height(weave, upload)?, place), upload)))
        .filter(|((height, _), _)| heights.contains(height))
        .filter(|(at, _)| after.is_none_or(|it| if is_ascending { *at > it } else { *at < it }))
        .collect();
    listed.sort_by_key(|(position, _)| *position);
    if !is_ascending {
        listed.reverse();
    }
    let size = variables["first"].as_u64().unwrap_or(10).min(100) as usize;
    let edges = listed.iter().take(size).map(|(position, upload)| {
        let data = json!({ "size": upload.data.len().to_string() });
        let node = json!({ "id": upload.id, "data": data, "block": block(weave, position.0) });
        json!({ "cursor": json!(position).to_string(), "node": node })
    });
    json!({ "pageInfo": { "hasNextPage": listed.len() > size }, "edges": Value::from_iter(edges) })
}

fn listed_height(weave: &Weave, upload: &Upload) -> Option<u64> {
    match upload.state {
        State::Mined { height } => Some(height),
        _ => (weave.clock.now() < upload.received_at + PENDING_LIFE).then_some(UNMINED),
    }
}

fn matches(upload: &Upload, variables: &Value) -> bool {
    let is_among =
        |list: &Value, value: Value| list.as_array().is_none_or(|it| it.contains(&value));
    let has_tag =
        |tag: &Value| is_among(&tag["values"], upload.tag(tag["name"].as_str().unwrap()).into());
    is_among(&variables["owners"], json!(upload.owner))
        && variables["tags"].as_array().into_iter().flatten().all(has_tag)
}
