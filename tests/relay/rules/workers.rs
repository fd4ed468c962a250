//! The workers as the daemon runs them, each on a task of its own.

use beacon_relay::{
    CancellationToken,
    channel::Fault,
    client::api::{BeaconQuery, DeliveryState},
};
use beacon_relay_testkit::Call;
use futures_util::future::join_all;
use jiff::SignedDuration;
use serde_json::json;

use super::rig::*;
use crate::support::in_time;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn channels_that_hang_or_fail_delay_no_other_and_catch_up_without_a_restart() {
    let (hanging, failing, healthy) = (board(), board(), board());
    let places = [
        ("hanging", &hanging, json!({})),
        ("failing", &failing, json!({})),
        ("healthy", &healthy, json!({})),
    ];
    let rig = Rig::start("", &places).await;
    hanging.set_hanging(true);
    rig.contact.set_hanging(true);
    failing.fail(Call::Send, Fault::Retry, 1000);
    failing.fail(Call::Listen, Fault::Retry, 1000);
    let stop = CancellationToken::new();
    let story = async {
        let beacon = rig.hand_in(AUTHOR, "first").await;
        hanging.until(|it| it.sent().len() == 1).await;
        failing.until(|it| it.calls(Call::Send) == 1).await;
        let send = async |number: u8| {
            let beacon = rig.signed(AUTHOR, &number.to_string());
            rig.operator().send_beacon(beacon.to_json()).await.unwrap();
            rig.relay().beacons(BeaconQuery::default()).await.unwrap();
        };
        join_all((0..50).map(send)).await;
        // The clock stands still, so only the commits can have woken the outbox.
        healthy.until(|it| it.sent().len() == 51).await;
        rig.echo_by(&beacon, &ALLIES).await;
        rig.clock.advance(SignedDuration::from_mins(DECISION));
        healthy.until(|it| kinds(&it.documents()).ends_with("summary")).await;
        rig.contact.until(|notices| notices.iter().any(|it| it.body["event"] == "escalated")).await;
        assert_eq!((hanging.sent().len(), failing.sent().len()), (1, 0));
        assert_eq!(rig.states(&beacon, "hanging").await, [DeliveryState::Pending; 2]);
        assert!(!rig.health("failing").await.healthy);

        failing.mend();
        hanging.set_hanging(false);
        rig.contact.set_hanging(false);
        // A failure that is still being recorded sets its pause from the time that it finds.
        while failing.sent().len() < 52 {
            rig.clock.advance(SignedDuration::from_secs(1));
            rig.health("failing").await;
        }
        hanging.until(|it| it.sent().len() == 52).await;
        stop.cancel();
    };
    in_time(async { tokio::join!(rig.relay().run(stop.clone()), story) }).await;
    assert_eq!([&hanging, &failing, &healthy].map(|it| it.sent().len()), [52; 3]);
}

#[tokio::test]
async fn a_hanging_send_does_not_hold_up_a_stop() {
    let out = sink();
    let rig = Rig::start("", &[("out", &out, json!({}))]).await;
    out.set_hanging(true);
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let stop = CancellationToken::new();
    let cancel = async {
        out.until(|it| it.sent().len() == 1).await;
        stop.cancel();
    };
    in_time(async { tokio::join!(rig.relay().run(stop.clone()), cancel) }).await;
    assert_eq!(rig.states(&beacon, "out").await, [DeliveryState::Pending]);
}
