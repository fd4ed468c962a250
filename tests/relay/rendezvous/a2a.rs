//! Beacon Protocol over A2A.

use reqwest::Method;

use super::*;

const ENDPOINT: &str = "/api/v1/a2a";

fn sending(part: Value) -> Value {
    let message = json!({"messageId": MARK, "role": "ROLE_USER", "parts": [part]});
    json!({"jsonrpc": "2.0", "id": 7, "method": "SendMessage", "params": {"message": message}})
}

#[tokio::test]
async fn the_card_leads_to_an_endpoint_that_gives_the_same_receipt() {
    let site = Site::start().await;
    let card = site.get("/.well-known/agent-card.json").await.json();
    assert_eq!(card["supportedInterfaces"][0]["url"], format!("{}{ENDPOINT}", site.url));
    for part in [json!({"data": imminent(MARK)}), json!({"text": imminent(MARK).to_string()})] {
        let answer = site.post(ENDPOINT, sending(part)).await;
        let receipt = &answer.json()["result"]["message"]["parts"][0]["data"];
        let newest = &site.waiting().await[0];
        assert_eq!(
            (&receipt["receipt_id"], &receipt["automatic_action"]),
            (&json!(newest.id), &json!(false))
        );
        assert_eq!((newest.risk, newest.excerpt.as_str()), (Risk::Imminent, MARK));
        assert!(answer.json()["id"] == 7 && !answer.text.contains(MARK));
    }
}

#[tokio::test]
async fn everything_else_is_refused_without_being_repeated() {
    let (site, good) = (Site::start().await, sending(json!({"data": message("Hello")})));
    let changed = |place: &str, value: Value| with(good.clone(), place, value).to_string();
    let part = |part: Value| sending(part).to_string();
    let push = json!({"taskPushNotificationConfig": {"url": site.contact.url}});
    for (body, code) in [
        (MARK.to_owned(), -32700),
        (json!([good]).to_string(), -32700),
        (changed("id", json!(format!("see {MARK}.example"))), -32600),
        (changed("method", json!(MARK)), -32601),
        (changed("method", json!("GetTask")), -32001),
        (changed("method", json!("SendStreamingMessage")), -32004),
        (changed("method", json!("CreateTaskPushNotificationConfig")), -32003),
        (changed("method", json!("message/send")), -32009),
        (changed("params/configuration", push), -32003),
        (changed("params/message/taskId", json!(MARK)), -32001),
        (changed("params/message/contextId", json!(MARK)), -32004),
        (changed("params/message/parts", json!([{"data": message("a")}, {"text": MARK}])), -32602),
        (changed("params", json!(MARK)), -32602),
        (part(json!({"text": MARK})), -32005),
        (part(json!({"url": site.contact.url})), -32005),
        (part(json!({"data": message("Hello"), "raw": MARK})), -32005),
        (part(json!({"data": with(message("Hello"), MARK, 1)})), -32602),
        (part(json!({"data": note(MARK)})), -32602),
    ] {
        let answer = site.post(ENDPOINT, &body).await;
        assert_eq!(answer.json()["error"]["code"], code, "{body}");
        assert!(!answer.text.contains(MARK), "{}", answer.text);
    }
    let old =
        site.stranger.request(Method::POST, ENDPOINT).header("A2A-Version", "0.3").json(&good);
    assert_eq!(Answer::to(old).await.json()["error"]["code"], -32009);
    assert!(site.waiting().await.is_empty() && site.contact.requests().is_empty());
}

#[tokio::test]
async fn absolute_addresses_come_from_public_url_or_else_a_plain_host() {
    let site =
        Site::with(&format!("public_url = \"https://user:secret@node.example/x\"\n{ALL}")).await;
    let card = site.get("/.well-known/agent-card.json").await.json();
    assert_eq!(card["supportedInterfaces"][0]["url"], "https://node.example/api/v1/a2a");

    let site = Site::start().await;
    let odd = site.stranger.request(Method::GET, "/sitemap.xml").header("host", "a&b");
    Answer::to(odd).await.assert_refused(400, "malformed");
}
