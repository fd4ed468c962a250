//! Every fuzz target, in one libFuzzer binary. `docs/testing.md` says how to run it.

#![no_main]

mod addresses;
mod ans104;
mod documents;
mod evidence;
mod feeds;
mod finder;
mod log;
mod rendezvous;
mod samples;

use std::{env, fs, path::PathBuf, sync::LazyLock};

use beacon_relay_testkit::mutation;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

struct Target {
    name: &'static str,
    /// Panics if the input shows a fault.
    check: fn(&[u8]),
    /// Valid inputs to start from.
    seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident),+) => {
        &[$(Target { name: stringify!($name), check: $name::check, seeds: $name::seeds }),+]
    };
}

const TARGETS: &[Target] =
    targets![addresses, ans104, documents, evidence, feeds, finder, log, rendezvous];

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let names: Vec<_> = TARGETS.iter().map(|target| target.name).collect();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.unwrap_or_else(|| panic!("FUZZ_TARGET must be one of {names:?}"))
});

/// With `FUZZ_CORPUS`, writes the seeds there. With `FUZZ_LIST`, only names the targets.
fn prepare() {
    if env::var_os("FUZZ_LIST").is_some() {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0);
    }
    if let Some(corpus) = env::var_os("FUZZ_CORPUS").map(PathBuf::from) {
        fs::create_dir_all(&corpus).unwrap();
        for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

fuzz_target!(init: prepare(), |input: &[u8]| (TARGET.check)(input));

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    // Most changes of bytes break JSON, and so get no further than the JSON parser.
    let changed = seed.is_multiple_of(2).then(|| mutation::of_json(&buffer[..size], seed.into()));
    match changed.flatten().filter(|text| text.len() <= max_size) {
        Some(text) => {
            buffer[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, max_size),
    }
});
