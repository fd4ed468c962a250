//! IPNS names: the relay's own, and looking up any.

use std::{fmt, time::Duration};

use beacon_relay_channel::{ChannelError, Result};
use beacon_relay_protocol::{Digest, SecretKey};
use cid::{Cid, multibase::Base, multihash::Multihash};
use secrecy::ExposeSecret;
use serde::{Deserialize, Deserializer, de};

use crate::{
    block::BlockId,
    kubo::{self, Call, Kubo},
};

const LIBP2P_KEY: u64 = 0x72;
const IDENTITY_HASH: u64 = 0x00;
/// What precedes an Ed25519 public key in libp2p's protobuf.
const ED25519_HEADER: [u8; 4] = [0x08, 0x01, 0x12, 0x20];

/// A walk of the public DHT can take a minute.
const DHT_TIME: Duration = Duration::from_secs(120);

/// Spelled in base36, as `k51...`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    fn from_cid(cid: Cid) -> Option<Self> {
        let text = cid.to_string_of_base(Base::Base36Lower).ok();
        text.filter(|_| cid.codec() == LIBP2P_KEY).map(Self)
    }

    /// The root under this name, or `None` once a search has run to its end and found no record.
    pub async fn look_up(&self, kubo: &Kubo) -> Result<Option<BlockId>> {
        // `name/resolve` gives one message for a timeout and for an absent record. This call
        // tells them apart, and the time limit is ours so that it cannot be mistaken for either.
        let search = kubo.call("routing/get").arg(format!("/ipns/{self}")).within(DHT_TIME);
        if search.unless(&["routing: not found", kubo::OFFLINE]).await?.is_some() {
            return self.resolve(kubo).await.map(Some);
        }
        // What is left is the node's own store, which answers at once.
        let stored = self.resolution(kubo).with("offline", true);
        stored.unless(&["could not resolve"]).await?.as_deref().map(root_in).transpose()
    }

    /// The root in the newest record that the node finds in the time allowed.
    pub async fn resolve(&self, kubo: &Kubo) -> Result<BlockId> {
        root_in(&self.resolution(kubo).with("dht-timeout", "20s").bytes().await?)
    }

    /// Not recursive, or a record could send the node to any DNS name.
    fn resolution<'a>(&self, kubo: &'a Kubo) -> Call<'a> {
        kubo.call("name/resolve").arg(self).with("recursive", false).with("nocache", true)
    }
}

fn root_in(resolution: &[u8]) -> Result<BlockId> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Resolved {
        path: String,
    }
    let Resolved { path } = kubo::parse(resolution)?;
    let root = path.strip_prefix("/ipfs/").and_then(|it| BlockId::parse(it).ok());
    root.ok_or_else(|| ChannelError::refused("the name does not point to a relay's index"))
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let bare = text.trim_start_matches("/ipns/").trim_start_matches("ipns://");
        Cid::try_from(bare).ok().and_then(Self::from_cid).ok_or_else(|| {
            de::Error::custom("must be an IPNS name (k51...), as `check` prints on the other relay")
        })
    }
}

/// The key of the relay's own name.
pub struct NameKey {
    secret: SecretKey,
    pub name: Name,
}

impl NameKey {
    /// Ed25519 signatures are deterministic and this one is never shown, so its hash is a stable
    /// secret from which the node that holds it learns nothing of the service key.
    pub fn derive(service_key: &SecretKey, channel: &str) -> Self {
        let signature = service_key.sign(format!("beacon-relay ipns key\n{channel}").as_bytes());
        let secret = SecretKey::from_seed(&Digest::of(signature).0);
        let public = [&ED25519_HEADER[..], &secret.public_key().to_bytes()].concat();
        let hash = Multihash::wrap(IDENTITY_HASH, &public).expect("36 bytes fit");
        let name = Name::from_cid(Cid::new_v1(LIBP2P_KEY, hash)).expect("it is a key's CID");
        Self { secret, name }
    }

    /// Points the name at `root`. The node keeps the key, to renew the record by itself.
    pub async fn publish(&self, kubo: &Kubo, root: BlockId) -> Result<()> {
        let label = format!("beacon-relay-{}", self.name);
        let publish = || {
            let call = kubo.call("name/publish").arg(format!("/ipfs/{root}")).with("key", &label);
            let call = call.with("resolve", false).with("allow-offline", true);
            call.with("ttl", "30s").with("lifetime", "8760h").within(DHT_TIME)
        };
        let answer = match publish().unless(&["no key by the given name"]).await? {
            Some(answer) => answer,
            None => {
                let import = kubo.call("key/import").arg(&label);
                let import = import.with("format", "pem-pkcs8-cleartext");
                import.file(self.secret.to_pem().expose_secret().as_bytes()).bytes().await?;
                publish().bytes().await?
            }
        };
        if kubo::parse::<serde_json::Value>(&answer)?["Name"] != self.name.0 {
            let fix = format!("Kubo holds another key as {label}; remove it with `ipfs key rm`");
            return Err(ChannelError::misconfigured(fix));
        }
        Ok(())
    }
}
