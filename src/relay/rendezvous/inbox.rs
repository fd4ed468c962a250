//! The inbox as its operator uses it. An `id` may be shortened to a unique prefix.

use beacon_relay_client::api::{
    Actor, InboxAction, InboxEntry, InboxItem, InboxLane, InboxPage, InboxQuery, InboxSweep,
    InboxSwept, RavenStatus, Visibility,
};
use beacon_relay_rendezvous::{Protocol, Risk, proof::Signed, receipt::Receipt};

use super::{Lane, deed};
use crate::{
    config::Rendezvous,
    relay::{Refusal, Relay},
    store::{
        Db, Result,
        inbox::{IMMINENT, Letter, priorities},
    },
};

const PAGE_SIZE: u32 = 50;
const LARGEST_PAGE: u32 = 200;
const EXCERPT_CHARS: usize = 200;

impl Relay {
    /// Those whose risk is imminent first, and then the newest first.
    pub async fn inbox(&self, query: InboxQuery) -> Result<InboxPage, Refusal> {
        let (limit, settings) = (query.limit.unwrap_or(PAGE_SIZE), self.settings());
        if !(1..=LARGEST_PAGE).contains(&limit) {
            let detail = format!("limit must be from 1 to {LARGEST_PAGE}");
            return Err(Refusal::new(400, "bad_query", detail));
        }
        self.read(move |db, _| Ok(page(db, &query, limit, &settings.config.rendezvous)?)).await
    }

    pub async fn inbox_entry(&self, id: &str) -> Result<InboxEntry, Refusal> {
        let letter = self.letter(id).await?;
        Ok(InboxEntry { item: item(&letter)?, submission: letter.body })
    }

    pub async fn inbox_receipt(&self, id: &str) -> Result<Signed<Receipt>, Refusal> {
        let (letter, settings) = (self.letter(id).await?, self.settings());
        Ok(self.store.read(move |db| letter.receipt(db, &settings.node_key)).await?)
    }

    /// Only a Raven note can be published or hidden, which also marks it as handled.
    pub async fn change_inbox_entry(
        &self,
        id: &str,
        action: InboxAction,
        actor: &Actor,
    ) -> Result<InboxItem, Refusal> {
        let (found, actor) = (self.letter(id).await?, actor.clone());
        let (command, visibility) = match action {
            InboxAction::Handle => ("inbox handle", None),
            InboxAction::Reopen => ("inbox reopen", None),
            InboxAction::Publish => ("inbox publish", Some(Visibility::Published)),
            InboxAction::Unpublish => ("inbox unpublish", Some(Visibility::Unpublished)),
            InboxAction::Hide => ("inbox hide", Some(Visibility::Hidden)),
        };
        if visibility.is_some() && found.protocol != Protocol::Raven {
            let detail = "only Raven notes are ever shown to others, and this is not one";
            return Err(Refusal::new(409, "not_a_note", detail));
        }
        let changed = self.write(move |ledger| {
            let old = ledger.tx.letter(found.seq)?.ok_or_else(|| found.damaged("it is gone"))?;
            let handled_at = match action {
                InboxAction::Reopen => None,
                InboxAction::Unpublish => old.handled_at,
                _ => old.handled_at.or(Some(ledger.now)),
            };
            let visibility = visibility.unwrap_or(old.visibility);
            let new = Letter { handled_at, visibility, ..old };
            new.update(ledger.tx)?;
            ledger.note_action(&actor, deed(command, &new.id))?;
            Ok(new)
        });
        Ok(item(&changed.await?)?)
    }

    /// Marks all that waits in one lane as handled, as after a flood. Nothing is deleted.
    pub async fn sweep_inbox(
        &self,
        sweep: InboxSweep,
        actor: &Actor,
    ) -> Result<InboxSwept, Refusal> {
        let (InboxSweep { protocol, imminent }, actor) = (sweep, actor.clone());
        let swept = self.write(move |ledger| {
            let handled = Lane { protocol, imminent }.waiting(**ledger.tx)?;
            ledger.tx.handle_waiting_letters(protocol, &priorities(Some(imminent)), ledger.now)?;
            let lane = if imminent { "imminent" } else { "ordinary" };
            let detail = format!("{protocol}, {lane}: {handled}");
            ledger.note_action(&actor, deed("inbox sweep", detail))?;
            Ok(InboxSwept { handled })
        });
        Ok(swept.await?)
    }

    pub async fn raven_status(&self) -> Result<RavenStatus, Refusal> {
        Ok(self.store.read(|db| db.raven_status()).await?)
    }

    pub async fn set_raven_status(
        &self,
        status: RavenStatus,
        actor: &Actor,
    ) -> Result<(), Refusal> {
        let actor = actor.clone();
        let set = self.write(move |ledger| {
            ledger.tx.set_raven_status(status)?;
            ledger.note_action(&actor, deed("raven-status", status)).map(drop)
        });
        Ok(set.await?)
    }

    async fn letter(&self, id: &str) -> Result<Letter, Refusal> {
        let prefix = id.trim().to_ascii_lowercase();
        let unknown = || Refusal::new(404, "not_found", "no entry of the inbox has this id");
        if prefix.is_empty() || !prefix.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-') {
            return Err(unknown());
        }
        let mut letters = self.store.read(move |db| db.letters_starting(&prefix)).await?;
        if letters.len() > 1 {
            return Err(Refusal::new(
                400,
                "ambiguous_id",
                "several ids start like this; give more",
            ));
        }
        letters.pop().ok_or_else(unknown)
    }
}

fn page(db: Db<'_>, query: &InboxQuery, limit: u32, config: &Rendezvous) -> Result<InboxPage> {
    let mut range = priorities(query.imminent);
    range.end = range.end.min(query.after.unwrap_or(i64::MAX));
    let mut found = vec![];
    for protocol in
        Protocol::ALL.into_iter().filter(|it| query.protocol.is_none_or(|only| only == *it))
    {
        found.extend(db.letter_priorities(protocol, &range, !query.all, limit + 1)?);
    }
    found.sort_unstable_by(|a, b| b.cmp(a));
    let has_more = found.len() > limit as usize;
    found.truncate(limit as usize);
    let letters = found.iter().filter_map(|priority| db.letter(priority % IMMINENT).transpose());
    let lane = |lane: Lane| {
        let Lane { protocol, imminent } = lane;
        let (enabled, quota) = (config.serves(protocol), config.inbox_quota);
        Ok(InboxLane { protocol, imminent, enabled, waiting: lane.waiting(db)?, quota })
    };
    Ok(InboxPage {
        items: letters.map(|letter| item(&letter?)).collect::<Result<_>>()?,
        next: found.last().copied().filter(|_| has_more),
        lanes: Lane::ALL.into_iter().map(lane).collect::<Result<_>>()?,
    })
}

/// An entry that was damaged in the store is still listed, so that it cannot block its page.
fn item(letter: &Letter) -> Result<InboxItem> {
    let submission = letter.submission().ok();
    let submission = submission.as_ref();
    Ok(InboxItem {
        id: letter.entry()?.receipt_id,
        protocol: letter.protocol,
        kind: submission.map_or("unreadable".into(), |it| it.kind()),
        risk: submission.map_or(Risk::Unknown, |it| it.risk()),
        received_at: letter.received_at,
        handled_at: letter.handled_at,
        visibility: letter.visibility,
        signer: submission.and_then(|it| it.signer),
        sha256: letter.digest,
        excerpt: submission.map_or("", |it| it.words()).chars().take(EXCERPT_CHARS).collect(),
    })
}
