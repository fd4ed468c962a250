//! Counts requests, and spoils those that a test asked to have spoiled.

use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header::RETRY_AFTER},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde_json::json;

use crate::Shared;

/// A kind of request, to the gateway or the bundler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Upload,
    Status,
    Graphql,
    Data,
    /// Prices, anchors, balances and descriptions.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    /// This status with a page of HTML, and nothing is done. 202 from the bundler is thus an
    /// upload that was under way and came to nothing.
    Status(u16),
    /// 429 with `Retry-After`.
    Throttle { seconds: u32 },
    /// The request is carried out, and the connection breaks.
    LoseReply,
    /// Status 200 with `errors`, as a query that timed out gets.
    GraphqlError,
}

pub async fn inject(State(weave): State<Shared>, request: Request, next: Next) -> Response {
    let route = match request.uri().path() {
        "/tx" | "/v1/tx" => Route::Upload,
        "/graphql" => Route::Graphql,
        path if path.ends_with("/status") => Route::Status,
        path if path.starts_with("/raw/") => Route::Data,
        _ => Route::Other,
    };
    let failure = {
        let mut weave = weave.lock();
        weave.requests.push(route);
        let position = weave.failures.iter().position(|(target, _)| *target == route);
        position.map(|position| weave.failures.remove(position).1)
    };
    match failure {
        None => next.run(request).await,
        Some(Failure::Status(code)) => {
            (StatusCode::from_u16(code).unwrap(), "<html>Not now</html>").into_response()
        }
        Some(Failure::Throttle { seconds }) => {
            (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, seconds)]).into_response()
        }
        Some(Failure::LoseReply) => {
            next.run(request).await;
            let broken = futures_util::stream::iter([Err::<String, _>("the reply is lost")]);
            Body::from_stream(broken).into_response()
        }
        Some(Failure::GraphqlError) => {
            let partial = json!({"found": {"edges": [], "pageInfo": {"hasNextPage": false}}});
            Json(json!({"errors": [{"message": "query timed out"}], "data": partial}))
                .into_response()
        }
    }
}
