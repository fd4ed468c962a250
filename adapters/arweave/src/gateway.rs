//! A gateway's HTTP routes. Its GraphQL index is in `index`.

use arweave_rs::crypto::base64::Base64;
use beacon_relay_channel::{ChannelError, Fault, Result};
use beacon_relay_protocol::limits;
use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;

use crate::{Id, service::Service, wallet::Transaction, winston::Winston};

#[derive(Clone)]
pub struct Gateway(pub Service);

#[derive(Deserialize)]
pub struct Network {
    #[serde(rename = "network")]
    pub name: String,
    pub height: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// Never received, or dropped.
    Missing,
    Pending,
    Mined,
}

impl Gateway {
    pub async fn network(&self) -> Result<Network> {
        self.0.read_json(self.0.get("info"), "description of the network").await
    }

    pub async fn anchor(&self) -> Result<Base64> {
        let body = self.0.read(self.0.get("tx_anchor"), "anchor").await?;
        let anchor = str::from_utf8(&body).ok().and_then(|it| it.trim().parse::<Base64>().ok());
        anchor.filter(|hash| hash.0.len() == 48).ok_or_else(|| self.0.unreadable("anchor"))
    }

    /// In winston.
    pub async fn price(&self, bytes: usize) -> Result<u64> {
        self.0.read_json(self.0.get(&format!("price/{bytes}")), "price").await
    }

    pub async fn balance(&self, address: Id) -> Result<Winston> {
        let request = self.0.get(&format!("wallet/{address}/balance"));
        self.0.read_json(request, "balance").await.map(Winston)
    }

    /// Knows base-layer transactions only.
    pub async fn status(&self, id: Id) -> Result<Status> {
        #[derive(Deserialize)]
        struct Mined {
            #[serde(rename = "block_height")]
            _height: u64,
        }
        // The body decides: a node answers `Pending` with 202, and arlocal with 200.
        match self.0.look_up(self.0.get(&format!("tx/{id}/status"))).await? {
            None => Ok(Status::Missing),
            Some(body) if body.trim_ascii() == b"Pending" => Ok(Status::Pending),
            Some(body) => {
                self.0.parse(&body, "transaction status").map(|Mined { .. }| Status::Mined)
            }
        }
    }

    pub async fn submit(&self, transaction: &Transaction, bytes: &[u8]) -> Result<()> {
        let request = self.0.post("tx").header(CONTENT_TYPE, "application/json");
        let answer = self.0.ask(request.body(bytes.to_vec())).await?;
        match answer.status.as_u16() {
            200..300 => Ok(()),
            400 | 404 | 410 => self.judge_refusal(transaction, answer.error).await,
            _ => Err(answer.error),
        }
    }

    /// Nodes word and number their refusals differently, so the cause is looked up instead.
    async fn judge_refusal(&self, transaction: &Transaction, refusal: ChannelError) -> Result<()> {
        if self.status(transaction.id).await? != Status::Missing {
            return Ok(());
        }
        let Transaction { owner, fee, .. } = *transaction;
        let balance = self.balance(owner).await?;
        if balance < fee {
            let message = format!(
                "the post costs {fee} AR and the wallet holds {balance} AR; send AR to {owner}"
            );
            return Err(ChannelError::new(Fault::Unfunded, message));
        }
        // An old anchor or a risen price is no fault of the document. This sends the relay to
        // `find`, which says when to sign again.
        Err(ChannelError::unknown(refusal.message))
    }

    /// A post's data, or `None` if the gateway does not have it or will not serve it.
    pub async fn data(&self, id: Id) -> Result<Option<Bytes>> {
        // arlocal has only the second route. Public gateways redirect that one to another host.
        for path in [format!("raw/{id}"), id.to_string()] {
            let answer = self.0.ask_within(self.0.get(&path), limits::DOCUMENT_BYTES).await?;
            match answer.status.as_u16() {
                200 => return Ok(Some(answer.body)),
                202 | 300..400 | 404 | 410 | 451 => {}
                _ => return Err(answer.error),
            }
        }
        Ok(None)
    }
}
