//! Rate limits: 50 requests a second for a bot, and a bucket for each route and channel.
//!
//! Discord publishes no sizes for its buckets, only their headers. These are the usual ones.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::{
    rest::{Call, Reply},
    world::World,
};

#[derive(Default)]
pub struct Buckets(HashMap<String, Bucket>);

#[derive(Clone, Copy)]
struct Bucket {
    remaining: u32,
    resets_at: Timestamp,
}

impl Buckets {
    /// Whether there was room, and the bucket afterwards.
    fn take(&mut self, key: String, size: u32, seconds: i64, now: Timestamp) -> (bool, Bucket) {
        let full = Bucket { remaining: size, resets_at: now + SignedDuration::from_secs(seconds) };
        let bucket = self.0.entry(key).or_insert(full);
        if bucket.resets_at <= now {
            *bucket = full;
        }
        let had_room = bucket.remaining > 0;
        bucket.remaining = bucket.remaining.saturating_sub(1);
        (had_room, *bucket)
    }
}

/// The route with only its first id, which names the channel, server or webhook.
fn route_of(call: &Call) -> String {
    let segments = call.segments().into_iter().enumerate();
    let kept = segments.map(|(at, it)| if at > 1 && it.parse::<u64>().is_ok() { "-" } else { it });
    format!("{} {}", call.method, kept.collect::<Vec<_>>().join("/"))
}

fn key_of(call: &Call) -> String {
    format!("{:?} {}", call.authorization, route_of(call))
}

fn too_many(retry_after: f64, global: bool) -> Reply {
    let message = "You are being rate limited.";
    let body =
        json!({ "message": message, "retry_after": retry_after, "global": global, "code": 0 });
    let scope = if global { "global" } else { "user" };
    let headers =
        vec![("retry-after", retry_after.ceil().to_string()), ("x-ratelimit-scope", scope.into())];
    Reply { status: 429, headers, ..Reply::ok(body) }
}

impl World {
    /// Answers with `answer`, unless the call is over a limit.
    pub fn limited(&mut self, call: &Call, answer: impl FnOnce(&mut Self) -> Reply) -> Reply {
        let now = self.clock.now();
        let wait = |bucket: Bucket| bucket.resets_at.duration_since(now).as_secs_f64();
        if let (false, all) = self.buckets.take(format!("{:?}", call.authorization), 50, 1, now) {
            return too_many(wait(all), true);
        }
        let seconds = match (call.method.as_str(), call.segments()[0]) {
            ("POST", "webhooks") => 2,
            ("POST", _) => 5,
            _ => 1,
        };
        let (had_room, bucket) = self.buckets.take(key_of(call), 5, seconds, now);
        let mut reply = if had_room { answer(self) } else { too_many(wait(bucket), false) };
        let bucket = self.buckets.0[&key_of(call)];
        reply.headers.extend([
            ("x-ratelimit-limit", "5".into()),
            ("x-ratelimit-remaining", bucket.remaining.to_string()),
            ("x-ratelimit-reset", bucket.resets_at.as_duration().as_secs_f64().to_string()),
            ("x-ratelimit-reset-after", wait(bucket).to_string()),
            ("x-ratelimit-bucket", format!("{}-{seconds}", call.method)),
        ]);
        reply
    }

    /// Empties the call's bucket for that many seconds.
    pub fn throttle(&mut self, call: &Call, seconds: f64) -> Reply {
        let resets_at = self.clock.after(SignedDuration::from_secs_f64(seconds));
        self.buckets.0.insert(key_of(call), Bucket { remaining: 0, resets_at });
        too_many(seconds, false)
    }
}
