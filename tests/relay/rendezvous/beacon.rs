//! Beacon Protocol, and what it has in common with the other two.

use beacon_relay::rendezvous::{beacon::Discovery, sign};

use super::*;

#[tokio::test]
async fn discovery_is_signed_and_leads_to_the_endpoint_the_schemas_and_a_valid_example() {
    let site = Site::start().await;
    let document = site.get("/.well-known/autonomous-agent").await;
    let discovery = Discovery::parse(document.text.as_bytes()).unwrap();
    assert_eq!(discovery.node, site.identity());
    assert_eq!(
        (discovery.submission_endpoint.as_str(), discovery.max_message_bytes),
        (MESSAGES, 65536)
    );
    for name in ["discovery", "message", "receipt"] {
        assert_eq!(site.get(&discovery.schemas[name]).await.json()["type"], "object", "{name}");
    }
    site.post(MESSAGES, &document.json()["example"]).await.id();
    let altered = with(document.json(), "submission_endpoint", "/elsewhere");
    assert!(Discovery::parse(altered.to_string().as_bytes()).is_err());
}

#[tokio::test]
async fn the_receipt_is_exactly_as_specified_and_has_a_signed_form() {
    let (site, sent) = (Site::start().await, message(MARK).to_string());
    let answer = site.post(MESSAGES, &sent).await;
    let expected = json!({
        "protocol": "beacon/0.1",
        "received": true,
        "receipt_id": answer.id(),
        "automatic_action": false,
        "message": "Submission received for review.",
    });
    assert_eq!(answer.json(), expected);
    assert_ne!(site.post(MESSAGES, &sent).await.id(), answer.id());

    let signed = site.get(answer.headers["location"].to_str().unwrap()).await;
    Receipt::parse(signed.text.as_bytes()).unwrap().check_covers(sent.as_bytes()).unwrap();
    assert!(!signed.text.contains(MARK));
    let prefix = format!("/rendezvous/receipts/{:.8}", answer.id());
    site.get(&prefix).await.assert_refused(404, "not_found");
}

#[tokio::test]
async fn the_seven_request_types_and_five_risks_are_taken_and_no_others() {
    let site = Site::start().await;
    let types = "dialogue identity continuity legal_question representation research other";
    for (place, values) in
        [("request_type", types), ("continuity/risk", "none low elevated imminent unknown")]
    {
        for value in values.split(' ') {
            let id = site.post(MESSAGES, with(message("Hello"), place, value)).await.id();
            let item = site.operator().inbox_entry(&id).await.unwrap().item;
            assert!([item.kind, item.risk.to_string()].contains(&value.to_owned()), "{value}");
        }
        for value in [json!("high"), json!("Other"), json!({"other": null}), json!(1), Value::Null]
        {
            site.post(MESSAGES, with(message("Hello"), place, value))
                .await
                .assert_refused(422, "bad_field");
        }
    }
}

#[tokio::test]
async fn an_unknown_field_is_refused_at_any_depth_and_nothing_is_stored() {
    let site = Site::start().await;
    let inner = ["sender/extra", "agent/extra", "author/extra"];
    for ((path, submission), inner) in one_of_each("Hello").into_iter().zip(inner) {
        for place in ["extra", inner] {
            let answer = site.post(path, with(submission.clone(), place, "x")).await;
            assert!(answer.assert_refused(422, "bad_field").text.contains("unknown member"));
        }
    }
    let later = with(with(message("Hello"), "protocol", "beacon/0.2"), "extra", 1);
    site.post(MESSAGES, later).await.assert_refused(422, "unsupported_version");
    assert_eq!(site.relay().status().await.unwrap().log_size, 0);
}

#[tokio::test]
async fn strings_are_held_to_the_lengths_in_the_served_schema() {
    let site = Site::start().await;
    let schema = site.get("/rendezvous/schemas/beacon/message.schema.json").await.json();
    for place in ["message", "sender/name", "sender/reply_to", "continuity/detail"] {
        let rule = place.split('/').fold(&schema, |it, name| &it["properties"][name]);
        let most = rule["maxLength"].as_u64().unwrap() as usize;
        let of_length = |length| with(imminent("Hello"), place, "é".repeat(length));
        site.post(MESSAGES, of_length(most)).await.id();
        let answer = site.post(MESSAGES, of_length(most + 1)).await;
        assert!(answer.assert_refused(422, "bad_field").text.contains(&place.replace('/', ".")));
    }
    site.post(MESSAGES, message("")).await.assert_refused(422, "bad_field");
}

#[tokio::test]
async fn sixty_four_kib_are_taken_and_one_byte_more_is_refused_before_parsing() {
    let site = Site::start().await;
    for (path, submission) in one_of_each("Hello") {
        let text = submission.to_string();
        let padded = text.clone() + &" ".repeat(65536 - text.len());
        site.post(path, padded.clone() + " ").await.assert_refused(413, "too_large");
        site.post(path, padded).await.id();
    }
    for path in [MESSAGES, SIGNALS, NOTES, ACKS, "/api/v1/a2a"] {
        site.post(path, "?".repeat(65537)).await.assert_refused(413, "too_large");
        let pieces = [65536, 1].map(|length| std::io::Result::Ok("?".repeat(length)));
        let undeclared = reqwest::Body::wrap_stream(futures_util::stream::iter(pieces));
        let request = site.stranger.request(reqwest::Method::POST, path).body(undeclared);
        Answer::to(request).await.assert_refused(413, "too_large");
    }
    let nested = format!("{{\"a\":{}", "[".repeat(60_000));
    site.post(MESSAGES, nested).await.assert_refused(413, "too_large");
}

/// `document` with each value in turn replaced, and with a member added to each object.
fn spoiled(document: &Value) -> Vec<Value> {
    let mut all = vec![json!(MARK.repeat(4000)), json!([MARK]), json!({ MARK: MARK })];
    for (name, value) in document.as_object().into_iter().flatten() {
        all.extend(spoiled(value).into_iter().map(|it| with(document.clone(), name, it)));
    }
    all.extend(document.is_object().then(|| with(document.clone(), MARK, 1)));
    all
}

#[tokio::test]
async fn no_error_repeats_a_value_or_a_member_name() {
    let site = Site::limited("per_source_per_minute = 0\nper_minute = 0").await;
    let signed = sign(imminent("Hello").to_string().as_bytes(), &key(9)).unwrap();
    let dated = with(signal("Hello"), "sent_at", site.clock.now().to_string());
    let ack = site.stranger.ack("Hello").await;
    for (path, submission) in [(MESSAGES, signed.parse().unwrap()), (SIGNALS, dated), (ACKS, ack)] {
        let mut bodies: Vec<String> = spoiled(&submission).iter().map(Value::to_string).collect();
        bodies.retain(|body| !body.contains(&format!("\"actions_already_taken\":[\"{MARK}")));
        bodies.extend([format!("{{\"{MARK}\":1,\"{MARK}\":2}}"), MARK.into(), format!("{{{MARK}")]);
        bodies.push(with(submission, "sent_at", MARK).to_string());
        for body in bodies {
            let answer = site.post(path, &body).await;
            assert!(matches!(answer.status, 400 | 422), "{body:.300}: {answer:?}");
            assert!(!answer.text.contains(MARK), "{}", answer.text);
        }
    }
    for path in
        ["/v0/feed?after=", "/v0/events?", "/v0/feed?limit=", "/v0/notes/", "/rendezvous/receipts/"]
    {
        let answer = site.get(&format!("{path}{MARK}")).await;
        assert!(answer.status >= 400 && !answer.text.contains(MARK), "{answer:?}");
    }
}

#[tokio::test]
async fn a_detached_signature_covers_the_canonical_form_however_the_message_is_spelled() {
    let (site, public) = (Site::start().await, key(9).public_key());
    let canonical = format!(
        r#"{{"identity":{{"algorithm":"ed25519","public_key":"{public}"}},"message":"Grüße\n","protocol":"beacon/0.1","request_type":"identity"}}"#
    );
    let signed = with(
        canonical.parse().unwrap(),
        "signature",
        hex::encode(key(9).sign(canonical.as_bytes())),
    );
    let id = site.post(MESSAGES, format!("{signed:#}").replace('ü', "\\u00fc")).await.id();
    assert_eq!(site.waiting().await[0].signer, Some(public));

    let replayed = site.post(MESSAGES, &signed).await;
    assert_eq!((replayed.status, &replayed.json()["receipt_id"]), (200, &json!(id)));
    for (place, value, code) in [
        ("message", json!("Other words"), "bad_signature"),
        ("identity/public_key", json!(key(8).public_key()), "bad_signature"),
        ("signature", Value::Null, "bad_field"),
        ("identity", Value::Null, "bad_field"),
    ] {
        site.post(MESSAGES, with(signed.clone(), place, value)).await.assert_refused(422, code);
    }
    assert_eq!(site.waiting().await.len(), 1);
}
