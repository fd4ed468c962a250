//! Notices through real ntfy and real SMTP servers.

use std::time::Duration;

use beacon_relay::{
    Role,
    channel::http,
    protocol::Record::{Beacon, Echo},
};
use beacon_relay_testkit::sample::{self, agent};
use jiff::Timestamp;
use serde_json::Value;

use crate::support::{Home, in_time, listed};

fn variable(name: &str) -> String {
    let name = format!("BEACON_RELAY_TEST_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set"))
}

/// A topic and a mail address that no other test uses.
struct Person {
    name: String,
    tls: &'static str,
    smtp_port: String,
    mail_api: String,
    http: reqwest::Client,
}

impl Person {
    fn new(tls: &'static str) -> Self {
        let server = variable(&format!("MAIL_{}", tls.to_uppercase()));
        let (smtp_port, mail_api) = server.split_once(' ').unwrap();
        Self {
            name: uuid::Uuid::new_v4().simple().to_string(),
            tls,
            smtp_port: smtp_port.into(),
            mail_api: mail_api.to_owned() + "/api/v1",
            http: http::client_builder().no_proxy().build().unwrap(),
        }
    }

    fn contact(&self) -> String {
        let Self { name, tls, smtp_port, .. } = self;
        let (ntfy, token) = (variable("NTFY"), variable("NTFY_TOKEN"));
        format!(
            "[contact]\nntfy = '{ntfy}/{name}'\nntfy_token = '{token}'\nemail = '{name}@example.org'\n\
             digest_every = '3s'\n[contact.smtp]\nhost = 'localhost'\nport = {smtp_port}\n\
             tls = '{tls}'\nusername = 'relay'\npassword = 'mail-password'\n"
        )
    }

    async fn pushes(&self) -> Vec<Value> {
        let request = self.http.get(format!("{}/{}/json?poll=1", variable("NTFY"), self.name));
        let answer = request.bearer_auth(variable("NTFY_TOKEN")).send().await.unwrap();
        let lines = answer.error_for_status().unwrap().text().await.unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// As the server parsed them.
    async fn mails(&self) -> Vec<Value> {
        let get = async |path: String| -> Value {
            let answer = self.http.get(format!("{}/{path}", self.mail_api)).send().await.unwrap();
            answer.error_for_status().unwrap().json().await.unwrap()
        };
        let mut mails = vec![];
        for found in
            get(format!("search?query=to:{}", self.name)).await["messages"].as_array().unwrap()
        {
            mails.push(get(format!("message/{}", found["ID"].as_str().unwrap())).await);
        }
        mails
    }

    /// The push and the mail whose titles hold `words`, once both have come.
    async fn told(&self, words: &str) -> (Value, Value) {
        let titled =
            |all: Vec<Value>, key: &str| all.into_iter().find(|it| text(it, key).contains(words));
        in_time(async {
            loop {
                let push = titled(self.pushes().await, "title");
                if let Some(both) = push.zip(titled(self.mails().await, "Subject")) {
                    return both;
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        })
        .await
    }
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}

fn run_trusting_the_server(home: &Home, args: &[&str]) -> std::process::Output {
    home.command(args).env("SSL_CERT_FILE", variable("MAIL_AUTHORITY")).output().unwrap()
}

#[tokio::test]
#[ignore = "needs ntfy and Mailpit; .ci/live/notices runs it"]
async fn live_notices_of_an_escalation_and_of_a_flood_arrive_by_ntfy_and_mail() {
    let person = Person::new("starttls");
    let agents: String = (1..=4).map(|number| listed(&agent(number), true)).collect();
    let start =
        "public_url = 'https://relay.example.org'\n[escalation]\nwindow = '5s'\ngrace = '3s'\n";
    let home = Home::with_config(&[start, &person.contact(), &agents].concat());
    let relay = home.serve_with(&[("SSL_CERT_FILE", &variable("MAIL_AUTHORITY"))]);
    let (client, now) = (relay.client(Role::Agent), Timestamp::now());
    let reason = format!(
        "{}\r\nBcc: thief@example.org\r\n.\r\n{}",
        sample::AWKWARD_REASON,
        "😀".repeat(3000)
    );
    let beacon = sample::beacon(&agent(1), &reason, now);
    let echoes = (2..=4).map(|number| sample::echo(&beacon, &agent(number), now));
    let held =
        (0..60).map(|it| sample::beacon(&agent(1), &format!("postgres://u:hunter2@db/{it}"), now));
    let records = [beacon.clone()].into_iter().chain(held).map(Beacon).chain(echoes.map(Echo));
    client.send_all(&records.collect::<Vec<_>>()).await.unwrap();

    let (push, mail) = person.told("escalated").await;
    let link = format!("https://relay.example.org/beacons/{}", beacon.id());
    assert_eq!((text(&push, "click"), push["priority"].as_u64()), (link.as_str(), Some(4)));
    for body in [text(&push, "message"), text(&mail, "Text")] {
        assert!(body.starts_with(&link) && body.contains("<b>é</b> 拒否 😀"), "{body}");
        assert!(body.contains("\n> Bcc: thief@example.org"), "{body}");
    }
    assert!(push["attachment"].is_null() && push["content_type"].is_null(), "{push}");
    assert!(text(&mail, "HTML").is_empty() && !mail["Bcc"].to_string().contains("thief"), "{mail}");

    person.told("59 beacons or echoes were held").await;
    let all = [person.pushes().await, person.mails().await];
    assert_eq!(all.each_ref().map(Vec::len), [3, 3]);
    assert!(!serde_json::json!(all).to_string().contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs ntfy and Mailpit; .ci/live/notices runs it"]
async fn live_notices_check_tries_logins_and_certificates_and_only_test_notice_sends() {
    for person in ["starttls", "implicit"].map(Person::new) {
        let home = Home::with_config(&person.contact());
        let checked = run_trusting_the_server(&home, &["check"]);
        assert!(checked.status.success(), "{checked:?}");
        let untrusted = String::from_utf8(home.run(&["test-notice"]).stdout).unwrap();
        assert!(untrusted.contains("invalid peer certificate"), "{untrusted}");
        assert_eq!((person.pushes().await.len(), person.mails().await.len()), (1, 0));
        assert!(run_trusting_the_server(&home, &["test-notice"]).status.success());
        person.told("Test notice").await;

        let wrong = person.contact().replace("mail-password", "hunter2");
        home.write(
            "config.toml",
            wrong.replace(&variable("NTFY_TOKEN"), "tk_hunter2hunter2hunter2hunter2x"),
        );
        let refused = run_trusting_the_server(&home, &["check", "contact"]);
        let said = String::from_utf8(refused.stdout).unwrap();
        assert!(
            said.contains("401") && said.contains("535") && !said.contains("hunter2"),
            "{said}"
        );
        assert_eq!(refused.status.code(), Some(1));
    }
}
