//! Faults that a test turns on.

use crate::{limits, reply::Reply};

/// Which requests a switch applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    Reads,
    Writes,
    All,
}

#[derive(Clone, Copy, Debug)]
pub enum Switch {
    /// No fault: lets requests pass, so that the next switch applies to a later one.
    Pass,
    /// Carries the request out, then cuts the connection.
    StoreThenLoseReply,
    /// Carries the request out, and answers after [`GitHub::release`](crate::GitHub::release).
    StoreThenHang,
    /// Carries the request out, then answers with this status and an HTML page.
    StoreThenFail(u16),
    /// Does nothing, and answers with this status and an HTML page.
    Unavailable(u16),
    /// A secondary limit, with status 403 or 429. For the primary one, see
    /// [`GitHub::leave_quota`](crate::GitHub::leave_quota).
    Throttle { status: u16, retry_after: Option<u32> },
}

pub struct Armed {
    pub on: On,
    pub times: usize,
    pub switch: Switch,
}

impl Switch {
    /// The answer, if the request is not to be carried out.
    pub(crate) fn refusal(self) -> Option<Reply> {
        match self {
            Self::Unavailable(status) => Some(Reply::html(status)),
            Self::Throttle { status, retry_after } => Some(limits::secondary(status, retry_after)),
            _ => None,
        }
    }
}

pub fn take(armed: &mut [Armed], is_write: bool) -> Switch {
    let kind = if is_write { On::Writes } else { On::Reads };
    let next = armed.iter_mut().find(|it| it.times > 0 && [kind, On::All].contains(&it.on));
    next.map_or(Switch::Pass, |armed| {
        armed.times -= 1;
        armed.switch
    })
}
