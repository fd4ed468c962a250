//! The operator's calls about the inbox, Raven and the node key. An `id` may be shortened to a unique prefix.

use reqwest::Method;

use crate::{Client, Result, api::*, json, send};

impl Client {
    pub async fn inbox(&self, query: &InboxQuery) -> Result<InboxPage> {
        json(self.request(Method::GET, &["inbox"]).query(query)).await
    }

    pub async fn inbox_entry(&self, id: &str) -> Result<InboxEntry> {
        json(self.request(Method::GET, &["inbox", id])).await
    }

    /// The entry's signed receipt, as JSON.
    pub async fn inbox_receipt(&self, id: &str) -> Result<String> {
        Ok(send(self.request(Method::GET, &["inbox", id, "receipt"])).await?.text().await?)
    }

    pub async fn change_inbox_entry(&self, id: &str, action: InboxAction) -> Result<InboxItem> {
        json(self.request(Method::POST, &["inbox", id, &action.to_string()])).await
    }

    /// Marks all that waits in one lane as handled.
    pub async fn sweep_inbox(&self, sweep: InboxSweep) -> Result<InboxSwept> {
        json(self.request(Method::POST, &["inbox", "sweep"]).query(&sweep)).await
    }

    /// Has the relay go over to the key that a rotation has left in its data directory.
    pub async fn adopt_node_key(&self) -> Result<()> {
        send(self.request(Method::POST, &["node-key", "adopt"])).await.map(drop)
    }

    pub async fn raven_status(&self) -> Result<RavenState> {
        json(self.request(Method::GET, &["raven", "status"])).await
    }

    pub async fn set_raven_status(&self, status: RavenStatus) -> Result<RavenState> {
        json(self.request(Method::PUT, &["raven", "status"]).json(&RavenState { status })).await
    }
}
