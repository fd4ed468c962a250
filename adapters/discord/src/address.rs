//! Where a message lies, and the time that its id holds.

use std::fmt;

use beacon_relay_channel::{ChannelError, Locator, Result};
use jiff::Timestamp;
use serenity::model::id::{ChannelId, MessageId};

/// Written `discord:CHANNEL/MESSAGE`. The channel is a thread's id for a message in a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub channel: ChannelId,
    pub message: MessageId,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = || {
            let (channel, message) = text.strip_prefix("discord:")?.split_once('/')?;
            Some(Self { channel: channel.parse().ok()?, message: message.parse().ok()? })
        };
        parsed().ok_or_else(|| ChannelError::refused("that is no address of a Discord message"))
    }

    /// The message that a thread hangs from, whose id it shares.
    pub fn starter(channel: ChannelId, thread: ChannelId) -> Self {
        Self { channel, message: thread.get().into() }
    }

    /// Only a server's members can read it.
    pub fn locator(self) -> Locator {
        Locator::private(self.to_string())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "discord:{}/{}", self.channel, self.message)
    }
}

const EPOCH_MILLIS: i64 = 1_420_070_400_000;
const TIME_SHIFT: u32 = 22;

pub fn time_of(id: u64) -> Timestamp {
    Timestamp::from_millisecond((id >> TIME_SHIFT) as i64 + EPOCH_MILLIS)
        .expect("42 bits of milliseconds end in 2154")
}

/// A number below every id made at `time` or later.
pub fn id_before(time: Timestamp) -> u64 {
    let millis = u64::try_from(time.as_millisecond() - EPOCH_MILLIS).unwrap_or(0);
    millis.saturating_mul(1 << TIME_SHIFT).saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_holds_the_time_that_discords_reference_gives_for_it() {
        let (id, time) = (175_928_847_299_117_063, "2016-04-30T11:18:25.796Z".parse().unwrap());
        assert_eq!(time_of(id), time);
        assert!((id - (1 << TIME_SHIFT)..id).contains(&id_before(time)));
        assert_eq!(id_before(Timestamp::UNIX_EPOCH), 0);
    }
}
