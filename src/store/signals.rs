//! Wakes those who wait for a kind of change.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topic {
    Events,
    Feed,
    Deadlines,
    Pointers,
    /// A channel has something new to send.
    Outbox(String),
    Rescan(String),
}

#[derive(Default)]
pub struct Signals(Mutex<HashMap<Topic, watch::Sender<()>>>);

impl Signals {
    /// Subscribe before reading, so that no commit falls between the read and the wait.
    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        self.senders().entry(topic).or_default().subscribe()
    }

    pub fn send<'a>(&self, topics: impl IntoIterator<Item = &'a Topic>) {
        let senders = self.senders();
        topics
            .into_iter()
            .filter_map(|topic| senders.get(topic))
            .for_each(|sender| _ = sender.send(()));
    }

    /// For when signals may have been missed.
    #[cfg(feature = "postgres")]
    pub(super) fn send_all(&self) {
        self.senders().values().for_each(|sender| _ = sender.send(()));
    }

    fn senders(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
