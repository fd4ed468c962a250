//! What the system says that a running relay uses.

use std::fs;

use crate::support::Daemon;

fn mebibytes(daemon: &Daemon, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("it is alive");
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

/// The most that was ever resident, in MiB.
pub fn peak_memory(daemon: &Daemon) -> f64 {
    mebibytes(daemon, "VmHWM:")
}

/// What is resident now, without the pages of the binary, in MiB.
pub fn memory(daemon: &Daemon) -> f64 {
    mebibytes(daemon, "RssAnon:")
}

pub fn descriptors(daemon: &Daemon) -> usize {
    fs::read_dir(format!("/proc/{}/fd", daemon.pid())).unwrap().count()
}

/// The soft limit of this name.
pub fn limit(daemon: &Daemon, name: &str) -> usize {
    let limits = fs::read_to_string(format!("/proc/{}/limits", daemon.pid())).unwrap();
    let line = limits.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}
