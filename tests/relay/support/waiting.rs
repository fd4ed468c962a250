//! Waits that fail a test, rather than hang it, if something never happens.

use std::{panic::Location, time::Duration};

#[track_caller]
pub fn in_time<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    let (caller, work) = (Location::caller(), Box::pin(work));
    async move {
        let done = tokio::time::timeout(Duration::from_secs(240), work).await;
        done.unwrap_or_else(|_| panic!("waited in vain at {caller}"))
    }
}

/// For what no event announces.
#[track_caller]
pub fn until(mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    in_time(async move {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
}
