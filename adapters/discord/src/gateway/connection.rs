//! One connection to the gateway: greeting, heartbeats and events, until it ends.

use std::{convert::Infallible, sync::atomic::Ordering::Relaxed, time::Duration};

use beacon_relay_channel::{ChannelError, http};
use futures_util::{SinkExt, StreamExt};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::{
    constants::{Opcode, close_codes},
    model::gateway::GatewayIntents,
};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{self, Message, protocol::WebSocketConfig},
};
use url::Url;

use super::{Event, Link, trusted};
use crate::{api::Api, check, rest::ANSWER_BYTES};

const INTENTS: GatewayIntents =
    GatewayIntents::GUILD_MESSAGES.union(GatewayIntents::MESSAGE_CONTENT);
/// For connecting, the greeting and each write. Like those of REST requests, it is real time.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// In milliseconds. Even the shortest stays below Discord's 120 sends a minute.
const HEARTBEAT_RANGE: (i64, i64) = (1_000, 300_000);

/// What it takes to resume.
pub struct Session {
    pub url: Url,
    id: String,
    sequence: u64,
}

pub enum End {
    /// The session may be resumed.
    Lost(String),
    SessionOver(String),
    /// Connecting again would be refused again.
    Refused(ChannelError),
}

impl From<tungstenite::Error> for End {
    fn from(error: tungstenite::Error) -> Self {
        Self::Lost(http::with_causes(&error))
    }
}

impl From<tokio::time::error::Elapsed> for End {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Lost("it did not answer in time".into())
    }
}

#[derive(Deserialize)]
struct Payload {
    op: Opcode,
    #[serde(default)]
    d: Value,
    s: Option<u64>,
    t: Option<String>,
}

/// Resumes `session`, or starts one there. The socket is dropped without a closing frame, since
/// the usual one would end the session.
pub async fn run(api: &Api, link: &Link, url: Url, session: &mut Option<Session>) -> End {
    let connected = async {
        let config = WebSocketConfig::default()
            .max_message_size(Some(ANSWER_BYTES))
            .max_frame_size(Some(ANSWER_BYTES));
        let connecting = connect_async_with_config(url.as_str(), Some(config), true);
        let (socket, _) = timeout(TIME_LIMIT, connecting).await??;
        Connection { api, link, url, socket, session }.talk().await
    };
    let Err(end) = connected.await;
    end
}

struct Connection<'a> {
    api: &'a Api,
    link: &'a Link,
    url: Url,
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    session: &'a mut Option<Session>,
}

impl Connection<'_> {
    async fn talk(&mut self) -> Result<Infallible, End> {
        let clock = self.api.rest.clock.clone();
        let hello = timeout(TIME_LIMIT, self.receive()).await??;
        let millis = hello.d["heartbeat_interval"].as_i64().filter(|_| hello.op == Opcode::Hello);
        let millis = millis.ok_or_else(|| End::Lost("it sent no greeting".into()))?;
        let interval =
            SignedDuration::from_millis(millis.clamp(HEARTBEAT_RANGE.0, HEARTBEAT_RANGE.1));
        let mut next_beat = clock.after(interval.mul_f64(fastrand::f64()));
        let mut acknowledged = true;
        self.introduce().await?;
        loop {
            tokio::select! {
                biased;
                payload = self.receive() => match payload? {
                    Payload { op: Opcode::HeartbeatAck, .. } => acknowledged = true,
                    other => self.obey(other).await?,
                },
                () = clock.sleep_until(next_beat) => {
                    if !acknowledged {
                        return Err(End::Lost("a heartbeat went unanswered".into()));
                    }
                    (acknowledged, next_beat) = (false, clock.after(interval));
                    self.beat().await?;
                }
            }
        }
    }

    async fn introduce(&mut self) -> Result<(), End> {
        let token = self.api.token.expose();
        let (op, data) = match &self.session {
            Some(Session { id, sequence, .. }) => {
                (Opcode::Resume, json!({ "token": token, "session_id": id, "seq": sequence }))
            }
            None => {
                let (os, name) = (std::env::consts::OS, "beacon-relay");
                let properties = json!({ "os": os, "browser": name, "device": name });
                let intents = INTENTS.bits();
                let data = json!({ "token": token, "intents": intents, "properties": properties });
                (Opcode::Identify, data)
            }
        };
        self.send(op, data).await
    }

    async fn obey(&mut self, payload: Payload) -> Result<(), End> {
        match payload.op {
            Opcode::Dispatch => self.dispatch(&payload),
            Opcode::Heartbeat => self.beat().await?,
            Opcode::InvalidSession if payload.d != true => {
                return Err(End::SessionOver("it ended the session".into()));
            }
            Opcode::Reconnect | Opcode::InvalidSession => {
                return Err(End::Lost("it asked for a new connection".into()));
            }
            _ => {}
        }
        Ok(())
    }

    fn dispatch(&mut self, Payload { d: data, s: sequence, t: name, .. }: &Payload) {
        let event = match name.as_deref().unwrap_or_default() {
            "READY" => {
                let named = data["resume_gateway_url"].as_str().unwrap_or_default();
                let url = trusted(named, self.api.custom_url.as_ref()).unwrap_or(self.url.clone());
                let id = data["session_id"].as_str().unwrap_or_default().to_owned();
                *self.session = Some(Session { url, id, sequence: 0 });
                self.link.connected.store(true, Relaxed);
                Some(Event::NewSession)
            }
            "RESUMED" => {
                self.link.connected.store(true, Relaxed);
                None
            }
            other => Event::read(other, data),
        };
        if let Some(event) = event {
            self.link.tell(event);
        }
        if let (Some(session), Some(sequence)) = (self.session.as_mut(), sequence) {
            session.sequence = *sequence;
        }
    }

    async fn beat(&mut self) -> Result<(), End> {
        let sequence = self.session.as_ref().map(|session| session.sequence);
        self.send(Opcode::Heartbeat, json!(sequence)).await
    }

    async fn send(&mut self, op: Opcode, data: Value) -> Result<(), End> {
        let text = json!({ "op": op, "d": data }).to_string();
        Ok(timeout(TIME_LIMIT, self.socket.send(Message::text(text))).await??)
    }

    /// Skips what cannot be read.
    async fn receive(&mut self) -> Result<Payload, End> {
        loop {
            match self.socket.next().await.transpose()? {
                Some(Message::Text(text)) => {
                    if let Ok(payload) = serde_json::from_str(&text) {
                        return Ok(payload);
                    }
                }
                Some(Message::Close(Some(frame))) => return Err(self.closed(frame.code.into())),
                Some(Message::Close(None)) | None => return Err(End::Lost("it hung up".into())),
                Some(_) => {}
            }
        }
    }

    fn closed(&self, code: u16) -> End {
        let cause = format!("the gateway closed with code {code}");
        match code {
            close_codes::AUTHENTICATION_FAILED => End::Refused(self.api.rest.reject()),
            close_codes::DISALLOWED_GATEWAY_INTENTS => {
                End::Refused(ChannelError::misconfigured(check::NO_INTENT))
            }
            close_codes::INVALID_SHARD..=close_codes::INVALID_GATEWAY_INTENTS => End::Refused(
                ChannelError::misconfigured(format!("{cause}; set `gateway = false` to poll")),
            ),
            close_codes::NOT_AUTHENTICATED
            | close_codes::INVALID_SEQUENCE
            | close_codes::SESSION_TIMEOUT => End::SessionOver(cause),
            _ => End::Lost(cause),
        }
    }
}
