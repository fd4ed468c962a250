//! A receiver of JSON POSTs that remembers them, and can be told to fail or hang.

use std::{collections::VecDeque, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::Value;
use tokio::sync::watch;

use crate::Server;

#[derive(Clone, Debug)]
pub struct Received {
    pub headers: HeaderMap,
    pub body: Value,
    /// What it was answered.
    pub status: StatusCode,
}

#[derive(Default)]
struct State {
    received: Vec<Received>,
    script: VecDeque<(StatusCode, HeaderMap)>,
    hangs: bool,
}

pub struct Webhook {
    pub url: String,
    state: Arc<watch::Sender<State>>,
    _server: Server,
}

impl Webhook {
    pub async fn start() -> Self {
        let state = Arc::new(watch::Sender::new(State::default()));
        let shared = state.clone();
        let receive = move |headers: HeaderMap, Json(body): Json<Value>| {
            answer(shared.clone(), headers, body)
        };
        let server = Server::start(Router::new().route("/{*path}", post(receive))).await;
        Self { url: format!("{}/hook", server.url), state, _server: server }
    }

    /// Answers one more request with this status, after those already scripted.
    pub fn answer_next(&self, status: u16, retry_after: Option<&str>) {
        let headers = retry_after.map(|it| (axum::http::header::RETRY_AFTER, it.parse().unwrap()));
        let scripted = (StatusCode::from_u16(status).unwrap(), headers.into_iter().collect());
        self.state.send_modify(|state| state.script.push_back(scripted));
    }

    /// While set, requests are taken and not answered.
    pub fn set_hanging(&self, hangs: bool) {
        self.state.send_modify(|state| state.hangs = hangs);
    }

    /// Every request, whatever it was answered.
    pub fn requests(&self) -> Vec<Received> {
        self.state.borrow().received.clone()
    }

    /// The bodies of the requests that were accepted.
    pub fn bodies(&self) -> Vec<Value> {
        self.requests().into_iter().filter(|it| it.status.is_success()).map(|it| it.body).collect()
    }

    pub async fn until(&self, holds: impl Fn(&[Received]) -> bool) {
        self.state.subscribe().wait_for(|state| holds(&state.received)).await.unwrap();
    }
}

async fn answer(state: Arc<watch::Sender<State>>, headers: HeaderMap, body: Value) -> Response {
    let mut scripted = (StatusCode::OK, HeaderMap::new());
    state.send_modify(|state| {
        scripted = state.script.pop_front().unwrap_or_default();
        state.received.push(Received { headers, body, status: scripted.0 });
    });
    state.subscribe().wait_for(|state| !state.hangs).await.map(drop).unwrap();
    scripted.into_response()
}
