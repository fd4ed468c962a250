//! `probe`

use anyhow::{Context as _, Result, ensure};
use beacon_relay_channel::{ChannelError, Fault, options::Endpoint};
use beacon_relay_protocol::{PublicKey, json};
use beacon_relay_rendezvous::{NodeIdentity, Protocol, raven, trust::Standing};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    discover::{self, NotSpoken},
    remote::Remote,
};
use crate::cli::{Context, Reported, output};

#[derive(Serialize)]
struct Finding {
    protocol: Protocol,
    spoken: bool,
    verified: bool,
    #[serde(flatten)]
    facts: Option<Facts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct Facts {
    node_id: String,
    node_key: PublicKey,
    trust: Standing,
    /// What only this protocol has to say.
    #[serde(flatten)]
    more: Value,
    #[serde(skip)]
    in_words: String,
}

pub async fn run(context: &Context, node: &Endpoint) -> Result<()> {
    let (remote, mut findings) = (Remote::new(node)?, vec![]);
    for protocol in Protocol::ALL {
        let (facts, error) = match examine(context, &remote, protocol).await {
            Ok(facts) => (Some(facts), None),
            Err(error) if error.is::<NotSpoken>() => (None, None),
            Err(error) if is_unreachable(&error) => return Err(error),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        let verified = facts.is_some();
        findings.push(Finding {
            protocol,
            spoken: verified || error.is_some(),
            verified,
            facts,
            error,
        });
    }
    let ok = findings.iter().any(|it| it.spoken) && findings.iter().all(|it| it.error.is_none());
    context.print(&json!({"origin": remote.origin, "ok": ok, "protocols": findings}), |text| {
        for Finding { protocol, facts, error, .. } in &findings {
            let (verdict, detail) = match (facts, error) {
                (Some(facts), _) => ("verified", facts.in_words.as_str()),
                (_, Some(error)) => ("FAILED", error.as_str()),
                _ => ("not spoken", ""),
            };
            text.row([&protocol.to_string(), verdict, detail]);
        }
        if let Some(facts) = findings.iter().find_map(|it| it.facts.as_ref()) {
            let standing = match facts.trust {
                Standing::FirstUse => "met for the first time, and now pinned",
                Standing::Pinned => "as pinned",
                Standing::Rotated => "follows from the pinned key by a signed rotation",
            };
            text.line("").line(format!("Node key {}: {standing}.", facts.node_key));
        }
    })?;
    if ok { Ok(()) } else { Err(Reported.into()) }
}

fn is_unreachable(error: &anyhow::Error) -> bool {
    error.downcast_ref::<ChannelError>().is_some_and(|it| matches!(it.fault, Fault::Retry))
}

async fn examine(context: &Context, remote: &Remote, protocol: Protocol) -> Result<Facts> {
    let facts = |node: &NodeIdentity, trust, more, in_words: String| Facts {
        node_id: node.id().into(),
        node_key: node.key(),
        trust,
        more,
        in_words: output::shortened(&in_words, 200),
    };
    Ok(match protocol {
        Protocol::Beacon => {
            let (discovery, trust) = discover::beacon(context, remote).await?;
            let card = remote.get(&discovery.agent_card).await.context("its A2A card")?;
            let card = json::parse_object(&card).context("its A2A card")?;
            ensure!(card.contains_key("supportedInterfaces"), "its A2A card names no interface");
            facts(&discovery.node, trust, json!({"a2a": true}), "also over A2A".into())
        }
        Protocol::Lantern => {
            let (discovery, trust) = discover::lantern(context, remote).await?;
            let routes: Vec<&str> = discovery.review_routes.iter().map(|it| &*it.name).collect();
            let in_words = format!("grants no authority; review by {}", routes.join(", "));
            facts(&discovery.node, trust, json!({"review_routes": routes}), in_words)
        }
        Protocol::Raven => {
            let (found, trust) = discover::raven(context, remote).await?;
            let profile = remote.get(raven::PROFILE_PATH).await.context(raven::PROFILE_PATH)?;
            raven::Profile::parse(&profile).context(raven::PROFILE_PATH)?;
            let raven::Beacon { status, accepts, validity, .. } = found.beacon;
            let accepted: Vec<String> = accepts.iter().map(ToString::to_string).collect();
            let until = output::time(validity.expires_at);
            let in_words = format!("{status} until {until}; accepts {}", accepted.join(", "));
            let more = json!({
                "status": status,
                "accepts": accepts,
                "expires_at": validity.expires_at,
                "publishes_unreviewed": found.card.publishes_unreviewed,
            });
            facts(&found.key.node, trust, more, in_words)
        }
    })
}
