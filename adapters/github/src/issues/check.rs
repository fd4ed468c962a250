//! Says what stands between a token and a repository's issues.

use beacon_relay_channel::{ChannelError, Result};
use http::StatusCode;
use serde_json::json;

use super::Issues;
use crate::{
    model::{Issue, Repository},
    permission::{self, Need},
};

impl Issues {
    pub(super) async fn check_access(&self) -> Result<Vec<String>> {
        let repository = self.readable_repository().await?;
        let visibility = if repository.private { "private" } else { "public" };
        let mut lines = vec![format!("reads the issues of {} ({visibility})", self.repo)];
        if !repository.full_name.eq_ignore_ascii_case(&self.repo) {
            lines.push(format!("the repository is now named {}", repository.full_name));
        }
        if !self.site.api.has_token() {
            lines.push("no `token`: posts nothing, and GitHub allows 60 requests an hour".into());
            return Ok(lines);
        }
        if !self.site.publishes {
            return Ok(lines);
        }
        if repository.archived {
            return Err(self.problem("is archived; unarchive it under Settings > General"));
        }
        let need = Need {
            scopes: if repository.private { &["repo"] } else { &["public_repo", "repo"] },
            permission: &self.issues_permission(),
            route: &self.site.route,
            blank_post: json!({ "title": "" }),
        };
        let login = permission::check(&self.site.api, need).await?;
        lines.push(format!("posts as {login}"));
        if self.label.is_some() && !repository.permissions.is_some_and(|it| it.push) {
            lines.push(format!("GitHub will drop the `label` until {login} has the Write role"));
        }
        Ok(lines)
    }

    async fn readable_repository(&self) -> Result<Repository> {
        let Some(repository) = self.repository().await?.json_unless_missing::<Repository>()? else {
            let fix = match self.site.api.has_token() {
                true => format!("give the token the `repo` scope or {}", self.issues_permission()),
                false => "set `token`".into(),
            };
            return Err(
                self.problem(&format!("was not found; correct `repo` or, if it is private, {fix}"))
            );
        };
        if !repository.has_issues {
            return Err(
                self.problem("has issues turned off; turn them on under Settings > General")
            );
        }
        let answer = self.site.api.get(&format!("{}?per_page=1", self.site.route)).await?;
        if answer.status == StatusCode::FORBIDDEN {
            let (summary, permission) = (answer.summary(), self.issues_permission());
            return Err(ChannelError::misconfigured(format!(
                "{summary}; give the token {permission}"
            )));
        }
        answer.entries::<Issue>()?;
        Ok(repository)
    }

    fn issues_permission(&self) -> String {
        let access = if self.site.publishes { "Read and write" } else { "Read-only" };
        format!("the permission `Issues: {access}` on {}", self.repo)
    }

    fn problem(&self, problem: &str) -> ChannelError {
        ChannelError::misconfigured(format!("the repository {} {problem}", self.repo))
    }
}
