//! Changing the node key, and keeping a retired one from coming back.

use anyhow::{Context, ensure};
use beacon_relay_client::api::Actor;
use beacon_relay_protocol::PublicKey;
use beacon_relay_rendezvous::NodeIdentity;

use super::deed;
use crate::{
    node_key::{FIRST_KEY_FILE, ROTATIONS_FILE},
    relay::Relay,
    store::Result,
};

impl Relay {
    /// Hands over to a new key, which signs once the relay is opened again. `revokes` are those of
    /// the node's keys, the one in use included, that others may hold.
    pub async fn rotate_node_key(
        self,
        revokes: Vec<PublicKey>,
        actor: &Actor,
    ) -> anyhow::Result<NodeIdentity> {
        let revoked: String = revokes.iter().map(|key| format!("; revoked {key}")).collect();
        let key = self.data_dir.rotate_node_key(revokes, self.clock().now())?;
        let (old, actor) = (self.settings.node_key.public_key(), actor.clone());
        let deed = deed("node-key rotate", format!("to {}{revoked}", key.public_key()));
        let noted = self.write(move |ledger| {
            ledger.tx.retire(old)?;
            ledger.note_action(&actor, deed)
        });
        noted.await.context("the key was rotated, but the store could not note that")?;
        Ok(key.identity().clone())
    }

    pub(in crate::relay) async fn check_node_key(&self) -> anyhow::Result<()> {
        ensure!(
            !self.key_is_retired().await?,
            "the node.key in {} was rotated out; copy node.key, {FIRST_KEY_FILE} and \
             {ROTATIONS_FILE} from where that was done",
            self.data_dir.path().display()
        );
        // The store may be older than the files: a restored backup, or a rotation cut short.
        let retired: Vec<_> = self.settings.node_key.identity().retired().collect();
        if !retired.is_empty() {
            self.store.write(move |tx| retired.iter().try_for_each(|it| tx.retire(it.0))).await?;
        }
        Ok(())
    }

    pub(super) async fn key_is_retired(&self) -> Result<bool> {
        let key = self.settings.node_key.public_key();
        self.store.read(move |db| db.is_retired(key)).await
    }
}
