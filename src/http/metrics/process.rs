//! Memory and descriptors, under the names that every Prometheus client gives them.

use std::fs;

use rustix::process::{Resource, getrlimit};

use super::sheet::Sheet;

/// What the system does not tell is left out.
pub fn write(sheet: &mut Sheet) {
    let descriptors = fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as u64);
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Resident memory size in bytes", resident_bytes()),
        ("process_open_fds", "Number of open file descriptors", descriptors),
        (
            "process_max_fds",
            "Maximum number of open file descriptors",
            getrlimit(Resource::Nofile).current,
        ),
    ] {
        value.into_iter().for_each(|value| sheet.gauge(name, help, value as f64));
    }
}

fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(size.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024)
}
