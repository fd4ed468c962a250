//! `[contact]`: the person who is sent notices, and the ways to reach them.

use std::net::IpAddr;

use beacon_relay_channel::options::{Endpoint, Period, Secret};
use jiff::SignedDuration;
use lettre::message::Mailbox;
use serde::{Deserialize, Deserializer, de};
use url::{Host, Url};

const FIVE_MINUTES: SignedDuration = SignedDuration::from_mins(5);

/// Has one way to reach the person at least.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Keys")]
pub struct Contact {
    pub webhook: Option<Webhook>,
    pub ntfy: Option<Ntfy>,
    pub email: Option<Email>,
    /// The least time between two messages on one subject.
    pub digest_every: SignedDuration,
    /// How long a channel fails before the person is told.
    pub failing_after: SignedDuration,
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub url: Endpoint,
    pub token: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct Ntfy {
    pub server: Endpoint,
    /// On a public server the topic's name is its password.
    pub topic: Secret,
    pub token: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct Email {
    pub to: Vec<Mailbox>,
    pub from: Mailbox,
    pub host: String,
    pub port: u16,
    pub tls: MailTls,
    /// The user's name and password.
    pub login: Option<(String, Secret)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MailTls {
    /// Required: a server that does not offer it gets nothing.
    StartTls,
    Implicit,
    None,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    url: Option<Endpoint>,
    token: Option<Secret>,
    ntfy: Option<Endpoint>,
    ntfy_token: Option<Secret>,
    email: Option<Addresses>,
    smtp: Option<Smtp>,
    digest_every: Option<Period>,
    failing_after: Option<Period>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Smtp {
    host: String,
    port: Option<u64>,
    tls: Option<MailTls>,
    username: Option<String>,
    password: Option<Secret>,
    from: Option<Addresses>,
}

/// One address or a list of them, and never none.
struct Addresses(Vec<Mailbox>);

impl<'de> Deserialize<'de> for Addresses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let texts = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::Array(list) => list,
            one => vec![one],
        };
        let parsed: Option<Vec<Mailbox>> =
            texts.iter().map(|text| text.as_str()?.trim().parse().ok()).collect();
        parsed.filter(|it| !it.is_empty()).map(Self).ok_or_else(|| {
            de::Error::custom(r#"must be an address such as "ops@example.org", or a list of them"#)
        })
    }
}

impl TryFrom<Keys> for Contact {
    type Error = &'static str;

    fn try_from(keys: Keys) -> Result<Self, Self::Error> {
        let mistakes = [
            (
                keys.token.is_some() && keys.url.is_none(),
                "`token` is for `url`; ntfy's is `ntfy_token`",
            ),
            (keys.ntfy_token.is_some() && keys.ntfy.is_none(), "`ntfy_token` needs `ntfy`"),
            (
                keys.email.is_some() != keys.smtp.is_some(),
                "`email` and [contact.smtp] need each other",
            ),
            (
                keys.url.is_none() && keys.ntfy.is_none() && keys.email.is_none(),
                "needs `url`, `ntfy` or `email`",
            ),
        ];
        if let Some((_, problem)) = mistakes.into_iter().find(|(is_made, _)| *is_made) {
            return Err(problem);
        }
        Ok(Self {
            webhook: keys.url.map(|url| Webhook { url, token: keys.token }),
            ntfy: keys.ntfy.map(|topic| Ntfy::new(topic.expose(), keys.ntfy_token)).transpose()?,
            email: keys.email.zip(keys.smtp).map(|(to, smtp)| Email::new(to, smtp)).transpose()?,
            digest_every: keys.digest_every.map_or(FIVE_MINUTES, |it| it.0),
            failing_after: keys.failing_after.map_or(FIVE_MINUTES, |it| it.0),
        })
    }
}

impl Ntfy {
    fn new(topic_url: &Url, token: Option<Secret>) -> Result<Self, &'static str> {
        const PROBLEM: &str =
            "`ntfy` must be a topic's URL, such as https://ntfy.example.org/beacons";
        let (base, topic) =
            topic_url.path().trim_end_matches('/').rsplit_once('/').ok_or(PROBLEM)?;
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        if topic.len() > 64 || !topic.chars().all(is_allowed) {
            return Err(PROBLEM);
        }
        let mut server = topic_url.clone();
        server.set_path(&format!("{base}/"));
        Ok(Self { server: server.as_str().parse().or(Err(PROBLEM))?, topic: topic.into(), token })
    }
}

impl Email {
    fn new(Addresses(to): Addresses, smtp: Smtp) -> Result<Self, &'static str> {
        let host = smtp.host.trim().to_owned();
        let is_loopback = match host.parse::<IpAddr>() {
            Ok(address) => address.is_loopback(),
            Err(_) => match Host::parse(&host) {
                Ok(Host::Domain(name)) => name == "localhost",
                _ => {
                    return Err("`smtp.host` must be a name or an address, with no scheme or port");
                }
            },
        };
        let port = smtp.port.map(|port| u16::try_from(port).ok().filter(|port| *port > 0));
        let port =
            port.map(|port| port.ok_or("`smtp.port` must be from 1 to 65535")).transpose()?;
        let tls = smtp.tls.unwrap_or(match port {
            Some(465) => MailTls::Implicit,
            _ if is_loopback => MailTls::None,
            _ => MailTls::StartTls,
        });
        let port = port.unwrap_or(match tls {
            MailTls::StartTls => 587,
            MailTls::Implicit => 465,
            MailTls::None => 25,
        });
        if smtp.username.is_some() != smtp.password.is_some() {
            return Err("`smtp.username` and `smtp.password` need each other");
        }
        let from = match smtp.from.as_ref().map(|from| &from.0[..]) {
            None => Mailbox::new(Some("beacon-relay".into()), to[0].email.clone()),
            Some([from]) => from.clone(),
            Some(_) => return Err("`smtp.from` must be one address"),
        };
        Ok(Self { to, from, host, port, tls, login: smtp.username.zip(smtp.password) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn mail_needs_tls_unless_the_host_is_loopback_or_the_operator_says_otherwise() {
        for (smtp, expected) in [
            (json!({"host": "mail.example.org"}), (MailTls::StartTls, 587)),
            (json!({"host": "localhost.example.org", "port": 25}), (MailTls::StartTls, 25)),
            (json!({"host": "192.0.2.1", "port": 465}), (MailTls::Implicit, 465)),
            (json!({"host": "mail.example.org", "tls": "none"}), (MailTls::None, 25)),
            (json!({"host": "LocalHost"}), (MailTls::None, 25)),
            (json!({"host": "::1", "port": 1025}), (MailTls::None, 1025)),
        ] {
            let keys = json!({"email": "ops@example.org", "smtp": smtp});
            let email = Contact::deserialize(&keys).unwrap().email.unwrap();
            assert_eq!((email.tls, email.port), expected, "{keys}");
        }
    }
}
