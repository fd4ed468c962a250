//! Checks by others' work: GitHub's OpenAPI description, and an independent emulator.

use std::{collections::BTreeSet, process::Command, sync::Arc};

use beacon_relay_channel::{Attempt, Fault, Finding, Listen, Progress, SystemClock};
use beacon_relay_github::github_issue;
use beacon_relay_github_standin::{Exchange, Grant, On, Switch};
use beacon_relay_testkit::{
    conformance::{self, publish},
    sample,
};
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::rig::{BOTH, Channel, Forum, REPO, Rig, failure, holding};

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

/// A new repository on the emulator, and two accounts' channels to it.
struct Emulated {
    issues: String,
    origin: Channel,
    ally: Channel,
}

impl Emulated {
    async fn new(name: &str) -> Self {
        let name = format!("{name}-{}", Timestamp::now().as_microsecond());
        assert!(as_origin(Method::POST, "/user/repos", json!({ "name": name })).await.is_success());
        let (url, repo) = (variable("GITHUB_EMULATOR_URL"), format!("origin/{name}"));
        let channel = |token| {
            let options = json!({ "url": url, "repo": repo, "token": variable(token) });
            github_issue(&sample::setup(0, options, Arc::new(SystemClock))).unwrap()
        };
        Self {
            issues: format!("/repos/{repo}/issues"),
            origin: channel("GITHUB_EMULATOR_ORIGIN_TOKEN"),
            ally: channel("GITHUB_EMULATOR_ALLY_TOKEN"),
        }
    }

    /// More than a page of issues, or of comments on one.
    async fn crowd(&self, below: &str) {
        let (route, post) =
            (format!("{}{below}", self.issues), json!({ "title": "hm", "body": "hm" }));
        for _ in 0..120 {
            assert!(as_origin(Method::POST, &route, post.clone()).await.is_success());
        }
    }
}

async fn as_origin(method: Method, route: &str, body: Value) -> StatusCode {
    let client = beacon_relay_channel::http::client_builder().build().unwrap();
    let request = client.request(method, variable("GITHUB_EMULATOR_URL") + route);
    let request = request.bearer_auth(variable("GITHUB_EMULATOR_ORIGIN_TOKEN")).json(&body);
    request.send().await.unwrap().status()
}

#[tokio::test]
#[ignore = "needs the GitHub emulator; .ci/live/github runs it"]
async fn live_github_emulator_takes_posts_and_each_account_finds_its_own() {
    let (place, now) = (Emulated::new("posting").await, Timestamp::now());
    let attempt = Attempt { first_tried_at: now, bytes: None, address: None };
    place.origin.check().await.unwrap();
    let beacon = sample::beacon(&sample::agent(1), sample::AWKWARD_REASON, now);
    let outgoing = sample::outgoing_beacon(&beacon);
    let issue = publish(&*place.origin, &outgoing).await.unwrap();
    assert!(issue.public && issue.address.ends_with("/issues/1"), "{issue:?}");
    place.crowd("").await;
    place.crowd("/1/comments").await;
    let summary = sample::outgoing_summary(&beacon, 50, Some(&issue.address));
    let comment = publish(&*place.origin, &summary).await.unwrap();

    for (outgoing, sent) in [(outgoing, issue), (summary, comment)] {
        let (format, bytes) = place.ally.fetch(&sent.address).await.unwrap().unwrap();
        assert!(outgoing.is_in(format, &bytes));
        assert_eq!(place.origin.find(&outgoing, &attempt).await.unwrap(), Finding::Present(sent));
        assert_eq!(place.ally.find(&outgoing, &attempt).await.unwrap(), Finding::Absent);
    }
}

/// `listen` gets no further here than the pages of issues: see the test below.
#[tokio::test]
#[ignore = "needs the GitHub emulator; .ci/live/github runs it"]
async fn live_github_emulator_issues_and_their_locks_are_heard() {
    let place = Emulated::new("hearing").await;
    let beacon = sample::beacon(&sample::agent(1), sample::AWKWARD_REASON, Timestamp::now());
    let outgoing = sample::outgoing_beacon(&beacon);
    let issue = publish(&*place.origin, &outgoing).await.unwrap();
    assert!(
        as_origin(Method::PUT, &format!("{}/1/lock", place.issues), json!({})).await.is_success()
    );
    place.crowd("").await;

    let page = place.ally.listen(&Listen::default()).await.unwrap();
    assert_eq!((page.items.len(), page.progress), (100, Progress::More));
    assert_eq!(holding(&page.items, &outgoing)[0].locator, issue);
    let summary = sample::outgoing_summary(&beacon, 3, Some(&issue.address));
    assert_eq!(failure(&place.origin, &summary).await.fault, Fault::Gone);
    assert_eq!(page.removed, [issue.address]);
}

/// The emulator takes `comments` for an issue's number, so the conformance suite cannot run on it.
#[tokio::test]
#[ignore = "needs the GitHub emulator; .ci/live/github runs it"]
async fn live_github_emulator_cannot_list_a_repositorys_comments() {
    let place = Emulated::new("comments").await;
    let error = place.ally.listen(&Listen::default()).await.err();
    let error = error.expect("the emulator now serves the route: run the conformance suite on it");
    assert!(error.message.contains("404"), "{error}");
}
