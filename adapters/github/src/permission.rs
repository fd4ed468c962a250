//! Finds out whether a token may post, without posting.

use beacon_relay_channel::{ChannelError, Result};
use http::StatusCode;
use serde_json::Value;

use crate::{api::Api, model::User};

/// What posting takes.
pub struct Need<'a> {
    /// A classic token needs one of these; the first is the least.
    pub scopes: &'a [&'a str],
    /// A fine-grained token needs this, as GitHub's settings page words it.
    pub permission: &'a str,
    pub route: &'a str,
    /// A post that lacks a required part, so that GitHub can only turn it down.
    pub blank_post: Value,
}

/// Returns the login that the token posts as.
pub async fn check(api: &Api, need: Need<'_>) -> Result<String> {
    let answer = api.get("/user").await?;
    if answer.says(&["by integration"]) {
        return Err(ChannelError::misconfigured(
            "the token belongs to an app installation or a workflow, which cannot ask who it is \
             and so cannot find its own posts; set `token` to a personal access token",
        ));
    }
    let User { login, .. } = answer.json()?;
    match answer.header("x-oauth-scopes") {
        Some(granted) => check_scopes(granted, need.scopes)?,
        None => check_permission(api, &need).await?,
    }
    Ok(login)
}

fn check_scopes(granted: &str, needed: &[&str]) -> Result<()> {
    if granted.split(',').any(|scope| needed.contains(&scope.trim())) {
        return Ok(());
    }
    Err(ChannelError::misconfigured(format!(
        "the token lacks the `{}` scope; add it under Settings > Developer settings > Personal \
         access tokens",
        needed[0]
    )))
}

/// No route lists a fine-grained token's permissions, but they are checked before a post's content.
async fn check_permission(api: &Api, need: &Need<'_>) -> Result<()> {
    let answer = api.post(need.route, &need.blank_post).await?;
    match answer.status {
        StatusCode::UNPROCESSABLE_ENTITY => Ok(()),
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Err(ChannelError::misconfigured(format!(
            "{}; give the token {} under Settings > Developer settings > Personal access tokens",
            answer.summary(),
            need.permission
        ))),
        _ => Err(answer.error()),
    }
}
