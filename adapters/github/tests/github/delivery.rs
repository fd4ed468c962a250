//! Each document is posted once, whole, and never where a moderator removed its beacon.

use beacon_relay_channel::{Fault, Finding, Listen, Locator};
use beacon_relay_github_standin::{GitHub, On, Switch};
use beacon_relay_testkit::{
    TestClock,
    conformance::{self, publish},
    sample,
};

use crate::rig::{BOTH, Forum, Rig, documents_in, failure};

#[tokio::test]
async fn both_channels_conform() {
    for forum in BOTH {
        conformance::check(&Rig::new(forum).await).await;
    }
}

#[tokio::test]
async fn both_channels_conform_on_enterprise_server() {
    for forum in BOTH {
        let clock = TestClock::skipping();
        conformance::check(&Rig::on(GitHub::start_enterprise(clock.clone()).await, forum, clock))
            .await;
    }
}

#[tokio::test]
async fn a_post_whose_answer_is_lost_is_stored_once_and_found() {
    for forum in BOTH {
        for switch in [Switch::StoreThenLoseReply, Switch::StoreThenFail(502)] {
            let rig = Rig::new(forum).await;
            let (beacon, thread) = rig.published().await;
            for (before, outgoing) in
                (1..).zip([rig.outgoing("another"), rig.echo(&beacon, 2, &thread)])
            {
                rig.github.fail(On::Writes, 1, switch);
                assert_eq!(failure(&rig.channel("origin"), &outgoing).await.fault, Fault::Unknown);
                let [stored] = &rig.github.posts()[before..] else { panic!("not one post") };
                let found = rig.find(&outgoing, None).await;
                assert_eq!(found, Finding::Present(Locator::public(&stored.address)));
            }
        }
    }
}

#[tokio::test]
async fn a_post_is_found_after_the_sender_was_stopped_while_waiting() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (channel, outgoing) = (rig.channel("origin"), rig.outgoing("stopped"));
        rig.github.fail(On::Writes, 1, Switch::StoreThenHang);
        tokio::select! {
            sent = publish(&*channel, &outgoing) => panic!("answered: {sent:?}"),
            () = rig.github.until_hanging() => rig.github.release(),
        }
        assert!(matches!(rig.find(&outgoing, None).await, Finding::Present(_)));
        assert_eq!(rig.github.posts().len(), 1);
    }
}

#[tokio::test]
async fn an_outage_leaves_a_post_in_doubt_only_if_it_was_sent() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (beacon, thread) = rig.published().await;
        let (channel, echo) = (rig.channel("origin"), rig.echo(&beacon, 2, &thread));
        for (on, fault) in [(On::Reads, Fault::Retry), (On::Writes, Fault::Unknown)] {
            rig.github.fail(on, 1, Switch::Unavailable(503));
            assert_eq!(failure(&channel, &echo).await.fault, fault);
            assert_eq!(rig.find(&echo, None).await, Finding::Absent);
        }
        publish(&*channel, &echo).await.unwrap();
    }
}

#[tokio::test]
async fn only_its_own_post_is_found_and_on_any_page() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (beacon, thread) = rig.published().await;
        let (other, echo) = (rig.outgoing("copied"), rig.echo(&beacon, 2, &thread));
        let crowd = || {
            for _ in 0..120 {
                rig.github.comment(&thread, "origin", "chatter");
                rig.thread("origin", "chatter");
            }
        };
        crowd();
        for outgoing in [&other, &echo] {
            publish(&*rig.channel("ally"), outgoing).await.unwrap();
            assert_eq!(rig.find(outgoing, None).await, Finding::Absent);
            let sent = publish(&*rig.channel("origin"), outgoing).await.unwrap();
            crowd();
            assert_eq!(rig.find(outgoing, None).await, Finding::Present(sent));
        }
    }
}

#[tokio::test]
async fn a_deleted_or_locked_post_is_removed_and_gets_no_reply() {
    for forum in BOTH {
        for moderate in [GitHub::delete, GitHub::lock] {
            let rig = Rig::new(forum).await;
            let (beacon, thread) = rig.published().await;
            moderate(&rig.github, &thread);
            let (before, echo) = (rig.github.posts().len(), rig.echo(&beacon, 2, &thread));
            // GitHub itself would let `origin`, who owns the repository, comment despite the lock.
            assert_eq!(failure(&rig.channel("origin"), &echo).await.fault, Fault::Gone);
            assert_eq!(rig.github.posts().len(), before);
            assert_eq!(rig.find(&echo, None).await, Finding::Absent);
            let outgoing = sample::outgoing_beacon(&beacon);
            assert_eq!(rig.find(&outgoing, Some(&thread.address)).await, Finding::Removed);
            rig.channel("origin").check().await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_deleted_or_emptied_comment_is_removed() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (beacon, thread) = rig.published().await;
        let (channel, echo) = (rig.channel("origin"), rig.echo(&beacon, 2, &thread));
        let sent = publish(&*channel, &echo).await.unwrap();
        assert_eq!(rig.find(&echo, Some(&sent.address)).await, Finding::Present(sent.clone()));
        let comment = rig.github.post_at(&sent.address);
        rig.github.edit(&comment, "off topic");
        assert_eq!(rig.find(&echo, Some(&sent.address)).await, Finding::Removed);
        assert_eq!(channel.fetch(&sent.address).await.unwrap().unwrap().1, "off topic");
        rig.github.delete(&comment);
        assert_eq!(rig.find(&echo, Some(&sent.address)).await, Finding::Removed);
        assert_eq!(channel.fetch(&sent.address).await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_reply_to_a_beacon_in_a_comment_goes_to_that_thread() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (beacon, thread) = (rig.beacon("pasted"), rig.thread("person", "Beacons go here."));
        let pasted = rig.github.comment(&thread, "person", &beacon.to_json());
        let mut request = rig.watching(&pasted).await;
        let sent = publish(&*rig.channel("origin"), &rig.echo(&beacon, 2, &pasted)).await.unwrap();
        let heard = rig.news(&mut request).await.into_iter().find(|it| it.locator == sent);
        assert_eq!(heard.unwrap().parent, Some(thread.address));
    }
}

#[tokio::test]
async fn an_authors_text_pings_nobody_and_links_nothing() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (channel, beacon) =
            (rig.channel("origin"), rig.beacon("@everyone <@&1> @someone ```\n#1"));
        let sent = publish(&*channel, &sample::outgoing_beacon(&beacon)).await.unwrap();
        publish(&*channel, &sample::outgoing_summary(&beacon, 3, Some(&sent.address)))
            .await
            .unwrap();
        for post in rig.github.posts() {
            let rendered = post.files.iter().filter(|(name, _)| !name.ends_with(".json"));
            for text in rendered.map(|(_, text)| text).chain([&post.title]) {
                let outside_blocks: String = text.split("```").step_by(2).collect();
                assert!(!text.contains('@') && !outside_blocks.contains('#'), "{text}");
            }
        }
        assert_eq!(documents_in(&rig.news(&mut Listen::default()).await), 2);
    }
}

#[tokio::test]
async fn the_stated_size_always_fits_and_more_is_refused_rather_than_cut() {
    let rig = Rig::new(Forum::Issues).await;
    let channel = rig.channel("origin");
    let room = channel.describe().max_document_bytes - rig.outgoing("@").document.len();
    publish(&*channel, &rig.outgoing(&"@".repeat(room))).await.unwrap();
    let error = failure(&channel, &rig.outgoing(&"@".repeat(12_000))).await;
    assert_eq!(error.fault, Fault::Refused);
    assert!(error.message.contains("65535"), "{error}");
    assert_eq!(rig.github.posts().len(), 1);
}
