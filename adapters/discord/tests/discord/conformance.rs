use beacon_relay_channel::{Clock, async_trait};
use beacon_relay_testkit::conformance::{self, Place};
use jiff::Timestamp;

use crate::lab::{Channel, Lab};

struct Pair<'a> {
    lab: &'a Lab,
    publisher: fn(&Lab) -> Channel,
    listener: fn(&Lab) -> Channel,
}

#[async_trait]
impl Place for Pair<'_> {
    async fn publisher(&self) -> Channel {
        // A restart forgets the buckets, and takes longer than they last.
        self.lab.pass(5);
        (self.publisher)(self.lab)
    }

    async fn listener(&self) -> Channel {
        self.lab.pass(5);
        (self.listener)(self.lab)
    }

    fn now(&self) -> Timestamp {
        self.lab.clock.now()
    }
}

pub async fn run(publisher: fn(&Lab) -> Channel, listener: fn(&Lab) -> Channel) -> Lab {
    let lab = Lab::new().await;
    conformance::check(&Pair { lab: &lab, publisher, listener }).await;
    assert!(lab.discord.posts().iter().all(|post| !post.pinged));
    assert_eq!(lab.answers(200), lab.discord.requests());
    lab
}

#[tokio::test]
async fn a_bot_conforms_and_opens_no_gateway_unless_it_may_wait() {
    let lab = run(|lab| lab.bot("one"), |lab| lab.bot("two")).await;
    assert_eq!(lab.discord.gateway().attempts, 0);
}

#[tokio::test]
async fn a_polling_bot_conforms() {
    run(|lab| lab.polling_bot("one"), |lab| lab.polling_bot("two")).await;
}

#[tokio::test]
async fn a_webhook_heard_by_a_bot_conforms() {
    run(Lab::webhook, |lab| lab.bot("two")).await;
}
