//! Options, and what the channel makes of a node's answers.

use beacon_relay_channel::{Fault, Format, Listen, Prepared, Progress};
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use beacon_relay_testkit::{conformance, sample};
use serde_json::json;

use crate::{
    mock::{DAG_JSON, Mock, RAW, cid_in, failure},
    relay::{Pair, Relay, document, document_of_size, documents},
};

#[tokio::test]
async fn the_conformance_suite_passes() {
    let mock = Mock::start().await;
    conformance::check(&Pair::on(mock.url(), mock.url()).await).await;
}

#[tokio::test]
async fn a_bad_option_is_named() {
    let mock = Mock::start().await;
    let a_document = mock.node().put(RAW, "{}");
    let cases = [
        ("follow", json!(["example.org"]), "IPNS name"),
        ("follow", json!([a_document]), "IPNS name"),
        ("topic", json!(""), "1 to 256"),
        ("folow", json!([]), "did you mean `follow`"),
    ];
    for (key, value, advice) in cases {
        let setup = Relay::on(mock.url()).with(key, value).setup();
        let error = beacon_relay_ipfs::ipfs(&setup).err().unwrap();
        assert!(error.key.contains(key) && error.problem.contains(advice), "{error}");
    }
}

#[tokio::test]
async fn the_name_depends_on_the_key_and_the_channel_alone() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    let relay = Relay::on(mock.url());
    let name = relay.name().await;
    assert_eq!(relay.clone().with("url", other.url()).name().await, name);
    assert_ne!(relay.with_another_key().name().await, name);
    assert_ne!(Relay::on(mock.url()).name().await, name);

    // Followers have the name in their configuration, so no release may change it.
    let setup = sample::setup(1, json!({ "url": mock.url() }), relay.clock);
    let lines = beacon_relay_ipfs::ipfs(&setup).unwrap().check().await.unwrap();
    assert_eq!(lines[1], "name: k51qzi5uqu5dg93y6l8pekhd7fa4hv7oruwa2vt8usi61o6kde54nb0lzm5alf");
}

#[tokio::test]
async fn fetch_takes_only_the_cid_of_a_raw_block() {
    let mock = Mock::start().await;
    let [raw, part] = [RAW, DAG_JSON].map(|codec| mock.node().put(codec, "{}"));
    let channel = Relay::on(mock.url()).start();
    let fetched = channel.fetch(&format!("ipfs://{raw}")).await.unwrap();
    assert_eq!(fetched, Some((Format::Json, "{}".into())));
    for locator in [
        raw.clone(),
        format!("ipfs://{raw}/../x"),
        format!("ipfs://{raw}&offline=true"),
        format!("ipfs:///ipfs/{raw}"),
        format!("ipfs://{}", raw.to_uppercase()),
        format!("ipfs://{part}"),
        format!("ipfs://{}", "拒".repeat(30)),
        "ipfs://QmatmE9msSfkKxoffpHwNLNKgwZG8eT9Bud6YoPab52vpy".into(),
        "ipfs://".into(),
    ] {
        assert_eq!(channel.fetch(&locator).await.unwrap_err().fault, Fault::Refused, "{locator}");
    }
}

#[tokio::test]
async fn fetch_gives_no_wrong_or_oversize_bytes_and_takes_no_timeout_for_absence() {
    let mock = Mock::start().await;
    let channel = Relay::on(mock.url()).start();
    let cid = mock.node().put(RAW, vec![b' '; DOCUMENT_BYTES + 1]);
    let fetch = async || channel.fetch(&format!("ipfs://{cid}")).await;
    assert!(fetch().await.unwrap_err().message.contains("larger than the limit"));
    mock.node().blocks.insert(cid.clone(), "{}".into());
    assert!(fetch().await.unwrap_err().message.contains("do not match"));
    mock.node().blocks.clear();
    assert!(fetch().await.unwrap_err().message.contains("deadline exceeded"));
    mock.node().broken.insert("block/get", failure("block was not found locally (offline)"));
    assert_eq!(fetch().await.unwrap(), None);
}

#[tokio::test]
async fn a_failed_send_is_classified() {
    let mock = Mock::start().await;
    let channel = Relay::on(mock.url()).start();
    let fault = async |it| channel.send(&it, &Prepared::default()).await.unwrap_err().fault;
    assert_eq!(fault(document_of_size(0, DOCUMENT_BYTES + 1)).await, Fault::Refused);
    for (answer, expected) in [
        (failure("no space left on device"), Fault::Unknown),
        ((200, json!({ "Hash": "another" }).to_string()), Fault::Unknown),
        ((200, " ".repeat(DOCUMENT_BYTES)), Fault::Unknown),
        ((502, "<html>".into()), Fault::Unknown),
        ((429, String::new()), Fault::Retry),
        ((404, String::new()), Fault::Misconfigured),
    ] {
        mock.node().broken.insert("add", answer);
        assert_eq!(fault(document(0)).await, expected);
    }
}

#[tokio::test]
async fn a_refused_token_stops_listening_and_is_never_shown() {
    let mock = Mock::start().await;
    mock.node().token = Some("right-secret".into());
    Relay::on(mock.url()).with("token", "right-secret").start().check().await.unwrap();
    let channel = Relay::on(mock.url()).with("token", "wrong-secret").start();
    let listening = channel.listen(&Listen::default()).await.unwrap_err();
    for error in [channel.check().await.unwrap_err(), listening] {
        assert_eq!(error.fault, Fault::Misconfigured);
        assert!(error.message.contains("`token`") && !error.message.contains("wrong-secret"));
    }
}

#[tokio::test]
async fn with_pubsub_off_the_fix_is_named_and_the_index_still_works() {
    let mock = Mock::start().await;
    let relay = Relay::on(mock.url()).with("topic", "beacons");
    let (channel, posted) = (relay.start(), relay.send(0..1).await);
    for error in [channel.check().await.unwrap_err(), channel.flush(&posted).await.unwrap_err()] {
        assert_eq!(error.fault, Fault::Misconfigured);
        assert!(error.message.contains("ipfs config --json Pubsub.Enabled true"), "{error}");
    }
    let page = channel.listen(&Listen::default()).await.unwrap();
    assert_eq!(page.progress, Progress::CaughtUp);
    assert_eq!(documents(&page.items), posted);
    assert!(mock.node().pins.contains(&cid_in(&posted[0])));
}
