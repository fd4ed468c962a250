//! The routes of Turbo's upload service, and its payment service's route for a balance.

use std::collections::HashMap;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, Query, State as Given},
    http::StatusCode,
    routing::{get, post},
};
use beacon_relay_arweave::{Id, ans104::DataItem};
use serde_json::{Value, json};

use crate::{Shared, State};

const FREE_ITEM_BYTES: usize = 105 * 1024;
const FINAL_CONFIRMATIONS: u64 = 18;

type Answer = Result<Json<Value>, (StatusCode, &'static str)>;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/v1/info", get(Json(json!({ "freeUploadLimitBytes": FREE_ITEM_BYTES }))))
        .route("/v1/tx", post(submit))
        .route("/v1/tx/{id}/status", get(status))
        .route("/v1/account/balance/solana", get(balance))
}

async fn submit(Given(weave): Given<Shared>, body: Bytes) -> Answer {
    let item = DataItem::parse(&body).or(Err((StatusCode::BAD_REQUEST, "Invalid Data Item!")))?;
    let (id, owner) = (item.id(), Id::of(item.owner()));
    let mut weave = weave.lock();
    if weave.holds(id) {
        return Err((StatusCode::ACCEPTED, "Data item already exists"));
    }
    if body.len() > FREE_ITEM_BYTES.min(weave.free_allowance) {
        return Err((StatusCode::PAYMENT_REQUIRED, "Insufficient balance"));
    }
    weave.free_allowance -= body.len();
    weave.accept(id, owner, item.tags().into(), item.data().into(), None);
    Ok(Json(json!({
        "id": id,
        "owner": owner,
        "winc": "0",
        "timestamp": weave.clock.now().as_millisecond(),
        "deadlineHeight": weave.height() + 200,
    })))
}

async fn status(Given(weave): Given<Shared>, Path(id): Path<Id>) -> Answer {
    let mut weave = weave.lock();
    let tip = weave.height();
    let item = weave.upload(id).filter(|upload| upload.fee.is_none());
    let (status, info) = match item.ok_or((StatusCode::NOT_FOUND, "TX doesn't exist"))?.state {
        State::Mined { height } if tip - height >= FINAL_CONFIRMATIONS => {
            ("FINALIZED", "permanent")
        }
        State::Mined { .. } => ("CONFIRMED", "pending"),
        State::Pending => ("CONFIRMED", "new"),
        State::Dropped => ("FAILED", "failed"),
    };
    Ok(Json(json!({ "status": status, "info": info })))
}

async fn balance(
    Given(weave): Given<Shared>,
    Query(query): Query<HashMap<String, String>>,
) -> Answer {
    let winc = query.get("address").and_then(|account| weave.lock().credits.get(account).copied());
    let winc = winc.ok_or((StatusCode::NOT_FOUND, "User Not Found"))?;
    Ok(Json(json!({ "winc": winc.to_string() })))
}
