//! Where each channel's reading starts when the relay opens or reloads.

use beacon_relay_protocol::{Digest, time::plus};

use super::Relay;
use crate::store::{Result, readings::Reading};

impl Relay {
    /// Gives each new channel its cursor. One that a mirror newly needs is read from its beginning.
    pub(super) async fn register_channels(&self) -> Result<()> {
        self.write(|ledger| {
            let config = &ledger.settings.config;
            for channel in &ledger.settings.channels {
                let (name, source) =
                    (&channel.name, config.channels.iter().find(|it| it.name == channel.name));
                let mirrors: Vec<_> = config.mirrors_of(name).collect();
                let is_mirrored = !mirrors.is_empty();
                let mirrors = mirrors
                    .iter()
                    .map(|it| format!("{:?} {:?} {}", it.from, it.to, it.copy))
                    .collect::<String>();
                // A cursor means nothing at another place, so a change of address starts afresh.
                let place = source.map(|it| it.place(channel.abilities.place_keys));
                let place = Digest::of(place.unwrap_or_default()).to_string();
                let known = ledger.tx.reading(name)?;
                let mut reading = known.clone().unwrap_or_else(|| Reading::new(name, ledger.now));
                if reading.place != place {
                    reading.rewind();
                    (reading.since, reading.first_configured_at) =
                        (Some(plus(ledger.now, -config.rules.pattern_window)), ledger.now);
                }
                if is_mirrored && (reading.mirrors != mirrors || reading.place != place) {
                    reading.rewind();
                }
                (reading.mirrors, reading.place) = (mirrors, place);
                if known.is_some() {
                    reading.update(ledger.tx)?
                } else {
                    reading.insert(ledger.tx)?
                }
                channel.first_configured_at.get_or_init(|| reading.first_configured_at);
            }
            Ok(())
        })
        .await
    }
}
