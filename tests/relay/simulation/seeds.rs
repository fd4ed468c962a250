//! Plays seeds, and reports the first that fails.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use rayon::prelude::*;

use super::{
    run::Run,
    world::{Reached, SharedWorld},
};

/// One seed, or a range such as `0..5000`.
const SEEDS: &str = "BEACON_RELAY_TEST_SEEDS";
const USUAL_SEEDS: std::ops::Range<u64> = 0..32;

/// A set of seeds that misses one of these proves less than it claims.
#[rustfmt::skip]
const MUST_REACH: &[&str] = &[
    "outage", "throttling", "lost access", "refusal", "lost request", "lost reply", "delayed post",
    "slow answer", "slow post by another", "duplicate", "reordering", "deletion", "forgery",
    "relabelled copy", "restart", "crash before a call", "crash after a post", "clock steps back",
    "clock steps forward",
    "found", "not found", "found unmined", "found dropped", "repeat under one key",
    "acknowledged", "handed in again", "turned away", "approval", "rejection", "pause",
    "resume", "cancellation",
    "post to feed", "post to forum", "post to board", "post to chain", "post to hook",
    "beacon delivered under auto", "beacon delivered under review",
    "beacon delivered under escalated", "echo delivered", "summary delivered", "evidence delivered",
    "contact told", "agent told",
    "ends untrusted", "ends closed", "ends escalated", "ends escalated by its pattern",
];
/// Too rare to ask of fewer seeds than these.
const MANY_SEEDS: usize = 200;
const MANY_MUST_REACH: &[&str] =
    &["found deleted", "skipped after a deletion", "retry", "cancellation during a call"];

/// The history and what was reached, or else the report of a failure.
fn play(seed: u64) -> Result<(Vec<String>, Reached), String> {
    let world = SharedWorld::new(seed);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let run =
            async { tokio::time::timeout(Duration::from_mins(5), Run::play(world.clone())).await };
        runtime.block_on(run).expect("the relay never comes to rest");
    }));
    let world = world.lock();
    outcome.map(|()| (world.history.clone(), world.reached.clone())).map_err(|panic| {
        let cause = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
        format!(
            "{}\n\nSeed {seed} fails: {cause}\nIts history is above. To play it again:\n  \
             {SEEDS}={seed} cargo test --workspace --test relay simulation::seeds::every\n",
            world.history.join("\n"),
        )
    })
}

fn chosen_seeds() -> std::ops::Range<u64> {
    let Ok(text) = std::env::var(SEEDS) else { return USUAL_SEEDS };
    let number = |text: &str| -> u64 { text.parse().expect("a seed, or a range such as 0..500") };
    let seeds = match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    };
    assert!(!seeds.is_empty(), "{SEEDS} names no seed");
    seeds
}

#[test]
fn every_seed_keeps_the_five_promises() {
    let seeds = chosen_seeds();
    // The relay verifies on the global pool, which must not be the one that waits for it.
    let players = rayon::ThreadPoolBuilder::new().build().unwrap();
    let add = |mut total: Reached, more: Reached| {
        more.into_iter().for_each(|(event, count)| *total.entry(event).or_default() += count);
        Ok(total)
    };
    let all = seeds.clone().into_par_iter().map(|seed| Ok::<_, String>(play(seed)?.1));
    let reached = players.install(|| all.try_reduce(Reached::new, add));
    let reached = reached.unwrap_or_else(|report| panic!("{report}"));
    println!("Seeds {seeds:?} reached {reached:#?}");
    let count = seeds.count();
    for (enough, events) in [(USUAL_SEEDS.count(), MUST_REACH), (MANY_SEEDS, MANY_MUST_REACH)] {
        let missed: Vec<_> = events.iter().filter(|it| !reached.contains_key(**it)).collect();
        assert!(count < enough || missed.is_empty(), "no seed reached {missed:?}");
    }
}

#[test]
fn a_seed_replays_the_same_and_another_does_not() {
    let history = |seed| play(seed).unwrap_or_else(|report| panic!("{report}")).0;
    let [first, second] = [1, 2].map(history);
    assert_ne!(first, second);
    assert_eq!([1, 2].map(history), [first, second]);
}
