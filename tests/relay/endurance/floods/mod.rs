//! Floods against the real binary, whose memory the system caps at 256 MiB.

mod bodies;
mod connections;
mod strangers;

use std::fs;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::*;

const CAP_MIB: usize = 256;

struct Capped {
    daemon: Daemon,
    home: Home,
}

impl Capped {
    /// `config` follows the keys of `[limits]`, and the feed is public. Past the cap an allocation
    /// fails, which ends the relay.
    fn start(config: &str, more_limits: &str) -> Self {
        let feed = "[feed]\npublic = true\npublish = 'auto'\n";
        let home = Home::with_config(&[&listing(), config, feed].concat());
        let daemon = home.serve_after(&format!("{more_limits}\nulimit -d {}", CAP_MIB * 1024));
        assert_eq!(usage::limit(&daemon, "Max data size"), CAP_MIB << 20);
        Self { daemon, home }
    }

    fn token(&self) -> String {
        fs::read_to_string(self.home.path("agent.token")).unwrap().trim().to_owned()
    }

    /// A listed agent's beacon and three echoes, each on a new connection.
    async fn assert_agents_get_through(&self) -> Beacon {
        let (beacon, client) = (beacon_by(&author()), || self.daemon.client(Role::Agent));
        client().send_beacon(beacon.to_json()).await.unwrap();
        for ally in allies() {
            let echo = sample::echo(&beacon, &ally, Timestamp::now()).to_json();
            assert!(client().send_echo(beacon.id(), echo).await.unwrap().counts);
        }
        assert_eq!(client().beacon(beacon.id_as_spelled()).await.unwrap().overview.counted, 3);
        beacon
    }

    async fn assert_unharmed(self, by: &str) {
        self.assert_agents_get_through().await;
        let peak = usage::peak_memory(&self.daemon);
        println!("{by}: {peak:.0} MiB at the peak");
        assert!(peak < CAP_MIB as f64, "{peak}");
        let (status, log) = self.daemon.terminate();
        assert!(
            status.success() && !log.contains("panic") && !log.contains("cannot accept"),
            "{log}"
        );
    }
}

async fn status_code(answer: impl AsyncRead + Unpin) -> u16 {
    let mut line = String::new();
    in_time(BufReader::new(answer).read_line(&mut line)).await.unwrap();
    line.split(' ').nth(1).unwrap_or_else(|| panic!("{line:?}")).parse().unwrap()
}
