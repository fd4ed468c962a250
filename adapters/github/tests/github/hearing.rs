//! Nothing that people and other relays post is missed.

use beacon_relay_channel::{Clock, Fault, Listen, Progress};
use beacon_relay_github_standin::{On, Switch};
use beacon_relay_testkit::conformance::catch_up;
use serde_json::json;

use crate::rig::{BOTH, Rig, documents_in, holding};

#[tokio::test]
async fn after_downtime_the_echoes_behind_150_comments_and_a_deleted_account_are_heard() {
    for forum in BOTH {
        for seconds_apart in [0, 5] {
            let rig = Rig::new(forum).await;
            let (beacon, thread) = rig.published().await;
            let mut request = rig.watching(&thread).await;
            for _ in 0..146 {
                rig.pass(seconds_apart);
                rig.github.comment(&thread, "person", "chatter");
            }
            let (echoes, posted_at) =
                ([2, 3, 4].map(|it| rig.echo(&beacon, it, &thread)), rig.clock.now());
            rig.github.comment(&thread, "two", &echoes[0].document);
            rig.github.comment(&thread, "leaver", "chatter");
            rig.github.comment(&thread, "three", &echoes[1].document);
            rig.github.comment(&thread, "four", &echoes[2].document);
            rig.github.delete_account("leaver");
            rig.pass(7_200);

            let items = rig.news(&mut request).await;
            assert!(rig.github.exchanges().iter().any(|it| it.response.contains(r#""user":null"#)));
            for comment in &rig.github.posts()[1..] {
                assert!(items.iter().any(|item| item.locator.address == comment.address));
            }
            for echo in &echoes {
                let item = holding(&items, echo)[0];
                assert_eq!((&item.parent, item.stamped_at), (&echo.parent, Some(posted_at)));
            }
        }
    }
}

#[tokio::test]
async fn an_edited_comment_is_heard_with_the_time_of_the_edit() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (beacon, thread) = rig.published().await;
        let comments: Vec<_> =
            (0..150).map(|_| rig.github.comment(&thread, "person", "hm")).collect();
        let mut request = rig.watching(&thread).await;
        for (agent, comment) in [(2, &comments[0]), (3, &comments[149])] {
            let echo = rig.echo(&beacon, agent, &thread);
            rig.pass(100);
            let pasted = format!("I agree:\r\n```\r\n{}\r\n```\r\nThanks.", echo.document);
            rig.github.edit(comment, &pasted);
            let (edited_at, items) = (rig.clock.now(), rig.news(&mut request).await);
            assert_eq!(holding(&items, &echo)[0].stamped_at, Some(edited_at));
        }
    }
}

#[tokio::test]
async fn a_beacon_edited_into_an_old_thread_is_discovered() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (thread, outgoing) = (rig.thread("origin", "soon"), rig.outgoing("edited in"));
        let mut request = Listen { owed: vec![], ..rig.watching(&thread).await };
        rig.github.edit(&thread, &outgoing.document);
        assert_eq!(holding(&rig.news(&mut request).await, &outgoing).len(), 1);
    }
}

#[tokio::test]
async fn a_comment_behind_an_unchanged_full_page_is_heard() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (beacon, thread) = rig.published().await;
        (0..100).for_each(|_| _ = rig.github.comment(&thread, "person", "chatter"));
        let mut request = Listen { owed: vec![thread.address.clone()], ..Listen::default() };
        rig.news(&mut request).await;
        rig.news(&mut request).await;
        let echo = rig.echo(&beacon, 2, &thread);
        rig.github.comment(&thread, "two", &echo.document);
        assert!(!holding(&rig.news(&mut request).await, &echo).is_empty());
    }
}

#[tokio::test]
async fn a_post_that_is_listed_late_is_heard() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (late, mut request) = (rig.outgoing("late"), Listen::default());
        let post = rig.thread("origin", &late.document);
        rig.github.list_only_from(&post, rig.clock.after("45s".parse().unwrap()));
        rig.pass(40);
        rig.thread("origin", "newer");
        assert_eq!(documents_in(&rig.news(&mut request).await), 0);
        rig.pass(30);
        assert_eq!(holding(&rig.news(&mut request).await, &late).len(), 1);
    }
}

#[tokio::test]
async fn a_quiet_poll_is_answered_304_and_leaves_the_cursor_alone() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (_, thread) = rig.published().await;
        rig.github.comment(&thread, "person", "chatter");
        let mut request = rig.watching(&thread).await;
        let (cursor, before) = (request.cursor.clone(), rig.github.request_count());
        assert!(rig.news(&mut request).await.is_empty());
        let statuses = rig.statuses_since(before);
        assert!(statuses.len() >= 2 && statuses.iter().all(|it| *it == 304), "{statuses:?}");
        assert_eq!(request.cursor, cursor);
    }
}

#[tokio::test]
async fn the_whole_history_comes_out_through_failures_and_restarts() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        for _ in 0..130 {
            rig.github.comment(&rig.thread("origin", "thread"), "person", "reply");
            rig.pass(1_000);
        }
        let (mut request, mut heard) = (Listen::default(), vec![]);
        for call in 0.. {
            rig.github.fail(On::Reads, usize::from(call % 3 == 1), Switch::Unavailable(502));
            match rig.channel("ally").listen(&request).await {
                Err(error) => assert_eq!(error.fault, Fault::Retry),
                Ok(page) => {
                    heard.extend(page.items.into_iter().map(|item| item.locator.address));
                    request.cursor = page.cursor;
                    if page.progress == Progress::CaughtUp {
                        break;
                    }
                }
            }
        }
        assert!(rig.github.posts().iter().all(|post| heard.contains(&post.address)));
    }
}

#[tokio::test]
async fn a_new_channel_skips_what_is_older_than_since() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        rig.thread("origin", "old");
        rig.pass(1_000);
        let mut request =
            Listen { since: Some(rig.clock.after("-0.5s".parse().unwrap())), ..Listen::default() };
        rig.thread("origin", "new");
        let items = rig.news(&mut request).await;
        assert_eq!(items.iter().map(|it| &it.bytes).collect::<Vec<_>>(), ["new"]);
    }
}

#[tokio::test]
async fn without_a_token_it_reads_for_hours_within_the_anonymous_quota() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let (beacon, thread) = rig.published().await;
        let channel = rig.channel_with(None, json!({}));
        assert!(!channel.describe().publishes);
        channel.check().await.unwrap();
        let mut request = Listen { owed: vec![thread.address.clone()], ..Listen::default() };
        for agent in 2..50 {
            let (echo, posted_at) = (rig.echo(&beacon, agent, &thread), rig.clock.now());
            rig.github.comment(&thread, "person", &echo.document);
            let items = catch_up(&*channel, &mut request).await.unwrap();
            assert!(holding(&items, &echo)[0].locator.public);
            assert_eq!(rig.clock.now(), posted_at, "the default poll had to wait for the quota");
            rig.clock.advance(channel.describe().poll);
        }
    }
}
