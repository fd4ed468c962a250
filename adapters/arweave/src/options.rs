//! Builds the channel from its keys in the configuration.

use beacon_relay_channel::{
    Setup, http,
    options::{Endpoint, OptionError, Period},
};
use jiff::SignedDuration;
use serde::Deserialize;

use crate::{
    Id,
    bundler::Bundler,
    channel::Arweave,
    gateway::Gateway,
    index::Index,
    listen::Listener,
    publisher::{Payer, Publisher},
    service::Service,
    wallet::Wallet,
    winston::Winston,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    #[serde(default = "public_gateway")]
    url: Endpoint,
    wallet: Option<String>,
    max_ar_per_day: Option<Winston>,
    bundler_url: Option<Endpoint>,
    payment_url: Option<Endpoint>,
    follow: Option<Vec<Id>>,
    confirm_every: Option<Period>,
}

fn public_gateway() -> Endpoint {
    "https://arweave.net".parse().expect("it is a URL")
}

impl Options {
    /// The first key that does not go with the others, and why.
    fn conflict(&self) -> Option<(&'static str, &'static str)> {
        let (has_wallet, has_bundler) = (self.wallet.is_some(), self.bundler_url.is_some());
        Some(if has_wallet && has_bundler {
            ("bundler_url", "set either this or `wallet`, not both")
        } else if !has_wallet && self.max_ar_per_day.is_some() {
            ("max_ar_per_day", "limits only what a `wallet` spends; set one, or remove this key")
        } else if !has_bundler && self.payment_url.is_some() {
            ("payment_url", "goes with `bundler_url`; set that, or remove this key")
        } else if self.follow.as_ref().is_some_and(Vec::is_empty) {
            ("follow", "name an address, or remove this key to hear everyone")
        } else if self.confirm_every.is_some_and(|period| period.0.is_zero()) {
            ("confirm_every", "must be longer than zero")
        } else {
            return None;
        })
    }
}

pub fn channel(setup: &Setup) -> Result<Arweave, OptionError> {
    let options: Options = setup.options()?;
    if let Some((key, problem)) = options.conflict() {
        return Err(setup.error(key, problem));
    }
    let client = http::client_builder().build();
    let client = client.map_err(|cause| setup.error("url", http::with_causes(&cause)))?;
    let service = |role, endpoint| Service::new(role, endpoint, &client, setup);

    let payer = match (options.wallet, options.bundler_url) {
        (Some(source), _) => Some(Payer::Wallet(wallet(setup, source, options.max_ar_per_day)?)),
        (None, Some(endpoint)) => Some(Payer::Bundler(Box::new(Bundler {
            uploads: service("bundler", endpoint),
            payments: options.payment_url.map(|endpoint| service("payment service", endpoint)),
            key: setup.service_key.clone(),
        }))),
        (None, None) => None,
    };
    let mut owners = options.follow.unwrap_or_default();
    // A relay that did not hear its own posts would pay to mirror them again.
    if !owners.is_empty() {
        owners.extend(payer.as_ref().map(Payer::address).filter(|own| !owners.contains(own)));
    }

    let gateway = Gateway(service("gateway", options.url));
    let (index, clock) = (Index(gateway.0.clone()), setup.clock.clone());
    Ok(Arweave {
        listener: Listener::new(gateway.clone(), index.clone(), owners, clock.clone()),
        publisher: payer.map(|payer| Publisher { payer, gateway: gateway.clone(), index, clock }),
        gateway,
        confirm_every: options.confirm_every.map_or(SignedDuration::from_mins(1), |it| it.0),
    })
}

/// `source` is a path or, from `{ env = }` or `{ file = }`, the key itself. No error repeats it.
fn wallet(setup: &Setup, source: String, limit: Option<Winston>) -> Result<Wallet, OptionError> {
    let limit = limit.ok_or_else(|| {
        setup.error("max_ar_per_day", "is required with `wallet`: the most to spend, such as 0.05")
    })?;
    let daily_budget = u64::try_from(limit.0).ok().filter(|winston| *winston > 0);
    let daily_budget = daily_budget
        .ok_or_else(|| setup.error("max_ar_per_day", "must be above 0 and below 18 million"))?;
    let text = if source.trim_start().starts_with('{') {
        source
    } else {
        std::fs::read_to_string(setup.base_dir.join(source))
            .map_err(|cause| setup.error("wallet", format!("cannot read the file: {cause}")))?
    };
    Wallet::from_jwk(&text, daily_budget).ok_or_else(|| {
        setup.error("wallet", "is not an Arweave key file: an RSA private key in JWK form")
    })
}
