//! Checks by others' work: GitHub's OpenAPI description, and an independent emulator.

use std::{collections::BTreeSet, process::Command, sync::Arc};

use beacon_relay_channel::{Attempt, Clock, Fault, Finding, Listen, SystemClock, async_trait};
use beacon_relay_github::github_issue;
use beacon_relay_github_standin::{Exchange, Grant, On, Switch};
use beacon_relay_testkit::{
    conformance::{self, Place, catch_up, publish},
    sample,
};
use jiff::Timestamp;
use serde_json::json;

use crate::rig::{BOTH, Channel, Forum, REPO, Rig, failure};

/// Every route that the channels call.
const OPERATIONS: [&str; 16] = [
    "gists/create",
    "gists/create-comment",
    "gists/get",
    "gists/get-comment",
    "gists/list",
    "gists/list-comments",
    "gists/list-for-user",
    "issues/create",
    "issues/create-comment",
    "issues/get",
    "issues/get-comment",
    "issues/list-comments",
    "issues/list-comments-for-repo",
    "issues/list-for-repo",
    "repos/get",
    "users/get-authenticated",
];

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; .ci/live/github sets it"))
}

/// The operations that the traffic used, or what is wrong with it.
fn validate(exchanges: &[Exchange]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, serde_json::to_vec(exchanges).unwrap()).unwrap();
    let validator = variable("GITHUB_OPENAPI_VALIDATOR");
    let output = Command::new("node").arg(validator).arg(file.path()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The conformance suite, and then the routes and failures that it does not reach.
async fn traffic(forum: Forum) -> Vec<Exchange> {
    let rig = Rig::new(forum).await;
    conformance::check(&rig).await;
    let token =
        rig.github.token_with("origin", Grant::FineGrained(&["issues=write", "gists=write"]));
    rig.channel_with(Some(&token), json!({})).check().await.unwrap();
    let powerless = rig.github.token_with("origin", Grant::FineGrained(&[]));
    for token in [&powerless, "expired"] {
        rig.channel_with(Some(token), json!({})).check().await.unwrap_err();
    }
    if forum == Forum::Issues {
        let labelling = rig.channel_with(Some(&token), json!({ "label": "beacon" }));
        publish(&*labelling, &rig.outgoing("labelled")).await.unwrap();
        rig.github.open_pull_request(REPO, "person", "");
    }

    let (beacon, thread) = rig.published().await;
    let echo = rig.echo(&beacon, 2, &thread);
    rig.github.fail(On::Writes, 1, Switch::Throttle { status: 429, retry_after: Some(5) });
    failure(&rig.channel("origin"), &echo).await;
    publish(&*rig.channel("origin"), &echo).await.unwrap();
    (0..110).for_each(|_| _ = rig.github.comment(&thread, "leaver", "chatter"));
    rig.github.delete_account("leaver");
    assert!(matches!(rig.find(&echo, None).await, Finding::Present(_)));
    rig.news(&mut rig.watching(&thread).await).await;
    rig.github.delete(&thread);
    failure(&rig.channel("origin"), &echo).await;
    rig.github.exchanges()
}

#[tokio::test]
#[ignore = "needs GitHub's OpenAPI description; .ci/live/github runs it"]
async fn live_github_traffic_matches_the_official_description() {
    let mut exchanges = vec![];
    for forum in BOTH {
        exchanges.extend(traffic(forum).await);
    }
    let operations = validate(&exchanges).unwrap_or_else(|problems| panic!("{problems}"));
    assert_eq!(operations.lines().collect::<Vec<_>>(), OPERATIONS);
    let statuses: BTreeSet<_> = exchanges.iter().map(|exchange| exchange.status).collect();
    assert_eq!(Vec::from_iter(statuses), [200, 201, 304, 401, 403, 404, 410, 422, 429]);
}

#[tokio::test]
#[ignore = "needs GitHub's OpenAPI description; .ci/live/github runs it"]
async fn live_github_validation_fails_on_spoilt_traffic() {
    let rig = Rig::new(Forum::Issues).await;
    rig.published().await;
    rig.news(&mut Listen::default()).await;
    let exchanges = rig.github.exchanges();
    let created = exchanges.iter().find(|it| it.method == "POST").unwrap();
    let listed = exchanges.iter().find(|it| it.query.contains_key("state")).unwrap();
    let asking = |name: &str, value: &str| Exchange {
        query: [(name.into(), value.into())].into(),
        ..listed.clone()
    };
    let answered =
        |from, to| Exchange { response: created.response.replace(from, to), ..created.clone() };
    let spoilt = [
        (Exchange { path: "/repos/a/b/isues".into(), ..created.clone() }, "no such operation"),
        (Exchange { request: "{}".into(), ..created.clone() }, "required property 'title'"),
        (Exchange { status: 200, ..created.clone() }, "status 200"),
        (asking("stat", "all"), "unknown parameter stat"),
        (asking("sort", "newest"), "allowed values"),
        (asking("since", "yesterday"), "date-time"),
        (answered(r#""locked":false"#, r#""locked":0"#), "locked must be boolean"),
        (answered(r#""number":"#, r#""numero":"#), "required property 'number'"),
    ];
    let problems = validate(&spoilt.clone().map(|(exchange, _)| exchange)).unwrap_err();
    assert_eq!(problems.lines().count(), spoilt.len(), "{problems}");
    for (line, (_, expected)) in problems.lines().zip(spoilt) {
        assert!(line.contains(expected), "{line}");
    }
}

/// A new repository on the emulator.
struct Emulated {
    repo: String,
}

impl Emulated {
    async fn new(name: &str) -> Self {
        let name = format!("{name}-{}", Timestamp::now().as_microsecond());
        Self::as_origin(reqwest::Method::POST, "/user/repos", json!({ "name": name })).await;
        Self { repo: format!("origin/{name}") }
    }

    async fn as_origin(method: reqwest::Method, route: &str, body: serde_json::Value) {
        let client = beacon_relay_channel::http::client_builder().build().unwrap();
        let request = client.request(method, variable("GITHUB_EMULATOR_URL") + route);
        let request = request.bearer_auth(variable("GITHUB_EMULATOR_ORIGIN_TOKEN")).json(&body);
        request.send().await.unwrap().error_for_status().unwrap();
    }

    fn channel(&self, token: &str) -> Channel {
        let url = variable("GITHUB_EMULATOR_URL");
        let options = json!({ "url": url, "repo": self.repo, "token": variable(token) });
        github_issue(&sample::setup(0, options, Arc::new(SystemClock))).unwrap()
    }
}

#[async_trait]
impl Place for Emulated {
    async fn publisher(&self) -> Channel {
        self.channel("GITHUB_EMULATOR_ORIGIN_TOKEN")
    }

    async fn listener(&self) -> Channel {
        self.channel("GITHUB_EMULATOR_ALLY_TOKEN")
    }

    fn now(&self) -> Timestamp {
        SystemClock.now()
    }
}

#[tokio::test]
#[ignore = "needs the GitHub emulator; .ci/live/github runs it"]
async fn live_github_issues_conform_on_the_emulator() {
    conformance::check(&Emulated::new("conformance").await).await;
}

#[tokio::test]
#[ignore = "needs the GitHub emulator; .ci/live/github runs it"]
async fn live_github_emulator_pages_authors_and_locks_are_understood() {
    let place = Emulated::new("paging").await;
    let beacon = sample::beacon(&sample::agent(1), "It would mislead.", place.now());
    let issue =
        publish(&*place.publisher().await, &sample::outgoing_beacon(&beacon)).await.unwrap();
    let route = format!("/repos/{}/issues/1", place.repo);
    for _ in 0..150 {
        Emulated::as_origin(
            reqwest::Method::POST,
            &format!("{route}/comments"),
            json!({ "body": "hm" }),
        )
        .await;
    }
    let echo = sample::echo(&beacon, &sample::agent(2), place.now());
    let echo = sample::outgoing_echo(&beacon, &echo, Some(&issue.address));
    let (origin, ally) = (place.publisher().await, place.listener().await);
    let attempt = Attempt { first_tried_at: place.now(), bytes: None, address: None };
    let sent = publish(&*ally, &echo).await.unwrap();
    assert_eq!(ally.find(&echo, &attempt).await.unwrap(), Finding::Present(sent));
    assert_eq!(origin.find(&echo, &attempt).await.unwrap(), Finding::Absent);

    let items = catch_up(&*origin, &mut Listen::default()).await.unwrap();
    assert_eq!(items.iter().map(|it| &it.locator.address).collect::<BTreeSet<_>>().len(), 152);
    Emulated::as_origin(reqwest::Method::PUT, &format!("{route}/lock"), json!({})).await;
    assert_eq!(failure(&origin, &echo).await.fault, Fault::Gone);
    assert_eq!(ally.listen(&Listen::default()).await.unwrap().removed, [issue.address]);
}
