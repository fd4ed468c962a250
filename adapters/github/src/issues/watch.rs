//! Hears a whole repository in two requests: one for its issues and one for all their comments.

use beacon_relay_channel::{Listen, Page, Progress, Result};
use beacon_relay_protocol::json;
use serde::{Deserialize, Serialize};

use super::Issues;
use crate::{
    model::{Comment, Issue, heard},
    sweep::Sweep,
};

const OLDEST_UPDATE_FIRST: &str = "sort=updated&direction=asc";

#[derive(Deserialize, Serialize)]
struct Cursor {
    /// A place in one repository says nothing of another.
    place: String,
    issues: Sweep,
    comments: Sweep,
}

impl Issues {
    /// Issues come first, so that a beacon is known before an echo that does not name it.
    pub(super) async fn news(&self, request: &Listen) -> Result<Page> {
        let place = self.site.addresses.thread("");
        let resumed = request.cursor_as::<Cursor>().filter(|it| it.place == place);
        let start = || Sweep::from(request.since);
        let mut cursor = resumed.unwrap_or(Cursor { place, issues: start(), comments: start() });

        let mut page = Page::default();
        if !cursor.comments.has_pages_left() {
            self.read_issues(&mut cursor.issues, &mut page).await?;
        }
        if !cursor.issues.has_pages_left() {
            self.read_comments(&mut cursor.comments, &mut page).await?;
        }
        if cursor.issues.has_pages_left() || cursor.comments.has_pages_left() {
            page.progress = Progress::More;
        }
        Ok(Page { cursor: Some(json::to_string(&cursor)), ..page })
    }

    async fn read_issues(&self, sweep: &mut Sweep, page: &mut Page) -> Result<()> {
        let list = format!("{}?state=all&{OLDEST_UPDATE_FIRST}", self.site.route);
        let issues: Vec<Issue> = sweep.advance(&sweep.ask(&self.site.api, &list).await?)?;
        sweep.continue_from(issues.last().map(|it| it.updated_at));
        for issue in issues.into_iter().filter(|it| it.pull_request.is_none()) {
            let public = self.is_public().await?;
            let locator = self.site.addresses.locator(&issue.number.to_string(), None, public);
            if issue.locked {
                page.removed.push(locator.address.clone());
            }
            page.items.extend(issue.body.map(|body| heard(body, locator, issue.updated_at)));
        }
        Ok(())
    }

    async fn read_comments(&self, sweep: &mut Sweep, page: &mut Page) -> Result<()> {
        let list = format!("{}/comments?{OLDEST_UPDATE_FIRST}", self.site.route);
        let comments: Vec<Comment> = sweep.advance(&sweep.ask(&self.site.api, &list).await?)?;
        sweep.continue_from(comments.last().map(|it| it.updated_at));
        for comment in comments {
            let Some((_, issue)) = comment.issue_url.as_ref().and_then(|it| it.rsplit_once('/'))
            else {
                continue;
            };
            let addresses = &self.site.addresses;
            let locator = addresses.locator(issue, Some(comment.id), self.is_public().await?);
            let parent = addresses.thread(issue);
            page.items.extend(comment.into_item(locator, parent));
        }
        Ok(())
    }
}
