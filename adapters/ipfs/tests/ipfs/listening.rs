//! Reading indexes, whatever state they are in.

use beacon_relay_channel::{Fault, Format, Item, Listen, Progress};
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use beacon_relay_testkit::conformance;
use serde_json::json;
use tokio::sync::watch;

use crate::{
    mock::{DAG_JSON, Mock, RAW, cid_in, failure},
    relay::{Pair, Relay, document_of_size, documents},
};

fn reports(items: &[Item]) -> Vec<String> {
    let unreadable = items.iter().filter(|item| item.format == Format::Unreadable);
    unreadable.map(|item| String::from_utf8_lossy(&item.bytes).into()).collect()
}

#[tokio::test]
async fn a_missing_altered_or_oversize_block_is_reported_once_and_heard_when_mended() {
    let mock = Mock::start().await;
    let Pair(relay, follower) = Pair::on(mock.url(), mock.url()).await;
    let posted = relay.publish(0..5).await;
    let intact = mock.node().blocks.clone();
    mock.node().blocks.remove(&cid_in(&posted[0]));
    mock.node().blocks.insert(cid_in(&posted[1]), "{}".into());
    mock.node().blocks.insert(cid_in(&posted[2]), vec![0; DOCUMENT_BYTES + 1]);

    let mut request = Listen::default();
    let heard = follower.hear(&mut request).await;
    assert_eq!((&documents(&heard)[..], reports(&heard).len()), (&posted[3..], 3));
    assert!(follower.hear(&mut request).await.is_empty());

    mock.node().blocks = intact;
    assert_eq!(documents(&follower.hear(&mut request).await), posted[..3]);
    assert!(follower.hear(&mut request).await.is_empty());
}

#[tokio::test]
async fn a_missing_chunk_hides_no_other_and_is_heard_when_it_returns() {
    let mock = Mock::start().await;
    let Pair(relay, follower) = Pair::on(mock.url(), mock.url()).await;
    let (posted, name) = (relay.publish(0..260).await, relay.name().await);
    let first_chunk = mock.node().root_of(&name)["levels"][1][0]["/"].as_str().unwrap().to_owned();
    let bytes = mock.node().blocks.remove(&first_chunk).unwrap();

    let mut request = Listen::default();
    assert_eq!(documents(&follower.hear(&mut request).await), posted[128..]);
    mock.node().put(DAG_JSON, bytes);
    assert_eq!(documents(&follower.hear(&mut request).await), posted[..128]);
}

#[tokio::test]
async fn blocks_lost_for_good_do_not_starve_one_that_returns() {
    let mock = Mock::start().await;
    let Pair(relay, follower) = Pair::on(mock.url(), mock.url()).await;
    let posted = relay.publish(0..120).await;
    let lost: Vec<_> =
        posted.iter().flat_map(|it| mock.node().blocks.remove(&cid_in(it))).collect();
    let mut request = Listen::default();
    let mut hear_rounds = async || {
        let mut heard = vec![];
        for _ in 0..5 {
            heard.extend(documents(&follower.hear(&mut request).await));
        }
        heard
    };
    assert_eq!(hear_rounds().await, []);
    mock.node().put(RAW, lost[100].clone());
    assert_eq!(hear_rounds().await, posted[100..101]);
}

#[tokio::test]
async fn a_slow_name_holds_up_no_other() {
    let mock = Mock::start().await;
    let (slow, quick) = (Relay::on(mock.url()), Relay::on(mock.url()));
    let (late, early) = (slow.publish(0..1).await, quick.publish(1..2).await);
    let follower = Relay::on(mock.url()).following(&[&slow, &quick]).await;
    let channel = follower.start();
    let (release, released) = watch::channel(false);
    let name = slow.name().await;
    mock.node().slow_name = Some((name, released));

    let mut request = Listen::default();
    let mut next_news = async || loop {
        let page = channel.listen(&request).await.unwrap();
        request.cursor.clone_from(&page.cursor);
        if !page.items.is_empty() {
            break (documents(&page.items), page.progress);
        }
    };
    assert_eq!(next_news().await, (early, Progress::More));
    let meanwhile = quick.publish(2..3).await;
    follower.clock.advance(channel.describe().poll);
    assert_eq!(next_news().await, (meanwhile, Progress::More));
    release.send_replace(true);
    assert_eq!(documents(&conformance::catch_up(&*channel, &mut request).await.unwrap()), late);
}

#[tokio::test]
async fn a_name_that_points_to_no_index_is_reported_and_spoils_no_other() {
    let mock = Mock::start().await;
    let (odd, sound) = (Relay::on(mock.url()), Relay::on(mock.url()));
    let (posted, name) = (sound.publish(0..1).await, odd.name().await);
    let follower = Relay::on(mock.url()).following(&[&odd, &sound]).await;
    let link = json!({ "/": cid_in(&posted[0]) });
    let index = |levels| json!({ "format": "beacon-relay-index/1", "id": "", "levels": levels });
    let roots = [
        json!("text"),
        index(json!([])),
        index(json!([[]])),
        index(json!([vec![&link; 129]])),
        index(json!(vec![[&link]; 12])),
        index(json!([[{ "/": "../key/list" }]])),
    ];
    let paths = roots.map(|root| format!("/ipfs/{}", mock.node().put(DAG_JSON, root.to_string())));
    for path in paths.into_iter().chain([format!("/ipns/{name}")]) {
        mock.node().names.insert(name.clone(), path);
        let heard = follower.hear(&mut Listen::default()).await;
        assert_eq!((&documents(&heard), reports(&heard).len()), (&posted, 1));
    }
}

#[tokio::test]
async fn a_replaced_index_is_read_from_its_start() {
    let mock = Mock::start().await;
    let Pair(relay, follower) = Pair::on(mock.url(), mock.url()).await;
    let mut request = Listen::default();
    let posted = relay.publish(0..140).await;
    follower.hear(&mut request).await;

    // The same length and last entry with another beginning, and then a shorter one.
    let reordered = [&relay.send(140..141).await, &posted[1..]].concat();
    for replacement in [&reordered[..], &posted[..2]] {
        mock.node().folders.clear();
        mock.node().names.clear();
        relay.start().flush(replacement).await.unwrap();
        assert_eq!(documents(&follower.hear(&mut request).await), replacement);
    }
}

#[tokio::test]
async fn pages_are_bounded_and_an_older_cursor_gives_its_page_again() {
    let mock = Mock::start().await;
    let channel = Relay::on(mock.url()).start();
    for number in 0..9 {
        conformance::publish(&*channel, &document_of_size(number, DOCUMENT_BYTES)).await.unwrap();
    }
    let first = channel.listen(&Listen::default()).await.unwrap();
    assert_eq!((first.items.len(), first.progress), (4, Progress::More));
    let mut request = Listen { cursor: first.cursor, ..Listen::default() };
    let second = documents(&channel.listen(&request).await.unwrap().items);
    let rest = documents(&conformance::catch_up(&*channel, &mut request).await.unwrap());
    assert_eq!((&rest[..4], rest.len()), (&second[..], 5));
}

#[tokio::test]
async fn a_failing_node_is_an_error_and_not_an_empty_page() {
    let mock = Mock::start().await;
    mock.node().broken.insert("files/ls", failure("input/output error"));
    let listening = Relay::on(mock.url()).start().listen(&Listen::default()).await;
    assert_eq!(listening.unwrap_err().fault, Fault::Retry);
}
