//! What agents signed before they, or their keys, were listed.

use beacon_relay_protocol::{DocumentKind, HandIn};

use crate::{
    relay::{Relay, checked::Checked, compute, ledger::Arrival, lines::RECORDS_PER_WRITE},
    store::{Result, records::Stored},
};

impl Relay {
    /// Judges again what listed agents signed while they were strangers.
    pub(super) async fn judge_newly_listed(&self) -> Result<()> {
        let listing = self.listing();
        let agents: Vec<String> = listing.agents.keys().cloned().collect();
        let with_records = self.store.read(move |db| {
            let has_records = |agent: String| {
                db.unlisted_records(&agent, 0, 1).map(|it| it.first().and(Some(agent))).transpose()
            };
            agents.into_iter().filter_map(has_records).collect::<Result<Vec<_>>>()
        });
        for agent in with_records.await? {
            let mut after = 0;
            loop {
                let (agent, listing) = (agent.clone(), listing.clone());
                let rows = self
                    .store
                    .read(move |db| db.unlisted_records(&agent, after, RECORDS_PER_WRITE as u32))
                    .await?;
                let Some(last) = rows.last() else { break };
                after = last.seq;
                let check = move |row: Stored| {
                    let hand_in = HandIn { record: row.record().ok()?, document: row.document };
                    Some(Checked::whole(hand_in, &listing.keyring, row.recorded_at))
                        .filter(|it| it.verdict.is_ok())
                };
                let mut verified: Vec<Checked> =
                    compute(move || rows.into_iter().filter_map(check).collect()).await;
                verified.sort_by_key(|checked| checked.record.kind() == DocumentKind::Echo);
                self.write(|ledger| {
                    verified
                        .into_iter()
                        .try_for_each(|it| ledger.record(it, &Arrival::Listed).map(drop))
                })
                .await?;
            }
        }
        Ok(())
    }
}
