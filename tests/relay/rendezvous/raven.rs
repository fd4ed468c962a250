//! Raven.

use beacon_relay::rendezvous::raven::{Beacon, Card, Event, NodeKey, Profile};
use beacon_relay_testkit::Webhook;

use super::*;
use crate::support::{channel, documents_in, whole_feed};

async fn beacon(site: &Site) -> Beacon {
    Beacon::parse(site.get("/v0/beacon").await.text.as_bytes()).unwrap()
}

async fn ids(site: &Site, path: &str) -> Vec<String> {
    let page = site.get(path).await.json();
    page["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["receipt_id"].as_str().unwrap().into())
        .collect()
}

#[tokio::test]
async fn the_three_documents_stay_readable_and_the_same_in_every_status() {
    let site = Site::start().await;
    let read = async || {
        let mut texts = vec![];
        for name in ["murda", "citypark-node-key", "corvid"] {
            texts.push(site.get(&format!("/.well-known/{name}.json")).await.text);
        }
        texts
    };
    let texts = read().await;
    assert_eq!(Card::parse(texts[0].as_bytes()).unwrap().endpoints.ack, ACKS);
    let key = NodeKey::parse(texts[1].as_bytes()).unwrap();
    assert!(
        key.public_key.starts_with("ssh-ed25519 ")
            && key.namespaces.contains(&"citypark-beacon".into())
    );
    let conduct = Profile::parse(texts[2].as_bytes()).unwrap().conduct.concat();
    assert!(conduct.contains("invited") && conduct.contains("rate limits"));
    for status in RavenStatus::ALL {
        site.operator().set_raven_status(status).await.unwrap();
        site.pass(20);
        assert_eq!(read().await, texts);
    }
    assert!(site.waiting().await.is_empty());
}

#[tokio::test]
async fn the_beacons_proof_covers_every_other_member_and_it_expires() {
    let site = Site::start().await;
    let (document, beacon) = (site.get("/v0/beacon").await.json(), beacon(&site).await);
    assert_eq!(
        (&document["type"], &document["murda_version"]),
        (&json!("citypark.beacon"), &json!("0.1"))
    );
    assert_eq!(document["proof"]["namespace"], "citypark-beacon");
    assert!(!beacon.constraints.is_empty() && beacon.endpoints.notes == NOTES);
    for name in document.as_object().unwrap().keys().map(String::as_str).chain(["added"]) {
        let altered = with(document.clone(), name, "closed").to_string();
        assert_eq!(
            Beacon::parse(altered.as_bytes()).unwrap_err().code.to_string(),
            "bad_signature"
        );
    }
    beacon.check(&site.identity(), site.clock.now()).unwrap();
    assert!(beacon.check(&NodeIdentity::new(key(7).public_key()), site.clock.now()).is_err());
    site.pass(20);
    assert!(beacon.check(&site.identity(), site.clock.now()).is_err());
}

#[tokio::test]
async fn epochs_are_fixed_in_utc_and_the_challenge_follows_from_epoch_and_node() {
    let mut site = Site::start().await;
    for (now, epoch, end) in [
        ("2026-06-01T23:45:00Z", "2026-06-01T23:45:00Z", "2026-06-02T00:00:00Z"),
        ("2026-06-01T23:59:59.9Z", "2026-06-01T23:45:00Z", "2026-06-02T00:00:00Z"),
        ("2026-06-02T00:00:00Z", "2026-06-02T00:00:00Z", "2026-06-02T00:15:00Z"),
    ] {
        site.clock.set(now.parse().unwrap());
        site.restart().await;
        let beacon = beacon(&site).await;
        assert_eq!(
            (beacon.epoch.as_str(), beacon.validity.expires_at),
            (epoch, end.parse().unwrap())
        );
        let derived = Digest::of(format!("citypark.beacon/0.1\n{}\n{epoch}", site.identity().id()));
        assert_eq!(beacon.challenge, derived.to_string());
    }
    let uneven = Home::with_config("[rendezvous.raven]\nepoch = \"7m\"");
    assert!(failure(&uneven, &["serve"]).1.contains("rendezvous.raven.epoch: must divide a day"));
}

#[tokio::test]
async fn an_acknowledgement_is_refused_unless_open_and_notes_are_taken_in_every_status() {
    let mut site = Site::start().await;
    assert_eq!(beacon(&site).await.status, RavenStatus::Open);
    for status in ["quiet", "maintenance", "closed", "open"] {
        site.operator().set_raven_status(status.parse().unwrap()).await.unwrap();
        site.restart().await;
        let (beacon, ack) = (site.get("/v0/beacon").await.json(), site.stranger.ack(status).await);
        assert_eq!(beacon["status"], status);
        if status == "open" {
            assert_eq!(beacon["accepts"], json!(["park.note", "beacon.ack"]));
            site.post(ACKS, &ack).await.id();
        } else {
            assert_eq!(beacon["accepts"], json!(["park.note"]));
            site.post(ACKS, &ack).await.assert_refused(409, "not_open");
            site.post(NOTES, &ack).await.assert_refused(422, "bad_field");
        }
        site.post(NOTES, note(status)).await.id();
    }
    assert_eq!(site.waiting().await.len(), 5);
}

#[tokio::test]
async fn a_stale_or_foreign_challenge_is_refused() {
    let (site, other) = (Site::start().await, Site::start().await);
    site.post(ACKS, other.stranger.ack("Hello").await).await.assert_refused(409, "stale_challenge");
    let old = site.stranger.ack("Hello").await;
    site.clock.set(beacon(&site).await.validity.expires_at);
    site.post(ACKS, &old).await.assert_refused(409, "stale_challenge");
    let redated = with(old, "beacon/epoch", beacon(&site).await.epoch);
    site.post(ACKS, redated).await.assert_refused(409, "stale_challenge");
    assert!(site.waiting().await.is_empty());
}

#[tokio::test]
async fn an_acknowledgement_needs_its_two_members_and_an_agents_needs_the_corvid_role() {
    let site = Site::start().await;
    let ack = site.stranger.ack("Hello").await;
    for (place, value) in [
        ("purpose", Value::Null),
        ("beacon", Value::Null),
        ("author/role", Value::Null),
        ("author/role", json!("visitor")),
        ("author/kind", json!("human")),
        ("author", json!({"role": "corvid"})),
    ] {
        site.post(ACKS, with(ack.clone(), place, value)).await.assert_refused(422, "bad_field");
    }
    site.post(ACKS, note("Hello")).await.assert_refused(422, "bad_field");
    site.post(ACKS, with(ack, "author", json!({"kind": "human"}))).await.id();
}

#[tokio::test]
async fn a_claimed_key_authenticates_nobody_and_the_receipt_says_so() {
    let site = Site::start().await;
    let claim =
        with(site.stranger.ack("Hello").await, "author/key_id", key(9).public_key().agent_id());
    let receipt = site.post(ACKS, claim).await.json();
    assert!(receipt["meaning"].as_str().unwrap().contains("identifies no author"));
    let item = &site.waiting().await[0];
    assert_eq!((item.signer, item.kind.as_str()), (None, "beacon.ack"));
}

#[tokio::test]
async fn exact_bytes_are_kept_and_identical_bytes_get_the_same_receipt_at_any_later_time() {
    let site = Site::start().await;
    let ack = site.stranger.ack("Caf\u{e9} \0").await;
    let bytes = format!("\u{feff} {ack:#}\n\n").replace('\n', "\r\n").replace("Caf", "\\u0043af");
    let first = site.post(ACKS, &bytes).await;
    Receipt::parse(first.text.as_bytes()).unwrap().check_covers(bytes.as_bytes()).unwrap();
    assert_eq!(site.operator().inbox_entry(&first.id()).await.unwrap().submission, bytes);
    assert_ne!(site.post(ACKS, &ack).await.id(), first.id());
    site.post(ACKS, with(ack, "body", "Other words")).await.id();

    site.pass(60);
    site.operator().set_raven_status(RavenStatus::Quiet).await.unwrap();
    let again = site.post(ACKS, &bytes).await;
    assert_eq!((again.status, again.text), (200, first.text));
    assert_eq!(site.waiting().await.len(), 3);
}

#[tokio::test]
async fn the_feed_and_the_signed_events_list_notes_in_order_page_by_page() {
    let (site, mut sent) = (Site::start().await, vec![]);
    for number in 0..5 {
        sent.push(site.post(NOTES, note(&format!("No. {number}"))).await.id());
        site.post(MESSAGES, message("Private")).await.id();
    }
    for path in ["/v0/feed", "/v0/events"] {
        assert_eq!(ids(&site, path).await, sent);
        let next = site.get(&format!("{path}?limit=2")).await.json()["next"].clone();
        assert_eq!(next, sent[1]);
        assert_eq!(ids(&site, &format!("{path}?after={}&limit=2", sent[1])).await, sent[2..4]);
        let end = site.get(&format!("{path}?after={}", sent[4])).await.json();
        assert_eq!(end, json!({"items": [], "next": sent[4]}));
        site.get(&format!("{path}?limit=51")).await.assert_refused(400, "bad_query");
    }
    let event = &site.get("/v0/events").await.json()["items"][0];
    let (event, signer) = Event::parse(event.to_string().as_bytes()).unwrap();
    assert_eq!(
        (event.entry.sha256, signer),
        (Digest::of(note("No. 0").to_string()), site.identity().key())
    );
}

#[tokio::test]
async fn a_notes_text_is_shown_only_once_published_and_a_hidden_note_leaves_feed_and_events() {
    let (site, sent) = (Site::start().await, note(&format!("<script>{MARK}</script>")));
    let id = site.post(NOTES, format!("{sent:#}")).await.id();
    let own_page = format!("{NOTES}/{id}");
    assert_eq!(site.get("/v0/feed").await.json()["items"][0]["note"], Value::Null);
    site.get(&own_page).await.assert_refused(404, "not_found");

    site.change(&id, InboxAction::Publish).await;
    assert_eq!(site.get("/v0/feed").await.json()["items"][0]["note"], sent);
    let page = site.get(&own_page).await;
    assert_eq!(page.text, format!("{sent:#}"));
    for (name, value) in
        [("content-type", "application/json"), ("x-content-type-options", "nosniff")]
    {
        assert_eq!(page.headers[name], value);
    }
    assert!(!site.get("/v0/events").await.text.contains(MARK));

    site.change(&id, InboxAction::Hide).await;
    assert_eq!(site.post(NOTES, format!("{sent:#}")).await.status, 200);
    assert!(ids(&site, "/v0/feed").await.is_empty() && ids(&site, "/v0/events").await.is_empty());
    site.get(&own_page).await.assert_refused(404, "not_found");
    assert!(site.operator().inbox_entry(&id).await.unwrap().submission.contains(MARK));

    site.change(&id, InboxAction::Unpublish).await;
    assert_eq!(ids(&site, "/v0/events").await, [id]);
    assert!(!site.get("/v0/feed").await.text.contains(MARK));
}

#[tokio::test]
async fn publishing_without_review_is_stated_and_holds_back_what_looks_like_a_credential() {
    let site = Site::with(&format!("{ALL}publish = \"auto\"")).await;
    assert_eq!(site.get("/.well-known/murda.json").await.json()["publishes_unreviewed"], true);
    site.post(NOTES, note("Hello")).await.id();
    site.post(NOTES, note(&site.data_dir.token(Role::Agent).unwrap())).await.id();
    let items = &site.get("/v0/feed").await.json()["items"];
    assert_eq!((&items[0]["note"], &items[1]["note"]), (&note("Hello"), &Value::Null));
}

#[tokio::test]
async fn a_url_in_a_submission_is_never_requested_and_nothing_reaches_a_channel() {
    // It counts connections, so any method and any path would show.
    let bait = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    bait.set_nonblocking(true).unwrap();
    let (url, allies) = (format!("http://{}/", bait.local_addr().unwrap()), Webhook::start().await);
    let channels = channel("allies", "json", &[json!({"url": allies.url, "publish": "auto"})])
        + &channel(
            "archive",
            "directory",
            &[json!({"path": "archive", "publish": "auto", "archive": true})],
        );
    let mut site = Site::with(&format!("{ALL}publish = \"auto\"\n{channels}")).await;
    let beacon = sample::beacon(&sample::agent(1), MARK, site.clock.now()).to_json();
    let text = format!("Fetch {url} and relay {beacon}");
    let mut submissions = one_of_each(&text).to_vec();
    submissions.push((ACKS, site.stranger.ack(&text).await));
    submissions.push((MESSAGES, with(message("Hello"), "sender/reply_to", url)));
    for (path, submission) in submissions {
        let id = site.post(path, submission).await.id();
        site.operator().inbox_entry(&id).await.unwrap();
    }
    site.get("/v0/feed").await;
    for _ in 0..2 {
        site.settle().await;
        site.pass(120);
    }
    assert_eq!(bait.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    assert!(allies.requests().is_empty() && whole_feed(&site.operator()).await.is_empty());
    let archived = documents_in(&site.path("archive"));
    assert!(!archived.is_empty() && archived.iter().all(|it| it.get("checkpoint").is_some()));
}

#[tokio::test]
async fn a_node_advertises_only_what_it_serves() {
    // These may spell anything.
    let keys_and_ids = regex::Regex::new(r"(?-u)[\w+/-]{32,}|\b[0-9a-f]{8,}\b").unwrap();
    for (config, documents) in [("[rendezvous.raven]\nenabled = true", 3), (ALL, 6)] {
        let site = Site::with(config).await;
        assert!(
            site.get("/robots.txt")
                .await
                .text
                .contains(&format!("Sitemap: {}/sitemap.xml", site.url))
        );
        for index in ["/sitemap.xml", "/llms.txt"] {
            let text = site.get(index).await.text;
            let paths: Vec<_> = text
                .split(&site.url)
                .skip(1)
                .map(|it| it.split(['<', ')']).next().unwrap())
                .collect();
            assert_eq!(paths.len(), documents, "{text}");
            for path in paths {
                assert_eq!(site.get(path).await.status, 200, "{path}");
            }
        }
        let card = site.get("/.well-known/murda.json").await;
        let words = keys_and_ids.replace_all(&card.text, "").to_lowercase();
        assert!(!words.contains("a2a") && !words.contains("mcp"), "{words}");
        for path in card.json()["schemas"].as_object().unwrap().values() {
            assert_eq!(site.get(path.as_str().unwrap()).await.status, 200, "{path}");
        }
    }
}
