//! Data items, signed with the relay's own key and handed to a bundler with Turbo's API.

use beacon_relay_channel::{ChannelError, Fault, Outgoing, Prepared, Result};
use beacon_relay_protocol::SecretKey;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use crate::{Id, ans104::DataItem, gateway::Status, service::Service, tags, winston::Winston};

pub struct Bundler {
    pub uploads: Service,
    pub payments: Option<Service>,
    pub key: SecretKey,
}

impl Bundler {
    /// The owner that gateways list the items under.
    pub fn address(&self) -> Id {
        Id::of(&self.key.public_key().to_bytes())
    }

    /// Turbo keeps an Ed25519 key's credits under the key's Solana spelling.
    fn account(&self) -> String {
        bs58::encode(self.key.public_key().to_bytes()).into_string()
    }

    fn how_to_fund(&self) -> String {
        format!("buy the bundler's credits for the Solana-style account {}", self.account())
    }

    pub fn prepare(&self, outgoing: &Outgoing) -> Result<Prepared> {
        let item = DataItem::sign(&self.key, tags::of(outgoing), outgoing.document.as_bytes())
            .map_err(|cause| ChannelError::refused(cause.to_string()))?;
        Ok(Prepared { bytes: item.to_bytes(), cost: 0, binding: true })
    }

    pub async fn submit(&self, id: Id, bytes: &[u8]) -> Result<()> {
        let request = self.uploads.post("v1/tx").header(CONTENT_TYPE, "application/octet-stream");
        let answer = self.uploads.ask(request.body(bytes.to_vec())).await?;
        let receipt: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        match answer.status.as_u16() {
            200 if receipt["id"] == id.to_string() => Ok(()),
            200 => {
                Err(self.uploads.named(ChannelError::unknown("it gave no receipt for the item")))
            }
            // The same item is already under way.
            202 => Ok(()),
            402 => {
                let message = format!(
                    "{}. The item is over the free size, or the free allowance is used up: {}",
                    answer.error,
                    self.how_to_fund()
                );
                Err(ChannelError::new(Fault::Unfunded, message))
            }
            _ => Err(answer.error),
        }
    }

    pub async fn status(&self, id: Id) -> Result<Status> {
        let request = self.uploads.get(&format!("v1/tx/{id}/status"));
        let Some(body) = self.uploads.look_up(request).await? else { return Ok(Status::Missing) };
        match self.uploads.parse::<Value>(&body, "item status")?["status"].as_str() {
            Some("FINALIZED") => Ok(Status::Mined),
            Some("FAILED") => Ok(Status::Missing),
            // `CONFIRMED` means only that the bundler has it.
            Some(_) => Ok(Status::Pending),
            None => Err(self.uploads.unreadable("item status")),
        }
    }

    pub async fn check(&self) -> Result<Vec<String>> {
        let info: Value =
            self.uploads.read_json(self.uploads.get("v1/info"), "description").await?;
        let free = match info["freeUploadLimitBytes"].as_u64() {
            Some(bytes) => format!("items up to {bytes} bytes are free while its allowance lasts"),
            None => "it states no free size".into(),
        };
        Ok(vec![
            format!("bundler: {}; {free}", self.uploads.endpoint),
            format!("balance: {}", self.balance().await?),
            format!("to fund it: {}; send no AR to the address above", self.how_to_fund()),
        ])
    }

    async fn balance(&self) -> Result<String> {
        let Some(payments) = &self.payments else {
            return Ok("unknown; set `payment_url` to the bundler's payment service".into());
        };
        let request = payments.get("v1/account/balance/solana");
        let winc = match payments.look_up(request.query(&[("address", self.account())])).await? {
            // An account that was never funded is not found.
            None => 0,
            Some(body) => {
                let account: Value = payments.parse(&body, "balance")?;
                let winc = account["winc"].as_str().and_then(|it| it.parse().ok());
                winc.ok_or_else(|| payments.unreadable("balance"))?
            }
        };
        Ok(format!("{} credits", Winston(winc)))
    }
}
