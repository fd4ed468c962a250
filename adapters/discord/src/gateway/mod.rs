//! Keeps a gateway session alive in a task of its own, within the budget of session starts.

mod connection;
mod event;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use beacon_relay_channel::{ChannelError, Limit, Result, options::Endpoint};
pub use event::Event;
use jiff::SignedDuration;
use serenity::model::gateway::{BotGateway, SessionStartLimit};
use tokio::{sync::mpsc, task::JoinHandle};
use url::Url;

use self::connection::{End, Session};
use crate::{api::Api, failure};

/// Discord allows one in 5 seconds, and resets the token of a bot that makes 1,000 in a day.
const SESSION_STARTS: [Limit; 2] =
    [Limit::new(1, SignedDuration::from_secs(5)), Limit::new(30, SignedDuration::from_hours(1))];
/// Discord's own count covers earlier runs and other programs. This much of it is never spent.
const RESERVED_STARTS: u64 = 100;

const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(2);
/// A session that fails this many connections in a row is given up for a new one.
const RESUME_TRIES: u32 = 4;
/// After a refusal that only the operator can mend.
const LONG_PAUSE: SignedDuration = SignedDuration::from_hours(1);
const QUEUED_EVENTS: usize = 1000;

/// Disconnects when dropped.
pub struct Gateway {
    pub events: mpsc::Receiver<Event>,
    link: Arc<Link>,
    task: JoinHandle<()>,
}

/// What the task tells its owner.
struct Link {
    events: mpsc::Sender<Event>,
    connected: AtomicBool,
    overflowed: AtomicBool,
}

impl Link {
    /// Never waits, so that heartbeats go on while the relay is busy.
    fn tell(&self, event: Event) {
        self.overflowed.fetch_or(self.events.try_send(event).is_err(), Relaxed);
    }
}

impl Gateway {
    pub fn start(api: Arc<Api>) -> Self {
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let link =
            Arc::new(Link { events: sender, connected: false.into(), overflowed: false.into() });
        Self { events, task: tokio::spawn(keep_connected(api, link.clone())), link }
    }

    pub fn is_connected(&self) -> bool {
        self.link.connected.load(Relaxed)
    }

    /// Whether events were dropped since this was last asked.
    pub fn take_overflow(&self) -> bool {
        self.link.overflowed.swap(false, Relaxed)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_connected(api: Arc<Api>, link: Arc<Link>) {
    let clock = &api.rest.clock;
    let (mut session, mut failures, mut pause) = (None::<Session>, 0, SignedDuration::ZERO);
    while api.rest.usable().is_ok() {
        let started = clock.now();
        let url = match &session {
            Some(session) => Ok(session.url.clone()),
            None => url_for_new_session(&api).await,
        };
        let end = match url {
            Ok(url) => connection::run(&api, &link, url, &mut session).await,
            Err(error) => End::Lost(error.message),
        };
        let was_connected = link.connected.swap(false, Relaxed);
        failures = if was_connected { 0 } else { failures + 1 };
        if was_connected && clock.now().duration_since(started) > LONGEST_PAUSE {
            pause = SignedDuration::ZERO;
        }
        if failures >= RESUME_TRIES || !matches!(end, End::Lost(_)) {
            session = None;
        }
        match end {
            End::Lost(cause) | End::SessionOver(cause) => {
                tracing::info!("Discord's gateway is away, so the channel is polled: {cause}");
                clock.sleep(pause).await;
                pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            }
            End::Refused(error) => {
                link.tell(Event::Refused(error));
                clock.sleep(LONG_PAUSE).await;
            }
        }
    }
}

/// Returns once a session may be started.
async fn url_for_new_session(api: &Api) -> Result<Url> {
    let pacer = api.rest.pacer("session starts", &SESSION_STARTS);
    loop {
        let (url, starts) = locate(api).await?;
        if starts.remaining > RESERVED_STARTS {
            pacer.wait().await;
            return Ok(url);
        }
        tracing::warn!("the bot has few gateway sessions left today, so the channel is polled");
        let reset = failure::seconds(starts.reset_after as f64 / 1000.0).unwrap_or_default();
        api.rest.clock.sleep(reset.max(LONGEST_PAUSE)).await;
    }
}

/// Where the gateway is, and how many sessions may yet be started. There is no default to fall
/// back on.
pub async fn locate(api: &Api) -> Result<(Url, SessionStartLimit)> {
    let found: BotGateway = api.get("gateway/bot").await?;
    let url = trusted(&found.url, api.custom_url.as_ref()).ok_or_else(|| {
        ChannelError::misconfigured(
            "the gateway that the service names is on another host, which is not given the token",
        )
    })?;
    Ok((url, found.session_start_limit))
}

/// The address to connect to, if `named` is on the operator's `url` or, without one, Discord's.
fn trusted(named: &str, custom: Option<&Endpoint>) -> Option<Url> {
    let mut url = Url::parse(named).ok()?;
    let origin = url.origin().ascii_serialization();
    let allowed = match custom {
        Some(custom) => origin == custom.to_string().replacen("http", "ws", 1),
        None => origin.starts_with("wss://") && origin.ends_with(".discord.gg"),
    };
    url.set_query(Some("v=10&encoding=json"));
    allowed.then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_goes_only_to_the_configured_service() {
        let proxy = "https://proxy.test".parse().unwrap();
        for (named, custom, allowed) in [
            ("wss://gateway.discord.gg", None, true),
            ("wss://gateway-us-east1-b.discord.gg", None, true),
            ("ws://gateway.discord.gg", None, false),
            ("wss://discord.gg.other.test", None, false),
            ("wss://proxy.test/gateway", Some(&proxy), true),
            ("ws://proxy.test", Some(&proxy), false),
            ("wss://gateway.discord.gg", Some(&proxy), false),
        ] {
            assert_eq!(trusted(named, custom).is_some(), allowed, "{named}");
        }
    }
}
