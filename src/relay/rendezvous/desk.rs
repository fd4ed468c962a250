//! All that a stranger can make the relay do. Strangers are served one at a time, so between them
//! they hold one reader, or one change in the writer's queue, and never more.

use std::{net::IpAddr, sync::Arc, time::Duration};

use beacon_relay_channel::Clock;
use beacon_relay_client::api::{Problem, Visibility};
use beacon_relay_protocol::Digest;
use beacon_relay_rendezvous::{
    Content, NodeIdentity, Protocol, Submission,
    proof::{Provable, Signed},
    raven::{self, Challenge, Interaction, Page},
    receipt::{self, Entry, Receipt},
};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use uuid::Uuid;

use super::{
    Lane,
    limiter::{Limiter, Traffic},
};
use crate::{
    config::Rendezvous,
    relay::{Refusal, Relay, credentials, ledger::Ledger},
    store::{Result, inbox::Letter},
};

/// Finding a node and submitting to it takes several requests.
const REQUESTS_PER_SUBMISSION: u32 = 10;
const LONGEST_QUEUE: Duration = Duration::from_secs(20);
const RETRY_WHEN_FULL_SECONDS: u64 = 3600;

pub struct Desk {
    pub relay: Relay,
}

/// Kept across a reload that leaves the rates alone.
pub struct Allowances {
    requests: Limiter<Traffic>,
    submissions: Limiter<Lane>,
    turn: Arc<Semaphore>,
}

pub struct Taken {
    pub receipt_id: Uuid,
    pub is_new: bool,
}

impl Allowances {
    pub fn new(config: &Rendezvous, clock: &Arc<dyn Clock>) -> Self {
        let (per_source, overall) = config.rates();
        let in_requests = |limit: u32| limit.saturating_mul(REQUESTS_PER_SUBMISSION);
        Self {
            requests: Limiter::new(in_requests(per_source), in_requests(overall), clock),
            submissions: Limiter::new(per_source, overall, clock),
            turn: Arc::new(Semaphore::new(1)),
        }
    }
}

impl Desk {
    fn allowances(&self) -> &Allowances {
        &self.relay.settings.allowances
    }

    pub fn admit(&self, traffic: Traffic, source: Option<IpAddr>) -> Result<(), Refusal> {
        self.allowances().requests.take(traffic, source)
    }

    /// To be held while a request is worked on, and not while its sender is waited for.
    pub async fn turn(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let Ok(Ok(turn)) =
            tokio::time::timeout(LONGEST_QUEUE, self.allowances().turn.clone().acquire_owned())
                .await
        else {
            return Err(Refusal::new(503, "unavailable", "the queue is too long"));
        };
        // Another process on the same store may have rotated the key.
        if self.relay.store.is_shared() && self.relay.key_is_retired().await? {
            return Err(Refusal::new(503, "unavailable", "the node key was rotated out"));
        }
        Ok(turn)
    }

    pub fn node(&self) -> NodeIdentity {
        self.relay.settings.node_key.identity().clone()
    }

    pub fn sign<T: Provable>(&self, document: T) -> Signed<T> {
        document.sign(&self.relay.settings.node_key)
    }

    /// Once this returns, the submission, its log entry and its notice are on disk.
    pub async fn take(
        &self,
        submission: Submission,
        source: Option<IpAddr>,
    ) -> Result<Taken, Refusal> {
        self.allowances().submissions.take(Lane::of(&submission), source)?;
        self.relay.write(move |ledger| ledger.take(submission)).await?
    }

    pub async fn receipt(&self, id: Uuid) -> Result<Signed<Receipt>, Refusal> {
        let settings = self.relay.settings.clone();
        let receipt = self.relay.read(move |db, _| {
            let letter = Letter::with_id(db, id)?.ok_or_else(|| not_found("receipt"))?;
            Ok(letter.receipt(db, &settings.node_key)?)
        });
        receipt.await
    }

    pub async fn raven_beacon(&self) -> Result<Signed<raven::Beacon>, Refusal> {
        let (status, epochs) =
            (self.relay.raven_status().await?, self.relay.settings.config.rendezvous.raven.epoch);
        Ok(self.sign(raven::Beacon::new(&self.node(), status, epochs, self.relay.clock().now())))
    }

    /// The exact bytes of a note that is published.
    pub async fn published_note(&self, id: Uuid) -> Result<String, Refusal> {
        let letter = self.relay.store.read(move |db| Letter::with_id(db, id)).await?;
        let published = letter.filter(|it| it.visibility == Visibility::Published);
        published.map(|it| it.body).ok_or_else(|| not_found("published note"))
    }

    pub async fn feed(
        &self,
        after: Option<Uuid>,
        limit: u32,
    ) -> Result<Page<raven::FeedItem>, Refusal> {
        let item = |letter: &Letter| {
            let text =
                (letter.visibility == Visibility::Published).then_some(letter.body.as_bytes());
            let note = text.map(raven::Note::parse).transpose().map_err(|it| letter.damaged(it))?;
            Ok(raven::FeedItem { entry: letter.entry()?, note })
        };
        self.page(after, limit, item).await
    }

    pub async fn events(
        &self,
        after: Option<Uuid>,
        limit: u32,
    ) -> Result<Page<Signed<raven::Event>>, Refusal> {
        let settings = self.relay.settings.clone();
        let event = move |letter: &Letter| {
            let key = &settings.node_key;
            Ok(raven::Event::new(key.identity().id(), letter.entry()?).sign(key))
        };
        self.page(after, limit, event).await
    }

    /// The cursor is a note's id, since a number would count the private entries between notes.
    async fn page<T: Send + 'static>(
        &self,
        after: Option<Uuid>,
        limit: u32,
        item: impl Fn(&Letter) -> Result<T> + Send + 'static,
    ) -> Result<Page<T>, Refusal> {
        let page = self.relay.read(move |db, _| {
            let start = match after.map(|id| Letter::with_id(db, id)).transpose()? {
                None => 0,
                Some(Some(letter)) if letter.protocol == Protocol::Raven => letter.priority,
                Some(_) => return Err(Refusal::new(400, "bad_query", "after is no note's id")),
            };
            let letters = db.feed_letters_after(start, limit)?;
            let next = letters.last().map(|it| it.id.clone()).or(after.map(String::from));
            Ok(Page { items: letters.iter().map(item).collect::<Result<_>>()?, next })
        });
        page.await
    }
}

fn not_found(what: &str) -> Refusal {
    Refusal::new(404, "not_found", format!("there is no such {what}"))
}

impl Ledger<'_, '_> {
    fn take(&mut self, submission: Submission) -> Result<Result<Taken, Refusal>> {
        let sha256 = Digest::of(&submission.text);
        // A repeat is answered as such even if the epoch, the status or the quota has moved on.
        if let Some(key) = submission.repeat_key
            && let Some(earlier) = self.tx.letter_repeated_by(key)?
        {
            return Ok(repeated(earlier.entry()?, sha256));
        }
        if let Some(refusal) = self.objection_to(&submission)? {
            return Ok(Err(refusal));
        }
        let (protocol, risk, receipt_id) =
            (submission.protocol(), submission.risk(), Uuid::new_v4());
        let visibility = match protocol {
            Protocol::Beacon | Protocol::Lantern => Visibility::Private,
            Protocol::Raven
                if self.settings.config.rendezvous.raven.publishes_unreviewed()
                    && !credentials::looks_present(&submission.text) =>
            {
                Visibility::Published
            }
            Protocol::Raven => Visibility::Unpublished,
        };
        let entry = Entry { protocol, receipt_id, sha256, received_at: self.now };
        Letter::file(self.tx, entry, submission, visibility, None)?;
        let notice = json!({
            "event": "inbox", "beacon_id": null, "id": receipt_id, "protocol": protocol, "risk": risk,
        });
        self.tell_contact(None, &notice)?;
        Ok(Ok(Taken { receipt_id, is_new: true }))
    }

    fn objection_to(&self, submission: &Submission) -> Result<Option<Refusal>> {
        let objection = match &submission.content {
            Content::Signal(signal) => {
                let meant = signal.check_meant_for(self.settings.node_key.identity(), self.now);
                meant.err().map(|flaw| Refusal::new(409, "misdirected", flaw.detail))
            }
            Content::Note(raven::Note { beacon: Some(quoted), .. }) => {
                self.objection_to_ack(quoted)?
            }
            Content::Message(_) | Content::Note(_) => None,
        };
        let quota = self.settings.config.rendezvous.inbox_quota;
        if objection.is_some() || Lane::of(submission).waiting(**self.tx)? < quota {
            return Ok(objection);
        }
        let detail = "the inbox has no room for more of this kind until its operator has caught up";
        let problem = Problem::new(429, "inbox_full", detail);
        Ok(Some(Refusal(Problem { retry_after: Some(RETRY_WHEN_FULL_SECONDS), ..problem })))
    }

    fn objection_to_ack(&self, quoted: &Challenge) -> Result<Option<Refusal>> {
        let (status, settings) = (self.tx.raven_status()?, self.settings);
        if !status.accepts().contains(&Interaction::Ack) {
            let detail = format!("the status is {status}; {} still takes notes", raven::NOTES_PATH);
            return Ok(Some(Refusal::new(409, "not_open", detail)));
        }
        let epochs = settings.config.rendezvous.raven.epoch;
        let detail = || format!("this is not the current challenge; see {}", raven::BEACON_PATH);
        let is_stale = *quoted != epochs.challenge(settings.node_key.identity(), self.now);
        Ok(is_stale.then(|| Refusal::new(409, "stale_challenge", detail())))
    }
}

fn repeated(earlier: Entry, sha256: Digest) -> Result<Taken, Refusal> {
    let receipt_id = earlier.receipt_id;
    if earlier.protocol != Protocol::Lantern {
        return Ok(Taken { receipt_id, is_new: false });
    }
    let mut detail = "this signal was received before; a new one needs a new nonce".to_owned();
    // Its sender may have lost the answer.
    if earlier.sha256 == sha256 {
        detail += &format!("; its receipt is at {}{receipt_id}", receipt::PATH);
    }
    Err(Refusal::new(409, "replayed", detail))
}
