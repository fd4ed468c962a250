//! JSON Lines in bulk: chunks are verified on all cores while those before them are written.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

use super::{Refusal, Relay, ledger::Ledger};
use crate::store::Result;

/// Few enough that a long request does not keep the writer from others.
pub const RECORDS_PER_WRITE: usize = 512;
/// Enough to keep the checks going while the store makes a checkpoint.
const LINES_CHECKED_AHEAD: usize = 6 * RECORDS_PER_WRITE;
const LINES_PER_JOB: usize = 64;
const LINES_PER_REQUEST: usize = 100_000;

/// These threads give way to the writer, whose work cannot be shared out, and to other requests.
static CHECKERS: LazyLock<ThreadPool> = LazyLock::new(|| {
    let give_way = |_| {
        // Elsewhere a priority is the whole process's.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(8);
    };
    let pool = ThreadPoolBuilder::new().thread_name(|_| "bulk-checker".into());
    pool.start_handler(give_way).panic_handler(drop).build().expect("threads start")
});

impl Relay {
    /// Gives `report` the number and the result of each line that is not blank, once it is on disk.
    pub(super) async fn record_lines<C: Send + 'static, R: Send + 'static>(
        &self,
        body: Bytes,
        check: impl Fn(&[u8]) -> C + Send + Sync + 'static,
        record: fn(&mut Ledger<'_, '_>, C) -> Result<R>,
        mut report: impl FnMut(usize, R),
    ) -> Result<(), Refusal> {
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
        let check = Arc::new(check);
        let checking = stream::iter(lines).chunks(LINES_PER_JOB).map(|lines| {
            let check = check.clone();
            in_turn(move || {
                lines.iter().map(|(number, line)| (*number, check(line))).collect::<Vec<_>>()
            })
        });
        let checked = checking.buffered(LINES_CHECKED_AHEAD / LINES_PER_JOB).flat_map(stream::iter);
        let mut chunks = checked.chunks(RECORDS_PER_WRITE);
        while let Some(checked) = chunks.next().await {
            let written = self.write(move |ledger| {
                let record = |(number, line)| Ok((number, record(ledger, line)?));
                checked.into_iter().map(record).collect::<Result<Vec<_>>>()
            });
            written.await?.into_iter().for_each(|(number, result)| report(number, result));
        }
        Ok(())
    }
}

/// Jobs run whole and in order. With work stealing, the writer's next one could end last.
fn in_turn<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> impl Future<Output = T> {
    let (reply, answer) = oneshot::channel();
    CHECKERS.spawn_fifo(move || _ = reply.send(job()));
    async { answer.await.expect("the job did not panic") }
}
