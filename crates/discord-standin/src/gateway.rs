//! The gateway: sessions that number their events, and replay them on a resume.

use std::sync::Arc;

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::{GUILD, Shared, permission::VIEW_CHANNEL, world::World};

const HEARTBEAT_MILLIS: u64 = 41_250;
const PAYLOAD_BYTES: usize = 4096;
const SENDS_A_MINUTE: usize = 120;
const BETWEEN_STARTS: SignedDuration = SignedDuration::from_secs(5);
const GUILD_MESSAGES: u64 = 1 << 9;
const MESSAGE_CONTENT: u64 = 1 << 15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GatewayCounts {
    /// Sessions that have a connection now.
    pub connected: usize,
    /// Connections asked for, also those turned away.
    pub attempts: usize,
    pub identifies: usize,
    pub resumes: usize,
    pub heartbeats: usize,
}

#[derive(Default)]
pub struct Gateway {
    pub sessions: Vec<Session>,
    pub totals: GatewayCounts,
    /// Each identify's bot and time.
    starts: Vec<(u64, Timestamp)>,
}

pub struct Session {
    id: String,
    bot: u64,
    intents: u64,
    events: Vec<Value>,
    pub line: Option<Line>,
}

pub type Line = UnboundedSender<Order>;

/// What a connection is to do next.
pub enum Order {
    Send(Value),
    Close(u16),
    Cut,
    Freeze,
}

impl Gateway {
    pub fn counts(&self) -> GatewayCounts {
        let lines = self.sessions.iter().filter_map(|session| session.line.as_ref());
        GatewayCounts { connected: lines.filter(|line| !line.is_closed()).count(), ..self.totals }
    }
}

impl Session {
    fn dispatch(&mut self, name: &str, data: Value) {
        let event = json!({ "op": 0, "t": name, "s": self.events.len() + 1, "d": data });
        self.line.iter().for_each(|line| _ = line.send(Order::Send(event.clone())));
        self.events.push(event);
    }
}

impl World {
    /// `data` is told whether the session may see what messages say.
    pub fn announce(&mut self, name: &str, data: impl Fn(&Self, bool) -> Value) {
        let mut sessions = std::mem::take(&mut self.gateway.sessions);
        for session in sessions.iter_mut().filter(|it| it.intents & GUILD_MESSAGES != 0) {
            let sees = self.bots.iter().any(|bot| bot.id == session.bot && bot.may(VIEW_CHANNEL));
            if sees && !self.faults.events_lost {
                session.dispatch(name, data(self, session.intents & MESSAGE_CONTENT != 0));
            }
        }
        self.gateway.sessions = sessions;
    }

    /// `None` when the answer has gone down the line already.
    fn receive(&mut self, text: &str, line: &Line, may_resume: bool) -> Option<Order> {
        let payload = serde_json::from_str::<Value>(text).ok();
        let Some(payload) = payload.filter(|_| text.len() <= PAYLOAD_BYTES) else {
            return Some(Order::Close(4002));
        };
        let on_line = |it: &Session| it.line.as_ref().is_some_and(|it| it.same_channel(line));
        let has_session = self.gateway.sessions.iter().any(on_line);
        let bot = self.bots.iter().position(|bot| payload["d"]["token"] == bot.token);
        match (payload["op"].as_u64(), bot) {
            (Some(1), _) => {
                self.gateway.totals.heartbeats += 1;
                Some(Order::Send(json!({ "op": 11 })))
            }
            (Some(2 | 6), _) if has_session => Some(Order::Close(4005)),
            (Some(2 | 6), None) => Some(Order::Close(4004)),
            (Some(2), Some(bot)) => self.identify(bot, &payload["d"], line),
            (Some(6), _) if !may_resume => Some(Order::Close(4009)),
            (Some(6), Some(bot)) => self.resume(self.bots[bot].id, &payload["d"], line),
            _ => Some(Order::Close(4001)),
        }
    }

    fn identify(&mut self, bot: usize, data: &Value, line: &Line) -> Option<Order> {
        self.gateway.totals.identifies += 1;
        let (now, bot) = (self.clock.now(), &mut self.bots[bot]);
        let Some(left) = bot.session_starts_left.checked_sub(1) else {
            bot.token += "-reset";
            return Some(Order::Close(4004));
        };
        bot.session_starts_left = left;
        let Some(intents) = data["intents"].as_u64().filter(|_| data["properties"].is_object())
        else {
            return Some(Order::Close(4013));
        };
        if intents & MESSAGE_CONTENT != 0 && !bot.message_content {
            return Some(Order::Close(4014));
        }
        if self.gateway.starts.iter().any(|(id, at)| *id == bot.id && *at + BETWEEN_STARTS > now) {
            return Some(Order::Send(json!({ "op": 9, "d": false })));
        }
        let bot = bot.clone();
        self.gateway.starts.push((bot.id, now));
        let id = format!("session-{}", self.gateway.starts.len());
        let ready = json!({
            "v": 10, "user": self.own_user_json(&bot), "session_id": id,
            "resume_gateway_url": self.gateway_url("/resume"),
            "guilds": [{ "id": GUILD.to_string(), "unavailable": true }],
            "application": { "id": bot.id.to_string(), "flags": 0 },
        });
        let mut session =
            Session { id, bot: bot.id, intents, events: vec![], line: Some(line.clone()) };
        session.dispatch("READY", ready);
        self.gateway.sessions.push(session);
        None
    }

    fn resume(&mut self, bot: u64, data: &Value, line: &Line) -> Option<Order> {
        let mut sessions = self.gateway.sessions.iter_mut();
        let Some(session) = sessions.find(|it| it.bot == bot && data["session_id"] == it.id) else {
            return Some(Order::Send(json!({ "op": 9, "d": false })));
        };
        let missed = data["seq"].as_u64().and_then(|seen| session.events.get(seen as usize..));
        let Some(missed) = missed else { return Some(Order::Close(4007)) };
        missed.iter().for_each(|event| _ = line.send(Order::Send(event.clone())));
        session.line = Some(line.clone());
        session.dispatch("RESUMED", json!({}));
        self.gateway.totals.resumes += 1;
        None
    }
}

/// Runs one connection. Only the resume address resumes.
pub async fn converse(shared: Arc<Shared>, mut socket: WebSocket, may_resume: bool) {
    let (line, mut orders) = unbounded_channel();
    _ = line
        .send(Order::Send(json!({ "op": 10, "d": { "heartbeat_interval": HEARTBEAT_MILLIS } })));
    let (mut frozen, mut sends) = (false, Vec::<Timestamp>::new());
    loop {
        let order = tokio::select! {
            biased;
            order = orders.recv() => order,
            message = socket.recv() => match message {
                Some(Ok(Message::Text(text))) if !frozen => shared.change(|world| {
                    let now = world.clock.now();
                    sends.retain(|at| *at + SignedDuration::from_mins(1) > now);
                    sends.push(now);
                    let flooding = (sends.len() > SENDS_A_MINUTE).then_some(Order::Close(4008));
                    flooding.or_else(|| world.receive(&text, &line, may_resume))
                }),
                Some(Ok(_)) => None,
                _ => Some(Order::Cut),
            },
        };
        match order {
            Some(Order::Send(payload)) => _ = socket.send(Message::text(payload.to_string())).await,
            Some(Order::Close(code)) => {
                _ = socket.send(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await;
                // Hanging up with data unread would reset the connection, and lose the frame.
                while let Some(Ok(_)) = socket.recv().await {}
                break;
            }
            Some(Order::Cut) => break,
            Some(Order::Freeze) => frozen = true,
            None => {}
        }
    }
    shared.change(|_| drop(orders));
}
