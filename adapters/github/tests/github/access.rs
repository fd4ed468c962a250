//! Options, and what `check` says of tokens and repositories.

use beacon_relay_channel::Fault;
use beacon_relay_github_standin::{
    Grant::{self, Classic, FineGrained},
    Repository,
};
use beacon_relay_testkit::{TestClock, sample};
use serde_json::json;

use crate::rig::{
    BOTH,
    Forum::{self, Gists, Issues},
    REPO, Rig, failure,
};

fn private() -> Repository {
    Repository { private: true, ..Repository::default() }
}

async fn rig_with(forum: Forum, repository: Repository, grant: Grant) -> (Rig, String) {
    let rig = Rig::new(forum).await;
    rig.github.repository(REPO, repository);
    let token = rig.github.token_with("origin", grant);
    (rig, token)
}

#[tokio::test]
async fn check_names_what_is_missing_and_a_post_stays_pending_for_it() {
    let (public, all) = (Repository::default, Classic(&["repo"]));
    for (forum, repository, grant, named) in [
        (Issues, public(), Classic(&["gist"]), "lacks the `public_repo` scope"),
        (Issues, public(), Classic(&[]), "lacks the `public_repo` scope"),
        (Issues, private(), Classic(&["public_repo"]), "the `repo` scope"),
        (Issues, public(), FineGrained(&["issues=read"]), "`Issues: Read and write`"),
        (Issues, private(), FineGrained(&[]), "`Issues: Read and write`"),
        (Issues, Repository { issues_off: true, ..public() }, all, "turn them on"),
        (Issues, Repository { archived: true, ..public() }, all, "unarchive it"),
        (Gists, public(), all, "lacks the `gist` scope"),
        (Gists, public(), FineGrained(&["issues=write"]), "`Gists: Read and write`"),
    ] {
        let (rig, token) = rig_with(forum, repository, grant).await;
        let channel = rig.channel_with(Some(&token), json!({}));
        let error = channel.check().await.unwrap_err();
        assert!(error.fault == Fault::Misconfigured && error.message.contains(named), "{error}");
        assert_eq!(failure(&channel, &rig.outgoing("pending")).await.fault, Fault::Misconfigured);
        assert!(rig.github.posts().is_empty());
    }
}

#[tokio::test]
async fn check_passes_with_the_least_permissions_and_posts_nothing() {
    for (forum, repository, grant) in [
        (Issues, Repository::default(), Classic(&["read:org", "public_repo"])),
        (Issues, private(), FineGrained(&["issues=write"])),
        (Gists, Repository::default(), Classic(&["gist"])),
        (Gists, Repository::default(), FineGrained(&["gists=write"])),
    ] {
        let (rig, token) = rig_with(forum, repository, grant).await;
        let lines = rig.channel_with(Some(&token), json!({})).check().await.unwrap().join("\n");
        assert!(lines.contains("as origin"), "{lines}");
        assert!(rig.github.posts().is_empty());
    }
}

#[tokio::test]
async fn check_explains_a_missing_token_and_an_installations() {
    let (rig, token) = rig_with(Issues, private(), Grant::Installation).await;
    for (token, advice) in [(None, "set `token`"), (Some(token.as_str()), "personal access token")]
    {
        let error = rig.channel_with(token, json!({})).check().await.unwrap_err();
        assert!(error.message.contains(advice), "{error}");
    }
}

#[tokio::test]
async fn a_bad_token_is_named_as_the_cause_and_not_shown() {
    for forum in BOTH {
        let rig = Rig::new(forum).await;
        let channel = rig.channel_with(Some("expired-secret"), json!({}));
        for error in
            [channel.check().await.unwrap_err(), failure(&channel, &rig.outgoing("x")).await]
        {
            assert_eq!(error.fault, Fault::Misconfigured);
            assert!(error.message.contains("`token`") && !error.message.contains("expired-secret"));
        }
    }
}

/// Not an async test: a factory needs no runtime, and so can make no request.
#[test]
fn a_wrong_option_is_named() {
    let build =
        |forum: Forum, options| forum.factory()(&sample::setup(0, options, TestClock::manual()));
    assert!(build(Issues, json!({ "repo": "a/b", "token": "t" })).is_ok());
    for (forum, options, key) in [
        (Issues, json!({ "repo": "beacons" }), "repo"),
        (Issues, json!({ "repo": "a/.." }), "repo"),
        (Issues, json!({ "repo": "a/b", "lable": "x" }), "lable"),
        (Issues, json!({ "repo": "a/b", "label": " " }), "label"),
        (Issues, json!({ "repo": "a/b", "token": "Bearer secret" }), "token"),
        (Issues, json!({ "repo": "a/b", "url": "https://me:secret@git.example" }), "url"),
        (Issues, json!({ "repo": "a/b", "url": "https://github.com" }), "url"),
        (Gists, json!({}), "token"),
        (Gists, json!({ "follow": ["@someone"] }), "follow"),
    ] {
        let error = build(forum, options).err().unwrap();
        assert_eq!(error.key, format!("channels.test.{key}"));
        assert!(!error.problem.contains("secret"), "{error}");
    }
}
