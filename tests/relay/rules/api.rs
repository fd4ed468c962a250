//! The statuses, codes and roles of the HTTP API.

use beacon_relay::{
    Role,
    protocol::{Author, Beacon, Digest, Draft},
};
use beacon_relay_testkit::sample::{self, agent};
use futures_util::stream;
use jiff::SignedDuration;
use reqwest::{Body, Method, RequestBuilder};
use serde_json::{Value, json};

use super::rig::*;
use crate::support::in_time;

const AGENT: Option<Role> = Some(Role::Agent);

/// The status and the body. An error must be a problem document.
async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    if status >= 400 {
        assert_eq!(response.headers()["content-type"], "application/problem+json");
    }
    (status, response.json().await.unwrap_or_default())
}

fn post(rig: &Rig, path: &str, body: impl Into<Body>) -> RequestBuilder {
    rig.request(AGENT, Method::POST, path).body(body)
}

async fn get(rig: &Rig, path: &str) -> (u16, Value) {
    answer(rig.request(AGENT, Method::GET, path)).await
}

#[tokio::test]
async fn a_hand_in_gets_the_status_and_code_of_its_fault() {
    let rig = Rig::start("", &[]).await;
    let beacon = rig.signed(AUTHOR, "no");
    let good = beacon.to_json();
    for status in [201, 200] {
        let (got, body) = answer(post(&rig, "/v1/beacons", good.clone())).await;
        assert_eq!(
            (got, &body["id"], &body["state"]),
            (status, &json!(beacon.id()), &json!("open"))
        );
        assert_eq!(body["deliveries"][0]["channel"], "feed");
    }
    let with = |field: &str, value: &str| altered(&good, &format!("/beacon/{field}"), json!(value));
    let ahead = rig.now() + SignedDuration::from_secs(301);
    let unknown = Author::named("unknown", sample::key(9));
    for (document, status, code, cause) in [
        (with("type", "diaspora"), 409, "conflict", "earlier hand-in"),
        (rig.signed(ALLIES[0], "no").to_json(), 403, "not_local", "agents add"),
        (String::new(), 400, "malformed", "JSON"),
        (good.replace("\"echoes\"", "\"id\":1,\"echoes\""), 400, "malformed", "repeated"),
        (with("version", "1.0"), 422, "unsupported_version", "version"),
        (with("timestamp", "2026-05-28T20:26:40"), 422, "bad_field", "zone"),
        (sample::beacon(&agent(AUTHOR), "no", ahead).to_json(), 422, "bad_field", "ahead"),
        (rig.signed_echo(&beacon, AUTHOR).to_json(), 422, "bad_field", "echoes"),
        (with("payload/reason", "yes"), 422, "reason_hash_mismatch", "reason_hash"),
        (sample::beacon(&unknown, "no", rig.now()).to_json(), 422, "unknown_key", "unknown"),
        (with("agent_id", agent(LOCALS[0]).id()), 422, "bad_signature", "signature"),
        (with("payload/reason", &"x".repeat(16 * 1024 + 1)), 413, "too_large", "16 KiB"),
        (" ".repeat(64 * 1024 + 1), 413, "too_large", "64 KiB"),
    ] {
        let (got, problem) = answer(post(&rig, "/v1/beacons", document)).await;
        assert_eq!((got, &problem["code"]), (status, &json!(code)), "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
    assert_eq!(feed_of(&rig).await.len(), 1);
}

#[tokio::test]
async fn reading_an_endless_body_stops_at_the_limit() {
    let rig = Rig::start("", &[]).await;
    let endless = stream::repeat_with(|| Ok::<_, std::io::Error>(vec![b' '; 16 * 1024]));
    // The relay may close the connection before the client has read the refusal.
    match in_time(post(&rig, "/v1/beacons", Body::wrap_stream(endless)).send()).await {
        Ok(response) => assert_eq!(response.status(), 413),
        Err(error) => assert!(!error.is_timeout(), "{error}"),
    }
    assert_eq!(get(&rig, "/v1/status").await.1["log_size"], 0);
}

#[tokio::test]
async fn each_token_opens_its_own_routes_and_no_others() {
    let rig = Rig::start("", &[]).await;
    let beacon = format!("/v1/beacons/{}", rig.hand_in(AUTHOR, "no").await.id());
    let under = |rest: &str| format!("{beacon}/{rest}");
    let (feed, operator) = (Some(Role::Feed), Some(Role::Operator));
    let routes = [
        (None, Method::GET, ["/healthz", "/readyz", "/openapi.json"].map(String::from).to_vec()),
        (feed, Method::GET, vec!["/v1/feed".into()]),
        (
            AGENT,
            Method::GET,
            ["/v1/beacons", "/v1/events", "/v1/status"].map(String::from).to_vec(),
        ),
        (AGENT, Method::GET, vec![beacon.clone(), under("evidence")]),
        (AGENT, Method::POST, vec!["/v1/beacons".into(), under("echoes")]),
        (operator, Method::GET, vec!["/v1/aside".into()]),
        (operator, Method::POST, ["approve", "reject", "retry"].map(under).to_vec()),
        (
            operator,
            Method::POST,
            ["/v1/reload", "/v1/import", "/v1/mirror"].map(String::from).to_vec(),
        ),
        (operator, Method::POST, vec!["/v1/channels/feed/rescan".into()]),
    ];
    for (needed, method, paths) in routes {
        for (path, role) in
            paths.iter().flat_map(|it| [None, feed, AGENT, operator].map(|role| (it, role)))
        {
            let status = rig.request(role, method.clone(), path).send().await.unwrap().status();
            let refusal = (role < needed).then_some(if role.is_none() { 401 } else { 403 });
            let got =
                Some(status.as_u16()).filter(|it| matches!(it, 401 | 403 | 404 | 405 | 500..));
            assert_eq!(got, refusal, "{method} {path}");
        }
    }
    let (status, problem) =
        answer(rig.request(None, Method::GET, "/v1/feed").bearer_auth("x")).await;
    assert_eq!((status, &problem["code"]), (401, &json!("unauthorized")));
}

#[tokio::test]
async fn a_public_feed_is_read_and_answered_without_a_token_and_republishes_nothing() {
    let rig = Rig::start("[feed]\npublic = true\npublish = 'auto'", &[]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let route = format!("/v1/beacons/{}/echoes", beacon.id());
    for (number, status, why) in [
        (ALLIES[0], 201, "counted"),
        (ALLIES[0], 200, "counted"),
        (LOCALS[0], 201, "counted"),
        (STRANGERS[0], 201, "unlisted"),
    ] {
        let echo: Value =
            serde_json::from_str(&rig.signed_echo(&beacon, number).to_json()).unwrap();
        let (got, body) = answer(rig.request(None, Method::POST, &route).json(&echo["echo"])).await;
        assert_eq!((got, &body["why"], &body["deliveries"]), (status, &json!(why), &json!([])));
        assert_eq!(body["counts"], why == "counted");
    }
    let of_another = rig.signed_echo(&rig.signed(AUTHOR, "other"), ALLIES[1]).to_json();
    assert_eq!(answer(post(&rig, &route, of_another)).await.0, 422);
    let (_, page) = answer(rig.request(None, Method::GET, "/v1/feed")).await;
    assert_eq!(kinds(page["items"].as_array().unwrap()), "beacon");
    assert_eq!(answer(rig.request(None, Method::GET, "/v1/beacons")).await.0, 401);
}

#[tokio::test]
async fn json_lines_get_one_result_a_line() {
    let rig = Rig::start("", &[]).await;
    let beacon = rig.signed(AUTHOR, "no");
    let (good, echo) = (beacon.to_json(), rig.signed_echo(&beacon, LOCALS[0]).to_json());
    let foreign = rig.signed(ALLIES[0], "no").to_json();
    let body = format!("{good}\r\n\n{{oops\n{good}\n{foreign}\n{echo}");
    let request = post(&rig, "/v1/beacons", body).header("content-type", "application/x-ndjson");
    let text = request.send().await.unwrap().text().await.unwrap();
    let results = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let results: Value = results.map(|it| json!([it["line"], it["status"], it["code"]])).collect();
    let expected = json!([
        [1, 201, null],
        [3, 400, "malformed"],
        [4, 200, null],
        [5, 403, "not_local"],
        [6, 201, null]
    ]);
    assert_eq!(results, expected);
    assert_eq!(kinds(&feed_of(&rig).await), "beacon echo");
}

#[tokio::test]
async fn the_rate_limit_is_per_agent_says_how_long_to_wait_and_ignores_forgeries() {
    let rig = Rig::start("[limits]\nper_agent_per_minute = 2", &[]).await;
    let send = |number, reason| post(&rig, "/v1/beacons", rig.signed(number, reason).to_json());
    let forged = altered(&rig.signed(AUTHOR, "a").to_json(), "/beacon/payload/reason", json!("b"));
    assert_eq!(answer(post(&rig, "/v1/beacons", forged)).await.0, 422);
    for (number, reason) in [(AUTHOR, "a"), (AUTHOR, "b"), (LOCALS[0], "a")] {
        assert_eq!(answer(send(number, reason)).await.0, 201);
    }
    let refused = send(AUTHOR, "c").send().await.unwrap();
    let wait = refused.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert_eq!((refused.status().as_u16(), wait), (429, 31));
    assert_eq!(refused.json::<Value>().await.unwrap()["code"], "rate_limited");
    rig.clock.advance(SignedDuration::from_secs(wait));
    assert_eq!(answer(send(AUTHOR, "c")).await.0, 201);
}

#[tokio::test]
async fn the_list_is_filtered_and_paged_newest_first() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({}))]).await;
    let escalated = rig.hand_in(AUTHOR, "escalated").await;
    rig.hand_in(LOCALS[0], "closed").await;
    rig.escalate(&escalated).await;
    let later = rig.now();
    let echoed = rig.hand_in(AUTHOR, "echoed").await;
    rig.echo_by(&echoed, &LOCALS[..1]).await;
    let typed = Draft::refusal(Digest::of("x"), "a b/c", "typed");
    heard.write(Beacon::sign(typed, &agent(ALLIES[0]), later).unwrap().to_json());
    heard.write(rig.signed(STRANGERS[0], "stranger").to_json());
    rig.settle().await;
    let local = agent(LOCALS[0]);
    for (filter, expected) in [
        (String::new(), "typed echoed closed escalated"),
        ("all=true".into(), "stranger typed echoed closed escalated"),
        ("state=open".into(), "typed echoed"),
        ("state=closed".into(), "closed"),
        ("state=escalated".into(), "escalated"),
        (format!("agent={}", local.id()), "closed"),
        ("request_type=a+b/c".into(), "typed"),
        (format!("since={later}"), "typed echoed"),
        (format!("until={later}"), "closed escalated"),
        (format!("echoable_by={}", local.id()), "typed"),
        (format!("echoable_by={}", agent(ALLIES[0]).id()), "echoed"),
    ] {
        let (mut reasons, mut after) = (vec![], Some(String::new()));
        while let Some(cursor) = after {
            let (status, page) = get(&rig, &format!("/v1/beacons?limit=1&{filter}{cursor}")).await;
            assert_eq!(status, 200, "{page}");
            reasons
                .push(page["items"][0]["beacon"]["payload"]["reason"].as_str().unwrap().to_owned());
            after = page["next"].as_str().map(|next| format!("&after={next}"));
        }
        assert_eq!(reasons.join(" "), expected, "{filter}");
    }
}

#[tokio::test]
async fn a_beacon_is_found_by_a_unique_prefix_and_bad_requests_are_named() {
    let rig = Rig::start("", &[]).await;
    for start in ["aa1", "aa2"] {
        let id = json!(format!("{start}00000-0000-4000-8000-000000000000"));
        let document = altered(&rig.signed(AUTHOR, start).to_json(), "/beacon/id", id);
        rig.relay().hand_in(document.as_bytes()).await.unwrap();
    }
    let (_, shown) = get(&rig, "/v1/beacons/AA2").await;
    assert_eq!(shown["beacon"]["payload"]["reason"], "aa2");
    let members = ["state", "origin", "trusted", "counted", "threshold", "closes_at", "echoes"];
    assert_eq!(
        json!(members.map(|name| &shown[name])),
        json!(["open", true, true, 0, 3, "2026-05-28T20:56:40Z", []])
    );
    for (path, status, code) in [
        ("/v1/beacons/aa", 400, "ambiguous_id"),
        ("/v1/beacons/bb", 404, "not_found"),
        ("/v1/beacons/%C3%A9", 404, "not_found"),
        ("/v2", 404, "not_found"),
        ("/v1/beacons/aa1/approve", 405, "method_not_allowed"),
        ("/v1/beacons?state=ajar", 400, "bad_query"),
        ("/v1/beacons?stat=open", 400, "bad_query"),
        ("/v1/beacons?limit=0", 400, "bad_query"),
        ("/v1/beacons?after=x", 400, "bad_query"),
        ("/v1/feed?after=x", 400, "bad_query"),
        ("/v1/feed?wait=-1", 400, "bad_query"),
    ] {
        let (got, problem) = get(&rig, path).await;
        assert_eq!((got, &problem["code"]), (status, &json!(code)), "{path}");
    }
}
