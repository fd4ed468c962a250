//! JSON Lines in bulk: one chunk is verified on all cores while the one before it is written.

use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;

use super::{Refusal, Relay, compute, ledger::Ledger};
use crate::store::Result;

/// Few enough that a long request does not keep the writer from others.
pub const RECORDS_PER_WRITE: usize = 512;
const LINES_PER_REQUEST: usize = 100_000;

impl Relay {
    /// The number and the result of each line that is not blank.
    pub(super) async fn record_lines<C: Send + 'static, R: Send + 'static>(
        &self,
        body: Bytes,
        check: impl Fn(&[u8]) -> C + Send + Sync + 'static,
        record: fn(&mut Ledger<'_, '_>, C) -> Result<R>,
    ) -> Result<Vec<(usize, R)>, Refusal> {
        let lines = (1..)
            .zip(body.split(|byte| *byte == b'\n'))
            .filter(|(_, line)| !line.trim_ascii().is_empty());
        let lines: Vec<_> = lines
            .take(LINES_PER_REQUEST + 1)
            .map(|(number, line)| (number, body.slice_ref(line)))
            .collect();
        if lines.len() > LINES_PER_REQUEST {
            return Err(Refusal::new(
                413,
                "too_large",
                "a JSON Lines request may hold 100,000 documents",
            ));
        }
        let (check, mut chunks) = (Arc::new(check), lines.chunks(RECORDS_PER_WRITE));
        let mut check_next = || {
            let (check, chunk) = (check.clone(), chunks.next().unwrap_or_default().to_vec());
            compute(move || {
                chunk.par_iter().map(|(number, line)| (*number, check(line))).collect::<Vec<_>>()
            })
        };
        let (mut results, mut checked) = (vec![], check_next().await);
        while !checked.is_empty() {
            let writing = self.write(move |ledger| {
                let record = |(number, line)| Ok((number, record(ledger, line)?));
                checked.into_iter().map(record).collect::<Result<Vec<_>>>()
            });
            let written;
            (checked, written) = tokio::join!(check_next(), writing);
            results.extend(written?);
        }
        Ok(results)
    }
}
