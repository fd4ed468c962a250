//! What a daemon asks of the system before it starts.

use std::io;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

pub fn prepare_to_serve() -> io::Result<()> {
    // Where this is refused, the relay takes fewer connections.
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    // A write past a file-size limit must fail as on a full disk, and not end the process.
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}
