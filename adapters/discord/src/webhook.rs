//! A webhook: it posts, and can neither listen nor be asked what it posted.

use beacon_relay_channel::{
    Abilities, BroadcastChannel, Limit, Locator, Outgoing, Part, Prepared, Result, Setup,
    async_trait, options::OptionError,
};
use jiff::SignedDuration;
use serde::Deserialize;
use serenity::{builder::ExecuteWebhook, model::id::ChannelId};
use url::Url;

use crate::{
    compose::{Composed, no_mentions},
    rest::{Holder, Rest},
};

/// Discord's headers can only slow this further.
const POSTS: [Limit; 2] =
    [Limit::new(5, SignedDuration::from_secs(2)), Limit::new(30, SignedDuration::from_mins(1))];

pub struct Webhook {
    rest: Rest,
    /// Its path holds the secret.
    url: Url,
}

impl Webhook {
    pub fn new(setup: &Setup, mut url: Url) -> Result<Self, OptionError> {
        let kept: Vec<_> = url.query_pairs().into_owned().filter(|it| it.0 != "wait").collect();
        // Without `wait`, Discord answers before it has saved the message.
        url.query_pairs_mut().clear().extend_pairs(kept).append_pair("wait", "true");
        Ok(Self { rest: Rest::new(setup, Holder::Webhook, url.path().into())?, url })
    }
}

#[async_trait]
impl BroadcastChannel for Webhook {
    fn describe(&self) -> Abilities {
        Abilities::default()
    }

    async fn check(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Described {
            channel_id: ChannelId,
        }
        let mut url = self.url.clone();
        url.set_query(None);
        let webhook: Described = self.rest.read("webhook", self.rest.client.get(url)).await?.value;
        Ok(vec![
            format!("the webhook posts to channel {}", webhook.channel_id),
            "a webhook hears no echoes, and may post twice if an answer is lost".into(),
        ])
    }

    fn preview(&self, outgoing: &Outgoing) -> Result<Vec<Part>> {
        Composed::new(outgoing, self.rest.clock.now()).map(Composed::parts)
    }

    async fn send(&self, outgoing: &Outgoing, _: &Prepared) -> Result<Locator> {
        let composed = Composed::new(outgoing, self.rest.clock.now())?;
        let message =
            ExecuteWebhook::new().content(&composed.content).allowed_mentions(no_mentions());
        let request = composed.fill(self.rest.client.post(self.url.clone()), message);
        composed.stored_as(&self.rest.send(&self.rest.pacer("posts", &POSTS), request).await?.value)
    }
}
