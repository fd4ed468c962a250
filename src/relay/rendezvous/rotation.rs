//! Changing the node key, and keeping a retired one from coming back.

use anyhow::ensure;
use beacon_relay_client::api::Actor;
use beacon_relay_protocol::PublicKey;

use super::deed;
use crate::{
    node_key::{FIRST_KEY_FILE, ROTATIONS_FILE},
    relay::{Refusal, Relay},
    store::{Result, Tx},
};

impl Relay {
    /// Goes over to the key that [`DataDir::rotate_node_key`](crate::DataDir::rotate_node_key) has
    /// made. Without a rotation it is only a reload.
    pub async fn adopt_node_key(&self, actor: &Actor) -> Result<(), Refusal> {
        self.reload().await?;
        let actor = actor.clone();
        let noted = self.write(move |ledger| {
            let node = ledger.settings.node_key.identity();
            if retire(ledger.tx, node.retired().map(|(key, _)| key))? {
                let revoked: String =
                    node.revoked().map(|key| format!("; revoked {key}")).collect();
                let detail = format!("to {}{revoked}", node.key());
                ledger.note_action(&actor, deed("node-key rotate", detail))?;
            }
            Ok(())
        });
        Ok(noted.await?)
    }

    pub(in crate::relay) async fn check_node_key(&self) -> anyhow::Result<()> {
        ensure!(
            !self.key_is_retired().await?,
            "the node.key in {} was rotated out; copy node.key, {FIRST_KEY_FILE} and \
             {ROTATIONS_FILE} from where that was done",
            self.data_dir.path().display()
        );
        // The store may be older than the files: a restored backup, or a rotation cut short.
        let retired: Vec<_> = self.settings.node_key.identity().retired().map(|it| it.0).collect();
        if !retired.is_empty() {
            self.store.write(move |tx| retire(tx, retired)).await?;
        }
        Ok(())
    }

    pub(super) async fn key_is_retired(&self) -> Result<bool> {
        let key = self.settings.node_key.public_key();
        self.store.read(move |db| db.is_retired(key)).await
    }
}

/// Whether any of them was not known to be retired.
fn retire(tx: &Tx<'_>, keys: impl IntoIterator<Item = PublicKey>) -> Result<bool> {
    let mut is_news = false;
    for key in keys {
        if !tx.is_retired(key)? {
            tx.retire(key)?;
            is_news = true;
        }
    }
    Ok(is_news)
}
