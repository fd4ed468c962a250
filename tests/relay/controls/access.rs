//! The lesser tokens can approve nothing, nor do anything else that is the operator's.

use beacon_relay::{Role, client::api::ActionQuery};
use reqwest::Method;
use serde_json::Value;

use crate::rules::rig::*;

/// Every other operation in the description counts as the operator's, so a new one is covered.
const FOR_AGENTS: [&str; 8] = [
    "GET /v1/beacons",
    "POST /v1/beacons",
    "GET /v1/beacons/{id}",
    "POST /v1/beacons/{id}/echoes",
    "GET /v1/beacons/{id}/evidence",
    "GET /v1/events",
    "GET /v1/feed",
    "GET /v1/status",
];

#[tokio::test]
async fn the_agent_and_feed_tokens_are_refused_on_every_operator_route() {
    let rig = Rig::start("[feed]\npublish = 'review'", &[]).await;
    let id = rig.hand_in(AUTHOR, "no").await.id().to_string();
    let description = rig.request(None, Method::GET, "/openapi.json").send().await.unwrap();
    let description: Value = description.json().await.unwrap();
    let mut tried = vec![];
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let name = format!("{method} {path}");
            let needs_no_token = operation["security"] == serde_json::json!([{}]);
            if FOR_AGENTS.contains(&name.as_str()) || (needs_no_token && method == Method::GET) {
                continue;
            }
            let parts = path.split('/').map(|part| if part.starts_with('{') { &id } else { part });
            let path = parts.collect::<Vec<_>>().join("/");
            for (role, status) in [(None, 401), (Some(Role::Feed), 403), (Some(Role::Agent), 403)] {
                let answer = rig.request(role, method.clone(), &path).send().await.unwrap();
                assert_eq!(answer.status(), status, "{name} as {role:?}");
            }
            tried.push(name);
        }
    }
    for name in ["POST /v1/beacons/{id}/approve", "POST /v1/resume", "POST /v1/backups"] {
        assert!(tried.iter().any(|it| it == name), "{name} is not described");
    }
    assert_eq!(rig.health("feed").await.held, 1);
    assert!(rig.operator().actions(&ActionQuery::default()).await.unwrap().items.is_empty());
}
