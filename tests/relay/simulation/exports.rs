//! Export lines with odd values in them. Their reader needs a whole relay, which the targets
//! in `fuzz/` do without, so they are fuzzed here, from seeds.

use beacon_relay::client::api::BeaconQuery;
use beacon_relay_testkit::{TestClock, mutation, sample};

use super::format1::{CONFIG, EXPORT};
use crate::support::{Node, listed};

const CASES: &str = "BEACON_RELAY_TEST_EXPORT_CASES";

#[tokio::test]
async fn an_odd_export_line_is_taken_or_named_and_never_harms_the_store() {
    let cases: u64 = std::env::var(CASES).map_or(60, |cases| cases.parse().unwrap());
    let clock = TestClock::manual();
    clock.set("2027-02-01T00:00:00Z".parse().unwrap());
    let agents = &CONFIG[CONFIG.find("[[agents]]").unwrap()..CONFIG.find("[channels").unwrap()];
    let config = listed(&sample::agent(1), true) + agents;
    let (mut taken, mut named) = (0, 0);
    for case in 0..cases {
        let mut rng = fastrand::Rng::with_seed(case);
        let mut change = |line: &str| {
            // Most changes to the signed part only get a line refused, and libFuzzer tries those.
            let (record, history) = line.split_once(r#","relay":"#).unwrap();
            let history = history.strip_suffix('}').unwrap();
            let odd = (0..rng.u8(1..=3)).try_fold(history.to_owned(), |history, _| {
                mutation::of_json(history.as_bytes(), rng.u64(..))
            });
            format!("{record},\"relay\":{}}}\n", odd.as_deref().unwrap_or(history))
        };
        // The sound lines come last, so that every record gets in and is judged with the odd ones.
        let lines = EXPORT.lines().map(&mut change).collect::<String>() + EXPORT;
        let mut node = Node::start(&clock, &config).await;
        let relay = node.relay().clone();
        let used = async {
            let report = relay.import(lines.clone().into()).await?;
            let all = BeaconQuery { all: Some(true), ..BeaconQuery::default() };
            let beacons = relay.beacons(all).await?.items;
            for beacon in &beacons {
                let shown = relay.beacon(&beacon.id.to_string()).await?;
                if shown.overview.trusted {
                    relay.evidence(&beacon.id.to_string()).await?;
                }
            }
            anyhow::Ok((report, beacons.len()))
        };
        let (report, beacons) =
            used.await.unwrap_or_else(|it| panic!("case {case}: {it}\n{lines}"));
        node.settle().await;
        let odd_lines = EXPORT.lines().count();
        assert_eq!(beacons, 5, "case {case}:\n{lines}");
        assert!(
            report.bad_lines.iter().all(|bad| bad.line <= odd_lines),
            "case {case}: {report:?}"
        );
        named += report.bad_lines.len();
        taken += odd_lines - report.bad_lines.len();
    }
    assert!(taken > 0 && named > 0, "{taken} odd lines were taken, and {named} named");
}
