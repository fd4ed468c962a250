//! Checks the posts on channels against what was sent.

use beacon_relay_channel::Outgoing;
use beacon_relay_protocol::{Digest, DocumentKind};
use futures_util::{StreamExt, stream};

use super::{Audit, ROWS_PER_READ};
use crate::{
    relay::Settings,
    store::{Reader, Result, deliveries::Delivery, records::Stored},
};

impl Audit {
    /// Reads back each post that this relay made.
    pub async fn of_channels(&mut self, store: &Reader, settings: &Settings) -> Result<()> {
        let mut after = 0;
        loop {
            let deliveries = store.read(|db| db.deliveries_after(after, ROWS_PER_READ))?;
            let Some(last) = deliveries.last() else { return Ok(()) };
            after = last.id;
            let mut posts = vec![];
            for delivery in deliveries.into_iter().filter(is_own_post) {
                let record = store
                    .read(|db| delivery.record.map_or(Ok(None), |seq| db.record_if_kept(seq)))?;
                posts.push((record, delivery));
            }
            let mut findings = stream::iter(posts)
                .map(|(record, delivery)| check_copy(settings, record, delivery))
                .buffered(8);
            while let Some(finding) = findings.next().await {
                match finding {
                    Some(_) => self.copies_read += 1,
                    None => self.copies_not_read += 1,
                }
                if let Some(Err(problem)) = finding {
                    self.problem(problem);
                }
            }
        }
    }
}

fn is_own_post(delivery: &Delivery) -> bool {
    delivery.state.is_delivered() && delivery.attempts > 0 && delivery.kind != DocumentKind::Notice
}

/// `None` if the channel cannot be asked.
async fn check_copy(
    settings: &Settings,
    record: Option<Stored>,
    delivery: Delivery,
) -> Option<Result<(), String>> {
    let adapter =
        settings.channel(&delivery.channel).filter(|it| it.abilities.can_find)?.adapter.as_ref()?;
    let (address, beacon_id) = (delivery.address?, record.as_ref().map(|it| it.beacon_id));
    let document = delivery.body.or(record.map(|it| it.document))?;
    let sent = Outgoing {
        kind: delivery.kind,
        key: Digest::of(&document),
        beacon_id,
        document,
        closes_at: None,
        parent: None,
    };
    let problem = match adapter.fetch(&address).await {
        Ok(Some((format, bytes))) if sent.is_in(format, &bytes) => return Some(Ok(())),
        Ok(Some(_)) => "is altered".to_owned(),
        Ok(None) => "is missing".to_owned(),
        Err(error) => format!("cannot be read: {error}"),
    };
    let subject = beacon_id.map(|id| format!(" of {id}")).unwrap_or_default();
    Some(Err(format!(
        "on {}, the {}{subject} at {address} {problem}",
        delivery.channel, delivery.kind
    )))
}
