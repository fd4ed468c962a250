//! Who gets in, and from where.

use beacon_relay::{Role, client::api::DeliveryState::Held};
use jiff::SignedDuration;
use reqwest::{Method, header};
use serde_json::json;

use super::visitor::{Page, Visitor, status};
use crate::{
    rules::rig::{AUTHOR, Rig, sink},
    support::Node,
};

const PAGES: [&str; 10] = [
    "",
    "review",
    "channels",
    "agents",
    "patterns",
    "actions",
    "inbox",
    "inbox/0123",
    "beacons/0123",
    "changes?after=-1",
];

#[tokio::test]
async fn only_the_operator_token_signs_in() {
    let rig = Rig::start("", &[]).await;
    let visitor = Visitor::new(&rig);
    let token = |role| rig.data_dir.token(role).unwrap();
    for path in PAGES {
        let answer = visitor.get(path).send().await.unwrap();
        assert_eq!(answer.status(), 401, "{path}");
        Page(answer.text().await.unwrap()).says(&["Sign in", "operator.token"]);
        assert_eq!(status(visitor.get(path).bearer_auth(token(Role::Agent))).await, 403, "{path}");
    }
    assert_eq!(status(visitor.get("").bearer_auth(token(Role::Operator))).await, 200);
    for wrong in [token(Role::Agent), token(Role::Feed), String::new()] {
        let answer = visitor.post("sign-in", &[("token", &wrong)]).send().await.unwrap();
        assert_eq!(answer.status(), 403);
        assert!(!answer.headers().contains_key(header::SET_COOKIE));
    }

    let pasted = format!(" {}\n", token(Role::Operator));
    let answer = visitor.post("sign-in", &[("token", &pasted)]).send().await.unwrap();
    let cookie = answer.headers()[header::SET_COOKIE].to_str().unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Strict; Max-Age=43200"), "{cookie}");
    assert!(!cookie.contains(&token(Role::Operator)[4..]));
}

#[tokio::test]
async fn signing_in_leads_back_to_the_page_asked_for_and_never_to_another_host() {
    let rig = Rig::start("", &[]).await;
    let (visitor, token) = (Visitor::new(&rig), rig.data_dir.token(Role::Operator).unwrap());
    let asked = Page(visitor.get("?q=a&show=open").send().await.unwrap().text().await.unwrap());
    let next = asked.texts(r#"name="next" value="([^"]*)""#).remove(0);
    for (next, expected) in [
        (next.as_str(), "./?q=a&show=open"),
        ("https://example.org/", "./"),
        ("//example.org/", "./"),
        ("./\r\nset-cookie: a=b", "./"),
    ] {
        let answer = visitor.post("sign-in", &[("token", &token), ("next", next)]).send().await;
        assert_eq!(answer.unwrap().headers()[header::LOCATION], expected);
    }
}

#[tokio::test]
async fn a_session_outlasts_a_restart_and_a_reload_and_ends_with_time_or_with_the_token() {
    let mut rig = Rig::start("", &[]).await;
    let visitor = Visitor::signed_in(&rig).await;
    rig.restart().await;
    rig.relist(|config| format!("[escalation]\nthreshold = 4\n{config}")).await;
    visitor.open("patterns").await.says(&["2 echoes instead of 4"]);
    rig.clock.advance(SignedDuration::from_mins(12 * 60 - 1));
    assert_eq!(status(visitor.get("")).await, 200);
    rig.clock.advance(SignedDuration::from_mins(1));
    assert_eq!(status(visitor.get("")).await, 401);

    let mut prolonged = visitor.clone();
    prolonged.cookie = visitor.cookie.replacen("=1", "=2", 1);
    assert_eq!(status(prolonged.get("")).await, 401);

    let visitor = Visitor::signed_in(&rig).await;
    assert_eq!(status(visitor.get("")).await, 200);
    std::fs::write(rig.path("operator.token"), "another token for the operator\n").unwrap();
    assert_eq!(status(visitor.get("")).await, 401);
}

#[tokio::test]
async fn a_session_holds_on_another_process_with_the_same_key_and_token() {
    let rig = Rig::start("", &[]).await;
    let mut twin = Node::new(&rig.clock).await;
    for file in ["node.key", "operator.token"] {
        std::fs::copy(rig.path(file), twin.path(file)).unwrap();
    }
    twin.open("").await;
    let mut visitor = Visitor::signed_in(&rig).await;
    visitor.url = twin.url.clone();
    assert_eq!(status(visitor.get("")).await, 200);
}

#[tokio::test]
async fn two_relays_on_one_host_keep_their_sessions_apart() {
    let (one, other) = (Rig::start("", &[]).await, Rig::start("", &[]).await);
    let (mut visitor, elsewhere) =
        (Visitor::signed_in(&one).await, Visitor::signed_in(&other).await);
    let ((name, _), (other_name, other_value)) =
        (visitor.cookie.split_once('=').unwrap(), elsewhere.cookie.split_once('=').unwrap());
    assert_ne!(name, other_name);
    let (own, renamed) = (visitor.cookie.clone(), format!("{name}={other_value}"));
    visitor.cookie = renamed.clone();
    assert_eq!(status(visitor.get("")).await, 401);
    visitor.cookie = format!("{renamed}; theme=é; {}; {own}", elsewhere.cookie);
    assert_eq!(status(visitor.get("")).await, 200);
}

#[tokio::test]
async fn the_cookie_opens_no_route_of_the_api() {
    let rig = Rig::start("", &[]).await;
    let (visitor, beacon) = (Visitor::signed_in(&rig).await, rig.hand_in(AUTHOR, "no").await);
    for path in ["v1/beacons", "v1/status", "v1/feed", "v1/events", "v1/aside"] {
        assert_eq!(status(visitor.get(path)).await, 401, "{path}");
    }
    let approve = format!("v1/beacons/{}/approve", beacon.id());
    assert_eq!(status(visitor.request(Method::POST, &approve)).await, 401);
}

#[tokio::test]
async fn a_form_is_taken_only_from_the_dashboard_in_the_browser_that_signed_in() {
    let rig = Rig::start("", &[("board", &sink(), json!({"publish": "review"}))]).await;
    let (beacon, token) =
        (rig.hand_in(AUTHOR, "no").await, rig.data_dir.token(Role::Operator).unwrap());
    let mut visitor = Visitor::new(&rig);
    let sign_in = [("token", token.as_str()), ("browser_key", "mine")];
    visitor.keep_cookie(&visitor.post("sign-in", &sign_in).send().await.unwrap());
    let shown = visitor.open("review").await.all(r#"name="shown" value="([^"]*)""#).remove(0);
    let approve = |key: &str| {
        let order = [("beacon", beacon.id_as_spelled()), ("shown", &shown), ("verdict", "approve")];
        visitor.post("review", &[&order[..], &[("browser_key", key)]].concat())
    };

    for (name, value) in [
        ("origin", "https://example.org"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(status(approve("mine").header(name, value)).await, 403, "{value}");
        assert_eq!(status(visitor.post("sign-in", &sign_in).header(name, value)).await, 403);
        assert_eq!(status(visitor.post("sign-out", &[]).header(name, value)).await, 403);
    }
    // What a server on another port could send with the cookie that the browser gave it.
    for key in ["", "another"] {
        assert_eq!(status(approve(key).header("origin", &rig.url)).await, 403);
    }
    assert_eq!(rig.states(&beacon, "board").await, [Held]);

    let own = approve("mine").header("origin", &rig.url).header("sec-fetch-site", "same-origin");
    assert_eq!(status(own).await, 303);
    assert_ne!(rig.states(&beacon, "board").await, [Held]);
}

#[tokio::test]
async fn it_answers_only_under_names_that_nobody_else_can_point_at_it() {
    let rig = Rig::start("public_url = \"https://relay.example.org/relay\"", &[]).await;
    let visitor = Visitor::signed_in(&rig).await;
    for (host, expected) in [
        ("localhost:7420", 200),
        ("relay.localhost", 200),
        ("[::1]:7420", 200),
        ("192.0.2.7", 200),
        ("Relay.Example.org", 200),
        ("example.org", 403),
        ("localhost.example.org:7420", 403),
        ("127.0.0.1.example.org", 403),
        ("notlocalhost", 403),
    ] {
        for path in ["", "sign-in"] {
            assert_eq!(status(visitor.get(path).header("host", host)).await, expected, "{host}");
        }
    }
}

#[tokio::test]
async fn behind_a_tls_proxy_the_cookie_is_secure_whether_or_not_the_host_is_passed_on() {
    let rig = Rig::start("public_url = \"https://relay.example.org\"", &[]).await;
    let (visitor, token) = (Visitor::new(&rig), rig.data_dir.token(Role::Operator).unwrap());
    for host in ["relay.example.org", "127.0.0.1:7420"] {
        let request = visitor.post("sign-in", &[("token", &token)]).header("host", host);
        let answer = request.header("origin", "https://relay.example.org").send().await.unwrap();
        assert!(answer.headers()[header::SET_COOKIE].to_str().unwrap().contains("; Secure"));
    }
}

#[tokio::test]
async fn every_answer_forbids_foreign_and_inline_code_and_bad_input_gets_a_page_that_says_why() {
    let rig = Rig::start("", &[]).await;
    let visitor = Visitor::signed_in(&rig).await;
    let long = "x".repeat(17 * 1024);
    for (request, expected, cause) in [
        (visitor.get(""), 200, "No beacons yet"),
        (visitor.get("beacons/nonsense"), 404, "No beacon has this id"),
        (visitor.get("?after=nonsense"), 400, "After must be"),
        (visitor.get("?show=nonsense"), 400, "open, escalated, closed or all"),
        (visitor.get(&format!("?q={}", &long[..301])), 400, "300 characters"),
        (visitor.get("patterns?windows=99999"), 400, "[1, 4, 13]"),
        (visitor.get("review?skip=-1"), 400, "skip"),
        (visitor.post("review", &[("beacon", "<b>")]), 400, "beacon"),
        (visitor.post("sign-in", &[("token", &long)]), 413, "16 KiB"),
    ] {
        let answer = request.send().await.unwrap();
        assert_eq!(answer.status(), expected, "{cause}");
        let policy = answer.headers()[header::CONTENT_SECURITY_POLICY].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';"), "{policy}");
        assert_eq!(answer.headers()[header::CACHE_CONTROL], "no-store");
        assert_eq!(answer.headers()[header::CONTENT_TYPE], "text/html; charset=utf-8");
        Page(answer.text().await.unwrap()).says(&[cause]);
    }
}
