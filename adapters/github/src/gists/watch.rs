//! Hears gists. Their comments cannot be listed by time, so each open window takes a request.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

use beacon_relay_channel::{Fault, Format, Item, Listen, Page, Progress, Result};
use beacon_relay_protocol::{json, time::plus};
use http::StatusCode;
use serde::de::IgnoredAny;

use super::{
    Gists, public_gists_of,
    round::{CommentPage, Look, Round, Watched},
};
use crate::{
    address::is_name,
    answer::Answer,
    api::{PER_PAGE, page_of},
    model::{Comment, Gist, heard},
    sweep::{OVERLAP, Sweep},
};

/// Bounds the looks that a failure or a restart makes the relay repeat.
const LOOKS_PER_CALL: usize = 20;
/// With more gists failing than this, the channel reports a fault.
const LOOKS_PUT_OFF: usize = 20;
const GIST_BYTES: usize = 2 * 1024 * 1024;

impl Gists {
    pub(super) async fn news(&self, request: &Listen) -> Result<Page> {
        let owed = request.owed.iter().filter_map(|address| self.site.addresses.parse(address));
        let owed: Vec<_> = owed.map(|post| post.thread).collect();
        let own = self.site.api.has_token().then(|| self.site.route.clone());
        let followed = self.follow.iter().map(|account| public_gists_of(account));
        let lists: Vec<_> = own.into_iter().chain(followed).collect();

        let mut round: Round = request.cursor_as().unwrap_or_default();
        if !self.has_listened.load(Relaxed) {
            round.look_again_at(&owed);
        }
        let page = Page { progress: Progress::More, ..Page::default() };
        let mut watcher = Watcher { gists: self, request, owed: &owed, round, page };
        for _ in 0..LOOKS_PER_CALL {
            let Some(look) = watcher.round.next_look(&owed, &lists) else {
                watcher.round.finish(&owed, &lists);
                watcher.page.progress = Progress::CaughtUp;
                break;
            };
            watcher.take_or_put_off(look, &lists[0]).await?;
            // News is handed over at once, since the next look may have to wait its turn.
            if !watcher.page.items.is_empty() {
                break;
            }
        }
        self.has_listened.store(true, Relaxed);
        Ok(Page { cursor: Some(json::to_string(&watcher.round)), ..watcher.page })
    }
}

struct Watcher<'a> {
    gists: &'a Gists,
    request: &'a Listen,
    owed: &'a [String],
    round: Round,
    page: Page,
}

impl Watcher<'_> {
    /// A gist that fails twice while `list` answers waits for the next round, and holds up no other.
    async fn take_or_put_off(&mut self, look: Look, list: &str) -> Result<()> {
        let Err(error) = self.take(look.clone()).await else { return Ok(()) };
        let (Look::Gist { id } | Look::Comments { id, .. }) = &look else { return Err(error) };
        if matches!(error.fault, Fault::WaitUntil(_)) || self.round.put_off.len() >= LOOKS_PUT_OFF {
            return Err(error);
        }
        self.gists
            .site
            .api
            .get(&page_of(list, None, 1))
            .await?
            .json_unless_missing::<IgnoredAny>()?;
        match self.take(look.clone()).await {
            Err(error) if !matches!(error.fault, Fault::WaitUntil(_)) => {
                self.report(id, false, format!("the gist will be tried again: {error}"));
                self.round.put_off.insert(look);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn report(&mut self, id: &str, public: bool, cause: String) {
        let locator = self.gists.site.addresses.locator(id, None, public);
        self.page.items.push(Item::new(Format::Unreadable, cause, locator));
    }

    async fn take(&mut self, look: Look) -> Result<()> {
        self.gists.site.api.quota.gist_watching.wait().await;
        match look {
            Look::List { route } => self.read_list(route).await,
            Look::Gist { id } => self.read_gist(id).await,
            Look::Comments { id, public, page } => self.read_comments(id, public, page).await,
        }
    }

    async fn read_list(&mut self, route: String) -> Result<()> {
        let (site, is_own) = (&self.gists.site, route == self.gists.site.route);
        let sweep =
            self.round.lists.entry(route.clone()).or_insert(Sweep::from(self.request.since));
        let answer = sweep.ask(&site.api, &route).await?;
        if answer.is_missing() && !is_own {
            tracing::warn!(route, "a followed account was not found; correct it in `follow`");
            return Ok(());
        }
        let listed: Vec<Gist> = sweep.advance(&answer)?;
        let has_pages_left = sweep.has_pages_left();
        // The account's gists of the other visibility are another channel's, or none's.
        let is_ours =
            |gist: &&Gist| is_name(&gist.id) && (!is_own || gist.public == self.gists.public);
        for gist in listed.iter().rev().filter(is_ours) {
            if gist.size() > GIST_BYTES {
                let cause =
                    format!("the gist is larger than the limit of {} KiB", GIST_BYTES / 1024);
                self.report(&gist.id, gist.public, cause);
            } else if self.round.lately_read.get(&gist.id) != Some(&gist.updated_at) {
                self.round.follow_ups.push_back(Look::Gist { id: gist.id.clone() });
            }
        }
        if has_pages_left {
            self.round.follow_ups.push_back(Look::List { route });
        }
        let out_of_reach = plus(answer.date(), OVERLAP * -10);
        self.round.lately_read.retain(|_, updated_at| *updated_at >= out_of_reach);
        Ok(())
    }

    async fn read_gist(&mut self, id: String) -> Result<()> {
        let answer = self.gists.gist(&id).await?;
        if self.note_if_removed(&id, &answer) {
            return Ok(());
        }
        let gist: Gist = answer.json()?;
        let locator = self.gists.site.addresses.locator(&id, None, gist.public);
        if gist.is_locked() {
            self.page.removed.push(locator.address.clone());
        }
        self.page.items.push(heard(gist.text(), locator, gist.updated_at));
        if gist.is_cut_short() {
            let cause = "GitHub gives only the first megabyte of a file, and the first 300 files";
            self.report(&id, gist.public, cause.into());
        }
        // Until its second is over, a further edit would leave the stamp as it is.
        if gist.updated_at < answer.date() {
            self.round.lately_read.insert(id.clone(), gist.updated_at);
        }
        if self.owed.contains(&id) {
            let unread = Watched { public: gist.public, pages: BTreeMap::new() };
            self.round.watched.entry(id.clone()).or_insert(unread);
        }
        if gist.comments > 0 {
            self.round.follow_ups.push_front(Look::Comments { id, public: gist.public, page: 1 });
        }
        Ok(())
    }

    async fn read_comments(&mut self, id: String, public: bool, page: usize) -> Result<()> {
        let site = &self.gists.site;
        let known = self.round.watched.get(&id).and_then(|watched| watched.pages.get(&page));
        let route = page_of(&site.comments_route(&id), None, page);
        let answer =
            site.api.get_if_changed(&route, known.and_then(|it| it.etag.as_deref())).await?;
        let mut full = known.is_some_and(|it| it.full);
        if self.note_if_removed(&id, &answer) {
            return Ok(());
        }
        if !answer.is_unchanged() {
            let comments: Vec<Comment> = answer.entries()?;
            full = answer.has_next_page() || comments.len() == PER_PAGE;
            if let Some(watched) = self.round.watched.get_mut(&id) {
                watched.pages.insert(page, CommentPage { etag: answer.etag(), full });
            }
            self.page.items.extend(comments.into_iter().filter_map(|comment| {
                let locator = site.addresses.locator(&id, Some(comment.id), public);
                comment.into_item(locator, site.addresses.thread(&id))
            }));
        }
        if full {
            self.round.follow_ups.push_front(Look::Comments { id, public, page: page + 1 });
        }
        Ok(())
    }

    /// A gist that its owner deleted or GitHub took down must not stop the round.
    fn note_if_removed(&mut self, id: &str, answer: &Answer) -> bool {
        let removed = answer.is_missing()
            || answer.status == StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS
            || (answer.status == StatusCode::FORBIDDEN && answer.says(&["access blocked"]));
        if removed {
            self.page.removed.push(self.gists.site.addresses.thread(id));
        }
        removed
    }
}
