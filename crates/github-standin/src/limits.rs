//! GitHub's primary and secondary rate limits, for one account or for anonymous callers.

use jiff::{SignedDuration, Timestamp};

use crate::reply::Reply;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

pub struct Usage {
    signed_in: bool,
    used: usize,
    resets_at: Timestamp,
    /// The last hour's requests, and whether each was a write.
    recent: Vec<(Timestamp, bool)>,
}

impl Usage {
    pub fn new(signed_in: bool) -> Self {
        Self { signed_in, used: 0, resets_at: Timestamp::MIN, recent: vec![] }
    }

    pub fn admit(&mut self, is_write: bool, now: Timestamp) -> Result<(), Reply> {
        self.renew(now);
        if self.used >= self.limit() {
            return Err(Reply::error(403, "API rate limit exceeded."));
        }
        self.recent.drain(..self.recent.partition_point(|(at, _)| *at <= now - HOUR));
        self.recent.push((now, is_write));
        let minute = &self.recent[self.recent.partition_point(|(at, _)| *at <= now - MINUTE)..];
        let writes = |span: &[(Timestamp, bool)]| span.iter().filter(|(_, write)| *write).count();
        let points = minute.len() + 4 * writes(minute);
        if points > 900 || (is_write && (writes(minute) > 80 || writes(&self.recent) > 500)) {
            return Err(secondary(403, Some(60)));
        }
        Ok(())
    }

    /// Counts the request, and adds the headers that report the quota.
    pub fn charge(&mut self, reply: Reply, now: Timestamp) -> Reply {
        self.renew(now);
        let is_free = self.signed_in && reply.status == 304;
        self.used = self.limit().min(self.used + usize::from(!is_free));
        reply
            .with("x-ratelimit-limit", self.limit())
            .with("x-ratelimit-used", self.used)
            .with("x-ratelimit-remaining", self.limit() - self.used)
            .with("x-ratelimit-reset", self.resets_at.as_second())
    }

    pub fn leave(&mut self, remaining: usize, now: Timestamp) {
        self.renew(now);
        self.used = self.limit() - remaining;
    }

    fn limit(&self) -> usize {
        if self.signed_in { 5_000 } else { 60 }
    }

    fn renew(&mut self, now: Timestamp) {
        if now >= self.resets_at {
            (self.used, self.resets_at) = (0, now + HOUR);
        }
    }
}

pub fn secondary(status: u16, retry_after: Option<u32>) -> Reply {
    let reply = Reply::error(status, "You have exceeded a secondary rate limit.");
    retry_after.into_iter().fold(reply, |reply, seconds| reply.with("retry-after", seconds))
}
