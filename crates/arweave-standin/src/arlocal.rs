//! Drives the arlocal that `.ci/live/arweave` starts.

use beacon_relay_arweave::Id;
use beacon_relay_channel::http;

use crate::{ONE_AR, Wallet};

/// All tests share one chain, so each uses wallets of its own and follows only those. Any of them
/// may mine at any time.
pub struct Arlocal {
    pub url: String,
}

impl Arlocal {
    pub fn from_env() -> Self {
        let url = std::env::var("BEACON_RELAY_TEST_ARLOCAL_URL");
        Self { url: url.expect("BEACON_RELAY_TEST_ARLOCAL_URL; .ci/live/arweave sets it") }
    }

    /// A wallet that holds 10 AR.
    pub async fn funded_wallet(&self) -> Wallet {
        let wallet = Wallet::generate();
        self.fund(wallet.address, 10 * ONE_AR).await;
        wallet
    }

    pub async fn fund(&self, address: Id, winston: u64) {
        self.get(&format!("mint/{address}/{winston}")).await;
    }

    /// One block, with everything that is pending.
    pub async fn mine(&self) {
        // Two blocks mined at once would get the same height.
        static MINING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _alone = MINING.lock().await;
        self.get("mine").await;
    }

    async fn get(&self, path: &str) {
        let request = http::client_builder().build().unwrap().get(format!("{}/{path}", self.url));
        request.send().await.unwrap().error_for_status().unwrap();
    }
}
