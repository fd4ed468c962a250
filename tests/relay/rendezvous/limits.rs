//! Switches, rates, quotas and floods.

use std::sync::atomic::{AtomicBool, Ordering};

use beacon_relay::client::api::InboxSweep;
use futures_util::future::join_all;
use reqwest::Method;
use tokio::io::AsyncWriteExt;

use super::*;

const ROUTES: [(&str, &str); 3] = [
    (
        "beacon",
        "/.well-known/autonomous-agent /api/v1/beacon /.well-known/agent-card.json /api/v1/a2a \
         /rendezvous/schemas/beacon/message.schema.json",
    ),
    (
        "lantern",
        "/.well-known/lantern-beacon /lantern/v1/signals /rendezvous/schemas/lantern/signal.schema.json",
    ),
    (
        "raven",
        "/.well-known/murda.json /.well-known/citypark-node-key.json /.well-known/corvid.json \
         /v0/beacon /v0/beacon/ack /v0/notes /v0/feed /v0/events /robots.txt /sitemap.xml /llms.txt \
         /rendezvous/schemas/raven/note.schema.json",
    ),
];

#[tokio::test]
async fn every_route_of_a_protocol_that_is_not_enabled_answers_404() {
    let mut site = Site::with(&format!("{ALL}publish = \"auto\"")).await;
    let id = site.post(NOTES, note("Hello")).await.id();
    for enabled in ["beacon", "lantern", "raven", "none"] {
        let table = |(name, _): &(&str, &str)| {
            format!("[rendezvous.{name}]\nenabled = {}\n", *name == enabled)
        };
        site.open(&ROUTES.iter().map(table).collect::<String>()).await;
        for (protocol, paths) in ROUTES {
            for path in paths.split(' ') {
                let statuses = [site.get(path).await.status, site.post(path, "{}").await.status];
                assert_eq!(
                    statuses.map(|it| it == 404),
                    [protocol != enabled; 2],
                    "{enabled} {path}"
                );
            }
        }
    }
    site.open("").await;
    let more = [format!("{NOTES}/{id}"), format!("/rendezvous/receipts/{id}")];
    for path in ROUTES.iter().flat_map(|it| it.1.split(' ')).chain(more.iter().map(String::as_str))
    {
        site.get(path).await.assert_refused(404, "not_found");
        site.post(path, "{}").await.assert_refused(404, "not_found");
    }
    assert_eq!(site.waiting().await.len(), 1);
}

#[tokio::test]
async fn a_full_lane_refuses_keeps_what_it_has_and_leaves_the_others_open() {
    type Maker = fn(&str) -> Value;
    let lanes: [(&str, Maker); 4] =
        [(MESSAGES, imminent), (NOTES, note), (SIGNALS, signal), (MESSAGES, message)];
    let (mut site, mut kept) = (Site::limited("inbox_quota = 2").await, vec![]);
    for (path, make) in lanes {
        kept.extend([site.post(path, make("1")).await.id(), site.post(path, make("2")).await.id()]);
        let refused = site.post(path, make("3")).await;
        assert!(refused.assert_refused(429, "inbox_full").headers.contains_key("retry-after"));
    }
    site.restart().await;
    site.post(ACKS, site.stranger.ack("3").await).await.assert_refused(429, "inbox_full");
    assert_eq!(site.post(NOTES, note("1")).await.status, 200);
    assert_eq!((site.waiting().await.len(), site.relay().status().await.unwrap().log_size), (8, 8));

    site.change(&kept[2], InboxAction::Handle).await;
    site.post(NOTES, note("3")).await.id();
    let sweep = InboxSweep { protocol: Protocol::Beacon, imminent: true };
    assert_eq!(site.operator().sweep_inbox(sweep).await.unwrap().handled, 2);
    site.post(MESSAGES, imminent("3")).await.id();
    site.post(MESSAGES, message("3")).await.assert_refused(429, "inbox_full");
    for id in kept {
        assert_eq!(site.get(&format!("/rendezvous/receipts/{id}")).await.status, 200);
    }
}

#[tokio::test]
async fn a_lane_over_its_rate_is_told_to_wait_while_the_others_go_on() {
    for limits in ["per_source_per_minute = 2", "per_minute = 2"] {
        let site = Site::limited(limits).await;
        let lanes = [
            (MESSAGES, imminent("0"), "message"),
            (MESSAGES, message("0"), "message"),
            (SIGNALS, signal("0"), "nonce"),
            (ACKS, site.stranger.ack("0").await, "body"),
        ];
        for (path, first, varied) in &lanes {
            for number in ["1", "2"] {
                site.post(path, with(first.clone(), varied, number)).await.id();
            }
            let refused = site.post(path, first).await;
            assert_eq!(refused.assert_refused(429, "rate_limited").headers["retry-after"], "31");
        }
        std::fs::remove_file(site.path("feed.token")).unwrap();
        assert_eq!(site.relay().reload().await.unwrap().changed, ["feed.token"]);
        site.post(NOTES, note("0")).await.assert_refused(429, "rate_limited");
        site.pass(1);
        site.post(MESSAGES, imminent("Later")).await.id();
    }
}

#[tokio::test]
async fn reading_and_posting_rubbish_are_limited_too_and_apart() {
    let site = Site::limited("per_source_per_minute = 1").await;
    for _ in 0..10 {
        assert_eq!(site.get("/v0/feed").await.status, 200);
        site.post(SIGNALS, "rubbish").await.assert_refused(400, "malformed");
    }
    site.get("/v0/beacon").await.assert_refused(429, "rate_limited");
    site.post(SIGNALS, signal("Hello")).await.assert_refused(429, "rate_limited");
    site.post(NOTES, note("Hello")).await.id();
    assert_eq!(site.get("/.well-known/lantern-beacon").await.status, 200);
}

#[tokio::test]
async fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    for (proxies, others_pass) in [("[]", false), ("[\"127.0.0.1\"]", true)] {
        let limits =
            format!("[rendezvous]\nper_source_per_minute = 1\ntrusted_proxies = {proxies}\n");
        let home = Home::with_config(&(limits + ALL));
        let daemon = home.serve();
        let from = async |hops: &str| {
            let request = Stranger::at(&daemon.url).request(Method::POST, MESSAGES);
            Answer::to(request.header("x-forwarded-for", hops).json(&message("Hello"))).await.status
        };
        assert_eq!(from("2001:db8::1").await, 201);
        for same in ["2001:db8::2", "192.0.2.9, 2001:db8::1", "2001:db8::1, 127.0.0.1"] {
            assert_eq!(from(same).await, 429, "{same}");
        }
        // Two, since one address in some thousands shares an allowance with the first.
        let others = [from("192.0.2.1").await, from("192.0.2.2:4711").await];
        assert_eq!(others.contains(&201), others_pass);
    }
}

#[tokio::test]
async fn a_flood_does_not_starve_beacon_intake() {
    let unlimited = "per_source_per_minute = 0\nper_minute = 0\ninbox_quota = 1000000";
    for (limits, most_taken) in [("per_source_per_minute = 2", 2), (unlimited, usize::MAX)] {
        let (site, is_over) = (Site::limited(limits).await, AtomicBool::new(false));
        // These promise a body and never send it.
        let mut stalled = vec![];
        for _ in 0..8 {
            let address = site.url.trim_start_matches("http://");
            let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
            let head = format!("POST {NOTES} HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n");
            socket.write_all(head.as_bytes()).await.unwrap();
            stalled.push(socket);
        }
        let answered = tokio::sync::watch::Sender::new(0);
        let flooder = async || {
            let mut taken = 0;
            while !is_over.load(Ordering::Relaxed) {
                taken += usize::from(site.post(MESSAGES, imminent("Flood")).await.status == 201);
                answered.send_modify(|count| *count += 1);
                site.get("/v0/events").await;
            }
            taken
        };
        let intake = async {
            answered.subscribe().wait_for(|count| *count >= 8).await.unwrap();
            for number in 0..20 {
                site.send(&sample::agent(1), &format!("No. {number}")).await;
            }
            is_over.store(true, Ordering::Relaxed);
        };
        let (taken, ()) = tokio::join!(join_all((0..32).map(|_| flooder())), intake);
        let taken: usize = taken.iter().sum();
        assert!((2..=most_taken).contains(&taken), "{taken}");
        assert_eq!(site.relay().status().await.unwrap().log_size, 20 + taken as u64);
    }
}

#[tokio::test]
async fn a_reload_switches_protocols_and_keeps_the_inbox_and_the_status() {
    let site = Site::with("[rendezvous.raven]\nenabled = true").await;
    let reload = async |config: &str| {
        std::fs::write(site.data_dir.config_file(), config).unwrap();
        site.relay().reload().await.unwrap();
    };
    site.post(NOTES, note("Hello")).await.id();
    site.operator().set_raven_status(RavenStatus::Quiet).await.unwrap();
    reload("[rendezvous.lantern]\nenabled = true").await;
    site.post(NOTES, note("Again")).await.assert_refused(404, "not_found");
    site.post(SIGNALS, signal("Hello")).await.id();
    reload(&format!("[rendezvous]\ninbox_quota = 1\n{ALL}")).await;
    site.post(NOTES, note("Again")).await.assert_refused(429, "inbox_full");
    assert_eq!(site.get("/v0/beacon").await.json()["status"], "quiet");
}
