//! The routes of a node, and a gateway's route for data.

use arweave_rs::{signer::ArweaveSigner, transaction::Tx};
use axum::{
    Json, Router,
    extract::{Path, State as Given},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use beacon_relay_arweave::{Id, ans104::Tag};
use serde_json::{Value, json};

use crate::{
    Shared, State, graphql,
    weave::{ANCHOR_LIFE_BLOCKS, Weave, block_hash},
};

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/info", get(info))
        .route("/tx_anchor", get(anchor))
        .route("/price/{bytes}", get(price))
        .route("/wallet/{address}/balance", get(balance))
        .route("/tx", post(submit))
        .route("/tx/{id}/status", get(status))
        .route("/graphql", post(graphql::answer))
        .route("/raw/{id}", get(data))
        // A public gateway sends this route to a host named after the id.
        .route("/{id}", get(async || Redirect::temporary("/sandbox/data")))
        .route("/sandbox/data", get(async || "a redirect was followed"))
}

async fn info(Given(weave): Given<Shared>) -> Json<Value> {
    Json(json!({ "network": "standin.N.1", "height": weave.lock().height() }))
}

/// The sixth newest block.
async fn anchor(Given(weave): Given<Shared>) -> String {
    block_hash(weave.lock().height() - 5).to_string()
}

async fn price(Given(weave): Given<Shared>, Path(bytes): Path<u64>) -> String {
    (bytes * weave.lock().price_per_byte).to_string()
}

async fn balance(Given(weave): Given<Shared>, Path(address): Path<Id>) -> String {
    weave.lock().balance(address).to_string()
}

async fn submit(Given(weave): Given<Shared>, body: String) -> (StatusCode, &'static str) {
    let Ok(tx) = body.parse::<Tx>() else { return (StatusCode::BAD_REQUEST, "Invalid JSON.") };
    let (id, owner) = (Id::of(&tx.signature.0), Id::of(&tx.owner.0));
    let is_signed =
        ArweaveSigner::verify_transaction(&tx).is_ok() && tx.id.to_string() == id.to_string();
    let mut weave = weave.lock();
    let mut anchors = weave.height() + 1 - ANCHOR_LIFE_BLOCKS..=weave.height();
    if !anchors.any(|height| block_hash(height) == tx.last_tx) {
        return (StatusCode::BAD_REQUEST, "Invalid anchor (last_tx).");
    }
    match weave.upload(id).map(|upload| upload.state) {
        Some(State::Pending) => {
            return (StatusCode::ALREADY_REPORTED, "Transaction already processed.");
        }
        Some(State::Mined { .. }) => {
            return (StatusCode::BAD_REQUEST, "Transaction is already on the weave.");
        }
        _ => {}
    }
    let tag_bytes: usize = tx.tags.iter().map(|tag| tag.name.0.len() + tag.value.0.len()).sum();
    if !is_signed || tag_bytes > 2048 || !is_paid(&weave, &tx, owner) {
        return (StatusCode::BAD_REQUEST, "Transaction verification failed.");
    }
    let tags = tx.tags.into_iter().map(|tag| Tag::new(tag.name.0, tag.value.0)).collect();
    weave.accept(id, owner, tags, tx.data.0, Some(tx.reward));
    (StatusCode::OK, "OK")
}

fn is_paid(weave: &Weave, tx: &Tx, owner: Id) -> bool {
    let waiting = weave.uploads.iter().filter(|it| it.owner == owner && it.state == State::Pending);
    let promised: u64 = waiting.filter_map(|upload| upload.fee).sum();
    tx.reward >= tx.data_size * weave.price_per_byte && promised + tx.reward <= weave.balance(owner)
}

async fn status(Given(weave): Given<Shared>, Path(id): Path<Id>) -> Response {
    let mut weave = weave.lock();
    let tip = weave.height();
    let Some(upload) = weave.upload(id).filter(|upload| upload.fee.is_some()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    match upload.state {
        State::Pending => (StatusCode::ACCEPTED, "Pending").into_response(),
        State::Mined { height } => Json(json!({
            "block_height": height,
            "block_indep_hash": block_hash(height),
            "number_of_confirmations": tip - height + 1,
        }))
        .into_response(),
        State::Dropped if std::mem::take(&mut upload.owes_a_410) => {
            StatusCode::GONE.into_response()
        }
        State::Dropped => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn data(Given(weave): Given<Shared>, Path(id): Path<Id>) -> Result<Vec<u8>, StatusCode> {
    let mut weave = weave.lock();
    let upload = weave.upload(id).filter(|it| it.state != State::Dropped);
    let upload = upload.ok_or(StatusCode::NOT_FOUND)?;
    match upload.withheld_with {
        Some(code) => Err(StatusCode::from_u16(code).unwrap()),
        None => Ok(upload.data.clone()),
    }
}
