//! The HTTP side: requests become calls, and replies become answers or fail to.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{
        DefaultBodyLimit, FromRequest, Multipart, Path, Query, Request, State, WebSocketUpgrade,
    },
    http::{StatusCode, Uri, header},
    response::{Html, IntoResponse, Response},
    routing::{any, get},
};
use futures_util::stream;
use jiff::fmt::rfc2822::DateTimePrinter;
use serde_json::Value;

use crate::{
    Attachment, Exchange, Shared, gateway,
    rest::{Call, Delivery, Reply},
};

const REQUEST_BYTES: usize = 25 * 1024 * 1024;

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/api/v10/{*path}", any(api))
        .route("/api/webhooks/{*path}", any(api))
        .route("/attachments/{post}/{index}", get(download))
        .route("/gateway", get(connect))
        .route("/resume", get(connect))
        .layer(DefaultBodyLimit::max(REQUEST_BYTES))
        .with_state(shared)
}

async fn api(
    State(shared): State<Arc<Shared>>,
    Query(query): Query<BTreeMap<String, String>>,
    request: Request,
) -> Response {
    let call = call_of(request, query).await;
    let (reply, now) = shared.change(|world| {
        let (reply, now) = (world.answer(&call), world.clock.now());
        world.traffic.push(Exchange::of(&call, &reply, now));
        (reply, now)
    });
    if reply.delivery == Delivery::Held {
        shared.until(|| !shared.look().faults.hanging).await;
    }
    let mut response = response_of(reply);
    let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&now).unwrap();
    response.headers_mut().insert(header::DATE, date.parse().unwrap());
    response
}

async fn call_of(request: Request, query: BTreeMap<String, String>) -> Call {
    let headers = request.headers().clone();
    let header = |name| Some(headers.get(name)?.to_str().ok()?.to_owned());
    let is_form = header(header::CONTENT_TYPE).is_some_and(|it| it.starts_with("multipart/"));
    let path = request.uri().path().trim_start_matches("/api").trim_start_matches("/v10");
    let mut call = Call {
        method: request.method().to_string(),
        path: path.into(),
        query,
        authorization: header(header::AUTHORIZATION),
        user_agent: header(header::USER_AGENT).unwrap_or_default(),
        body: Value::Null,
        files: vec![],
    };
    if !is_form {
        call.body = Json::from_request(request, &()).await.map_or(Value::Null, |Json(body)| body);
    } else if let Ok(mut form) = Multipart::from_request(request, &()).await {
        while let Ok(Some(field)) = form.next_field().await {
            let key = field.name().unwrap_or_default().to_owned();
            let name = field.file_name().unwrap_or_default().to_owned();
            let bytes = field.bytes().await.unwrap_or_default().to_vec();
            if key == "payload_json" {
                call.body = serde_json::from_slice(&bytes).unwrap_or_default();
            } else if key == format!("files[{}]", call.files.len()) {
                call.files.push(Attachment { name, bytes });
            }
        }
    }
    call
}

fn response_of(reply: Reply) -> Response {
    let mut response = match reply.body {
        _ if reply.delivery == Delivery::Lost => {
            let broken = Err::<Bytes, _>(std::io::Error::other("the reply is lost"));
            Body::from_stream(stream::iter([broken])).into_response()
        }
        Value::Null => ().into_response(),
        Value::String(page) => Html(page).into_response(),
        body => Json(body).into_response(),
    };
    *response.status_mut() = StatusCode::from_u16(reply.status).unwrap();
    for (name, value) in reply.headers {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    response
}

async fn download(
    State(shared): State<Arc<Shared>>,
    Path((post, index)): Path<(u64, usize)>,
) -> Result<Vec<u8>, StatusCode> {
    shared.change(|world| {
        world.downloads += 1;
        if world.faults.downloads_fail {
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        let file = world.posts.get(&post).and_then(|post| post.attachments.get(index));
        file.map(|file| file.bytes.clone()).ok_or(StatusCode::NOT_FOUND)
    })
}

async fn connect(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    upgrade: WebSocketUpgrade,
) -> Response {
    let down = shared.change(|world| {
        world.gateway.totals.attempts += 1;
        world.faults.outage || world.faults.gateway_down
    });
    if down {
        return response_of(Reply::page(503));
    }
    let may_resume = uri.path() == "/resume";
    upgrade.on_upgrade(move |socket| gateway::converse(shared, socket, may_resume))
}
