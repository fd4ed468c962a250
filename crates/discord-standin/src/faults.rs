//! The switches that make the service misbehave.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use crate::{Discord, Post, gateway::Order};

/// What happens to one request that creates a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PostFault {
    /// Nothing goes wrong; this places a fault on a later post.
    None,
    /// The message is stored, and the connection breaks before the answer is whole.
    LoseReply,
    /// The message is stored, and the answer waits for [`Discord::release`].
    Hang,
    /// 503 with an HTML page. Nothing is stored.
    Unavailable,
    /// 429. Posts there are refused for that many seconds.
    RateLimited { retry_after: f64 },
    /// The server's AutoMod blocks the message.
    AutoMod,
    /// The message is stored without its backslashes.
    StripCharacters,
}

/// What happens to every open gateway connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GatewayFault {
    /// It is cut without a word. The session can be resumed.
    Drop,
    /// Opcode 7.
    AskToReconnect,
    /// Opcode 9. The session is forgotten.
    InvalidateSession,
    Close(u16),
    /// It stays open, but carries no more events and answers no heartbeat.
    Freeze,
}

#[derive(Default)]
pub struct Faults {
    pub next_posts: VecDeque<PostFault>,
    pub hanging: bool,
    pub outage: bool,
    pub gateway_down: bool,
    pub events_lost: bool,
    pub downloads_fail: bool,
    pub webhook_deleted: bool,
    pub links_to: Option<String>,
    pub odd_members: BTreeMap<u64, Value>,
}

impl Discord {
    /// Each of the next posts, by bots or the webhook, meets one of these.
    pub fn fail_next_posts(&self, faults: impl IntoIterator<Item = PostFault>) {
        self.shared.change(|world| world.faults.next_posts.extend(faults));
    }

    /// Lets the answers go that [`PostFault::Hang`] holds.
    pub fn release(&self) {
        self.shared.change(|world| world.faults.hanging = false);
    }

    /// Every REST request and new gateway connection gets 503 with an HTML page.
    pub fn set_outage(&self, on: bool) {
        self.shared.change(|world| world.faults.outage = on);
    }

    /// New gateway connections are turned away. Sessions go on collecting events.
    pub fn set_gateway_down(&self, on: bool) {
        self.shared.change(|world| world.faults.gateway_down = on);
    }

    /// Events are neither sent nor kept for a resume.
    pub fn set_events_lost(&self, on: bool) {
        self.shared.change(|world| world.faults.events_lost = on);
    }

    /// The host of attachments answers 503.
    pub fn set_downloads_fail(&self, on: bool) {
        self.shared.change(|world| world.faults.downloads_fail = on);
    }

    /// Names another stand-in as the gateway and the host of attachments.
    pub fn link_to(&self, other: &Discord) {
        self.shared.change(|world| world.faults.links_to = Some(other.url.clone()));
    }

    /// From now on the post is shown with these members in place of its own.
    pub fn make_odd(&self, post: &Post, members: Value) {
        self.shared.change(|world| world.faults.odd_members.insert(post.id, members));
    }

    pub fn disturb_gateway(&self, fault: GatewayFault) {
        self.shared.change(|world| {
            for session in &mut world.gateway.sessions {
                let Some(line) = session.line.take() else { continue };
                _ = line.send(match fault {
                    GatewayFault::Drop => Order::Cut,
                    GatewayFault::AskToReconnect => Order::Send(json!({ "op": 7, "d": null })),
                    GatewayFault::InvalidateSession => Order::Send(json!({ "op": 9, "d": false })),
                    GatewayFault::Close(code) => Order::Close(code),
                    GatewayFault::Freeze => Order::Freeze,
                });
            }
            if matches!(fault, GatewayFault::InvalidateSession | GatewayFault::Close(4007 | 4009)) {
                world.gateway.sessions.clear();
            }
        });
    }
}
