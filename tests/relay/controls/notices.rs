//! What the contact is told by webhook, ntfy and mail, and how often.

use beacon_relay::{
    CancellationToken, Role,
    channel::{Clock, Fault},
    protocol::{Beacon, Record},
};
use beacon_relay_testkit::{
    Call, MemoryChannel, TestClock, Webhook,
    sample::{self, agent},
};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{EVERYWHERE, mailbox::Mailbox};
use crate::{
    rendezvous::site::{ALL as RENDEZVOUS, MESSAGES, NOTES, Stranger, imminent, note},
    rules::rig::board,
    support::{Home, Node, channel, in_time, listed},
};

const REVIEW: &str = "[feed]\npublish = 'review'\n";

struct Person {
    webhook: Webhook,
    ntfy: Webhook,
    mailbox: Mailbox,
}

impl Person {
    async fn new() -> Self {
        let (webhook, ntfy) = (Webhook::start().await, Webhook::start().await);
        Self { webhook, ntfy, mailbox: Mailbox::start().await }
    }

    fn contact(&self) -> String {
        format!(
            "[contact]\nurl = '{}'\nntfy = '{}/alerts'\nntfy_token = 'tk_secret'\n\
             email = ['ops@example.org', 'Second <two@example.org>']\n\
             [contact.smtp]\nhost = '127.0.0.1'\nport = {}\n",
            self.webhook.url, self.ntfy.url, self.mailbox.port
        )
    }

    /// A relay with the channel `out`, and four local agents.
    async fn relay(&self, config: &str, out: &MemoryChannel) -> Node {
        let mut node = Node::new(&TestClock::manual()).await;
        node.kinds = node.kinds.clone().with("memory", out.factory());
        let agents: String = (1..=4).map(|number| listed(&agent(number), true)).collect();
        let out = channel("out", "memory", &[json!({"publish": "auto"})]);
        let url = "public_url = 'https://relay.example.org/base'\n";
        node.open(&[url, config, &self.contact(), &agents, &out].concat()).await;
        node
    }

    fn counts(&self) -> [usize; 3] {
        [self.webhook.bodies().len(), self.ntfy.bodies().len(), self.mailbox.mails().len()]
    }

    fn titles(&self) -> Vec<String> {
        self.ntfy.bodies().iter().map(|it| it["title"].as_str().unwrap().to_owned()).collect()
    }

    fn all_text(&self) -> String {
        json!([self.webhook.bodies(), self.ntfy.bodies(), self.mailbox.mails()]).to_string()
    }
}

async fn pass(node: &mut Node, minutes: i64) {
    node.settle().await;
    node.clock.advance(SignedDuration::from_mins(minutes));
    node.settle().await;
}

async fn echoed(node: &Node, reason: &str) -> Beacon {
    let beacon = node.send(&agent(1), reason).await;
    for number in 2..=4 {
        node.echo(&beacon, &agent(number)).await;
    }
    beacon
}

#[tokio::test]
async fn a_flood_of_held_beacons_is_one_notice_at_once_and_then_one_digest_without_their_text() {
    let person = Person::new().await;
    let mut node = person.relay(REVIEW, &board()).await;
    let flood: Vec<_> = (0..200)
        .map(|it| sample::beacon(&agent(1), &format!("delicate {it}"), node.clock.now()))
        .collect();
    for half in flood.chunks(100) {
        let records: Vec<_> = half.iter().cloned().map(Record::Beacon).collect();
        node.client(Role::Agent).send_all(&records).await.unwrap();
        pass(&mut node, 2).await;
        node.restart().await;
    }
    assert_eq!(person.counts(), [1; 3]);
    pass(&mut node, 1).await;
    pass(&mut node, 60).await;
    assert_eq!(person.counts(), [2; 3]);

    let [first, digest] = &person.webhook.bodies()[..] else { unreachable!() };
    assert_eq!((&first["event"], &first["beacon_id"]), (&json!("held"), &json!(flood[0].id())));
    assert_eq!(
        json!([digest["event"], digest["of"], digest["count"]]),
        json!(["digest", "held", 199])
    );
    assert_eq!(digest["notices"][19]["beacon_id"], json!(flood[199].id()));
    assert_eq!(digest["url"], "https://relay.example.org/base/review");
    assert_eq!(person.titles()[1], "199 beacons or echoes were held for review");
    assert!(person.ntfy.bodies()[1]["message"].as_str().unwrap().len() <= 4096);
    assert!(!person.all_text().contains("delicate"));

    node.send(&agent(1), "after a quiet hour").await;
    node.settle().await;
    assert_eq!(person.counts(), [3; 3]);
}

#[tokio::test]
async fn each_escalation_has_its_own_webhook_at_once_while_people_get_a_digest() {
    let person = Person::new().await;
    let mut node = person.relay("", &board()).await;
    let mut ids = vec![];
    for reason in ["a", "b", "c"] {
        ids.push(json!(echoed(&node, reason).await.id()));
    }
    pass(&mut node, 32).await;
    assert_eq!(person.counts(), [3, 1, 1]);
    for notice in person.webhook.bodies() {
        assert_eq!(notice["event"], "escalated");
        ids.retain(|id| *id != notice["beacon_id"]);
    }
    assert!(ids.is_empty());
    pass(&mut node, 5).await;
    assert_eq!((person.counts(), person.titles()[1].as_str()), ([3, 2, 2], "2 beacons escalated"));
}

#[tokio::test]
async fn the_escalation_of_a_held_beacon_waits_for_no_digest_and_has_none_of_its_text() {
    let person = Person::new().await;
    let mut node = person.relay(REVIEW, &board()).await;
    let beacon = echoed(&node, "delicate").await;
    pass(&mut node, 31).await;
    node.send(&agent(1), "just before").await;
    pass(&mut node, 1).await;
    let told = person.ntfy.bodies().pop().unwrap();
    assert_eq!(told["title"], format!("Beacon {:.8} escalated", beacon.id_as_spelled()));
    assert_eq!(told["click"], format!("https://relay.example.org/base/beacons/{}", beacon.id()));
    assert!(told["message"].as_str().unwrap().contains("waits for your approval on feed"));
    assert!(!person.all_text().contains("delicate"));
}

#[tokio::test]
async fn what_an_agent_wrote_is_quoted_text_and_reaches_no_header() {
    let person = Person::new().await;
    let mut node = person.relay("", &board()).await;
    echoed(
        &node,
        "x\r\nBcc: thief@example.org\r\n.\r\nRCPT TO:<thief@example.org>\r\u{1b}[2J\u{202e}",
    )
    .await;
    pass(&mut node, 32).await;
    let [mail] = &person.mailbox.mails()[..] else { panic!("{:?}", person.mailbox.mails()) };
    let (headers, body) = mail.split_once("\n\n").unwrap();
    assert!(headers.contains("Content-Type: text/plain") && !headers.contains("thief"), "{mail}");
    assert!(body.contains("\n> Bcc: thief@example.org\n> .\n"), "{mail}");
    assert_eq!(person.mailbox.recipients(), ["<ops@example.org>", "<two@example.org>"]);
    let [request] = &person.ntfy.requests()[..] else { unreachable!() };
    assert_eq!(request.headers["authorization"], "Bearer tk_secret");
    assert_eq!((&request.body["topic"], &request.body["priority"]), (&json!("alerts"), &json!(4)));
    assert!(!request.body["message"].as_str().unwrap().contains(['\r', '\u{1b}', '\u{202e}']));
}

#[tokio::test]
async fn a_channel_that_keeps_failing_is_told_once_and_so_is_its_recovery_across_restarts() {
    let (person, out) = (Person::new().await, board());
    let mut node = person.relay("", &out).await;
    out.fail(Call::Send, Fault::Retry, 2);
    node.send(&agent(1), "a blip").await;
    for _ in 0..3 {
        pass(&mut node, 1).await;
    }
    assert_eq!((out.sent().len(), person.counts()), (1, [0; 3]));

    out.fail(Call::Send, Fault::Misconfigured, 1000);
    out.fail(Call::Listen, Fault::Misconfigured, 1000);
    node.send(&agent(1), "an outage").await;
    for _ in 0..2 {
        pass(&mut node, 6).await;
        pass(&mut node, 6).await;
        node.restart().await;
    }
    out.mend();
    pass(&mut node, 6).await;
    assert_eq!(person.titles(), ["Channel out keeps failing", "Channel out works again"]);
    assert!(person.webhook.bodies()[0]["detail"].as_str().unwrap().contains("Misconfigured"));
}

#[tokio::test]
async fn a_failing_lane_is_reported_by_the_others_and_comes_back_without_a_flood() {
    let person = Person::new().await;
    let mut node = person.relay(REVIEW, &board()).await;
    person.mailbox.refuse_with(Some("451 try later"));
    for number in 0..10 {
        node.send(&agent(1), &number.to_string()).await;
        pass(&mut node, 10).await;
    }
    assert_eq!(person.counts(), [11, 11, 0]);
    assert!(person.titles().contains(&"Channel contact:email keeps failing".into()));
    person.mailbox.refuse_with(None);
    pass(&mut node, 5).await;
    pass(&mut node, 5).await;
    let [_, digest] = &person.mailbox.mails()[..] else { panic!("{:?}", person.mailbox.mails()) };
    assert!(digest.contains("Subject: [beacon-relay] 9 beacons or echoes were held"), "{digest}");
}

#[tokio::test]
async fn a_submission_that_claims_an_imminent_risk_waits_behind_no_other() {
    let person = Person::new().await;
    let mut node = person.relay(RENDEZVOUS, &board()).await;
    let stranger = Stranger::at(&node.url);
    for (path, submission) in [
        (NOTES, note("delicate")),
        (NOTES, note("also delicate")),
        (MESSAGES, imminent("delicate")),
    ] {
        stranger.post(path, submission).await.id();
    }
    node.settle().await;
    assert_eq!(person.titles(), ["A submission came to the inbox"; 2]);
    assert!(
        person.all_text().contains("claims: imminent") && !person.all_text().contains("delicate")
    );
}

#[tokio::test]
async fn a_refused_mail_fails_alone_and_can_be_retried() {
    let person = Person::new().await;
    let mut node = person.relay(REVIEW, &board()).await;
    person.mailbox.refuse_with(Some("554 looks like spam"));
    node.send(&agent(1), "refused").await;
    node.send(&agent(1), "behind it").await;
    node.settle().await;
    person.mailbox.refuse_with(None);
    pass(&mut node, 5).await;
    assert_eq!(person.mailbox.mails().len(), 1);
    assert_eq!(node.client(Role::Operator).retry_all(EVERYWHERE).await.unwrap().total, 1);
    node.settle().await;
    assert_eq!(person.mailbox.mails().len(), 2);
}

#[tokio::test]
async fn a_lane_that_hangs_delays_no_other() {
    let person = Person::new().await;
    let (node, stop) = (person.relay(REVIEW, &board()).await, CancellationToken::new());
    person.webhook.set_hanging(true);
    node.send(&agent(1), "no").await;
    let watch = async {
        person.webhook.until(|requests| requests.len() == 1).await;
        let pending = async || -> Vec<String> {
            let lanes = node.relay().status().await.unwrap().channels.into_iter();
            lanes.filter(|it| it.pending > 0).map(|it| it.name).collect()
        };
        while pending().await != ["contact"] {}
        person.webhook.set_hanging(false);
        stop.cancel();
    };
    in_time(async { tokio::join!(node.relay().run(stop.clone()), watch) }).await;
    assert_eq!(person.counts(), [1; 3]);
}

fn oks(output: &std::process::Output) -> Vec<Value> {
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    report["contact"].as_array().unwrap().iter().map(|it| it["ok"].clone()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn check_sends_nothing_and_test_notice_sends_by_each_way() {
    let person = Person::new().await;
    let home = Home::with_config(&person.contact());
    let checked = home.run(&["check", "--json"]);
    // What stands in for ntfy here is only a webhook, and `check` can tell.
    assert_eq!(
        (oks(&checked), checked.status.code()),
        (vec![json!(true), json!(false), json!(true)], Some(1))
    );
    assert_eq!(person.counts(), [0; 3]);
    home.stdout(&["test-notice"]);
    let _relay = home.serve();
    home.stdout(&["test-notice"]);
    assert_eq!((person.counts(), person.titles()), ([2; 3], vec!["Test notice".to_owned(); 2]));
    assert_eq!(home.json(&["actions"])["items"][0]["action"], "test-notice");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mail_server_that_offers_no_tls_gets_nothing_where_tls_is_required() {
    let person = Person::new().await;
    let home = Home::with_config(&(person.contact() + "tls = 'starttls'\n"));
    let output = home.run(&["test-notice", "--json"]);
    assert_eq!(
        (oks(&output), person.counts()),
        (vec![json!(true), json!(true), json!(false)], [1, 1, 0])
    );
    assert!(String::from_utf8_lossy(&output.stdout).contains("STARTTLS"));
}

#[test]
fn a_mistake_in_the_contact_is_named_without_its_secret() {
    let mail = "email = 'ops@example.org'\n[contact.smtp]\n";
    for (keys, cause) in [
        ("digest_every = '1m'".into(), "needs `url`, `ntfy` or `email`"),
        ("ntfy = 'https://ntfy.example.org'".into(), "a topic's URL"),
        ("ntfy = 'https://ntfy.example.org/hunter2!'".into(), "a topic's URL"),
        ("ntfy = 'https://ntfy.example.org/a'\ntoken = 'hunter2'".into(), "`ntfy_token`"),
        ("emial = 'ops@example.org'".into(), "did you mean `email`"),
        (
            "email = \"ops@example.org\\r\\nBcc: hunter2@example.org\"".into(),
            "contact.email: must be",
        ),
        ("email = 'ops@example.org'".into(), "[contact.smtp]"),
        (format!("{mail}host = 'smtp://u:hunter2@example.org'"), "no scheme or port"),
        (format!("{mail}host = 'localhost'\nport = 70000"), "from 1 to 65535"),
        (format!("{mail}host = 'localhost'\npassword = 'hunter2'"), "`smtp.username`"),
        (format!("{mail}host = 'localhost'\ntls = 'startls'"), "did you mean `starttls`"),
    ] {
        let text = format!("[contact]\n{keys}\n");
        let file = beacon_relay::config::ConfigFile::parse(&text, "config.toml".as_ref()).unwrap();
        let error = format!("{:#}", file.config().unwrap_err());
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
