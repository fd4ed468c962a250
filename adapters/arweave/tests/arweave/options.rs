use beacon_relay_arweave::arweave;
use beacon_relay_arweave_standin::Wallet;
use beacon_relay_channel::{Fault, options::OptionError};
use beacon_relay_testkit::{TestClock, sample};
use serde_json::{Value, json};

use crate::world::{Channel, WALLET, World, beacon};

fn build(options: Value) -> Result<Channel, OptionError> {
    arweave(&sample::setup(1, options, TestClock::manual()))
}

fn budget(amount: Value) -> Option<u64> {
    build(json!({ "wallet": WALLET.1, "max_ar_per_day": amount })).ok()?.describe().daily_budget
}

#[test]
fn the_daily_limit_is_exact_to_the_winston() {
    assert_eq!(budget(json!(2)), Some(2_000_000_000_000));
    // Multiplied as a float, this one comes out a winston short.
    assert_eq!(budget(json!(4.1)), Some(4_100_000_000_000));
    assert_eq!(budget(json!(1e-12)), Some(1));
    assert_eq!(budget(json!("9007199.254740993001")), Some(9_007_199_254_740_993_001));
    let wrong = json!([0, -1, 1e-13, 2e7, 1e300, "", ".", "1e3", "+1", "1,5", "0.5 AR", true]);
    for amount in wrong.as_array().unwrap() {
        assert_eq!(budget(amount.clone()), None, "{amount}");
    }
}

#[test]
fn a_wrong_option_is_named() {
    let url = "http://127.0.0.1";
    for (key, options) in [
        ("max_ar_per_day", json!({ "wallet": WALLET.1 })),
        ("max_ar_per_day", json!({ "bundler_url": url, "max_ar_per_day": 1 })),
        ("bundler_url", json!({ "bundler_url": url, "wallet": WALLET.1, "max_ar_per_day": 1 })),
        ("payment_url", json!({ "payment_url": url })),
        ("wallet", json!({ "wallet": "absent.json", "max_ar_per_day": 1 })),
        ("follow", json!({ "follow": [] })),
        ("follow[0]", json!({ "follow": ["someone"] })),
        ("confirm_every", json!({ "confirm_every": "0s" })),
        ("folow", json!({ "folow": [] })),
    ] {
        assert_eq!(build(options).err().unwrap().key, format!("channels.test.{key}"));
    }
}

#[test]
fn a_broken_wallet_is_refused_and_not_shown() {
    let key: Value = serde_json::from_str(&WALLET.1).unwrap();
    let secret = key["d"].as_str().unwrap();
    let with = |member: &str, value: Value| {
        let mut key = key.clone();
        key[member] = value;
        key.to_string()
    };
    let public = json!({ "kty": "RSA", "n": key["n"], "e": key["e"] }).to_string();
    let cut = WALLET.1[..WALLET.1.len() - 1].into();
    let changed =
        [("p", key["q"].clone()), ("p", "".into()), ("p", "AQ".into()), ("kty", secret.into())];
    let changed = changed.map(|(member, value)| with(member, value));
    for wallet in [public, cut, secret.into()].into_iter().chain(changed) {
        let error = build(json!({ "wallet": wallet, "max_ar_per_day": 1 })).err().unwrap();
        assert_eq!(error.key, "channels.test.wallet");
        assert!(!error.problem.contains(&secret[..12]));
    }
    assert!(build(json!({ "wallet": with("alg", "PS256".into()), "max_ar_per_day": 1 })).is_ok());
}

#[tokio::test]
async fn check_shows_a_wallets_address_and_balance() {
    let (world, wallet) = (World::new().await, Wallet::generate());
    let mut options = wallet.options(world.weave.url());
    options["wallet"] = wallet.path().file_name().unwrap().to_str().into();
    let mut setup = sample::setup(1, options, world.clock.clone());
    setup.base_dir = wallet.path().parent().unwrap().into();
    let channel = arweave(&setup).unwrap();

    let lines = channel.check().await.unwrap();
    assert!(lines.contains(&format!("address: {}", wallet.address)));
    assert!(lines.contains(&"balance: 0 AR, too little to post".into()));
    assert!(lines.iter().any(|line| line.starts_with("to fund it: send AR to")));
    world.weave.set_balance(wallet.address, 10_050_000_000_000);
    assert!(channel.check().await.unwrap().contains(&"balance: 10.05 AR".into()));
}

#[tokio::test]
async fn check_shows_the_address_and_credits_that_a_bundler_knows() {
    // The public key of seed 32 × 01, in base58.
    const ACCOUNT: &str = "AKnL4NNf3DGWZJS6cPknBuEGnVsV4A4m5tgebLHaRSZ9";
    let world = World::new().await;
    let mut options = world.weave.bundler_options();
    options["payment_url"] = world.weave.bundler_url().into();
    let channel = world.channel(1, options);
    channel.send(&beacon("a"), &channel.prepare(&beacon("a")).await.unwrap()).await.unwrap();

    let lines = channel.check().await.unwrap();
    assert!(lines.contains(&format!("address: {}", world.weave.uploads()[0].owner)));
    assert!(lines.contains(&"balance: 0 credits".into()));
    assert!(lines.iter().any(|line| line.starts_with("to fund it") && line.contains(ACCOUNT)));
    world.weave.set_credits(ACCOUNT, 250_000_000_000);
    assert!(channel.check().await.unwrap().contains(&"balance: 0.25 credits".into()));
}

#[tokio::test]
async fn a_channel_that_cannot_pay_only_reads() {
    let world = World::new().await;
    let reader = world.reader();
    assert!(!reader.describe().publishes && reader.describe().listens);
    assert_eq!(reader.prepare(&beacon("a")).await.unwrap_err().fault, Fault::Misconfigured);
}

#[tokio::test]
async fn a_wrong_url_fails_check_without_showing_its_path() {
    let world = World::new().await;
    let channel = world.channel(1, json!({ "url": format!("{}/s3cret", world.weave.url()) }));
    let error = channel.check().await.unwrap_err();
    assert_eq!(error.fault, Fault::Misconfigured);
    assert!(!error.message.contains("s3cret"));
}
