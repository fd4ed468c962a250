//! What people do on the website. None of it counts as a request or against a limit.

use jiff::Timestamp;

use crate::{GitHub, Kind, Post};

impl GitHub {
    pub fn open_issue(&self, repository: &str, author: &str, body: &str) -> Post {
        self.open(repository, author, body, false)
    }

    pub fn open_pull_request(&self, repository: &str, author: &str, body: &str) -> Post {
        self.open(repository, author, body, true)
    }

    pub fn create_gist(&self, author: &str, public: bool, content: &str) -> Post {
        let mut world = self.shared.world();
        let gist = world.add(Kind::Gist { public }, author, "");
        gist.files = [("gistfile1.txt".into(), content.into())].into();
        gist.clone()
    }

    /// On an issue or a gist.
    pub fn comment(&self, on: &Post, author: &str, body: &str) -> Post {
        self.shared.world().add(Kind::Comment { on: on.id }, author, body).clone()
    }

    /// Replaces the body, or the last file of a gist.
    pub fn edit(&self, post: &Post, body: &str) {
        self.update(post, |post| *post.files.values_mut().next_back().unwrap() = body.into());
    }

    /// Locks an issue, or turns a gist's comments off.
    pub fn lock(&self, post: &Post) {
        self.update(post, |post| post.locked = true);
    }

    pub fn close(&self, issue: &Post) {
        self.update(issue, |issue| issue.closed = true);
    }

    /// Its comments go with it.
    pub fn delete(&self, post: &Post) {
        for other in self.shared.world().posts.values_mut() {
            other.deleted |= other.id == post.id || other.kind == Kind::Comment { on: post.id };
        }
    }

    /// Its posts stay, with `"user": null`.
    pub fn delete_account(&self, login: &str) {
        let mut world = self.shared.world();
        world.accounts.remove(login);
        world.tokens.retain(|_, (owner, _)| owner != login);
        for post in world.posts.values_mut() {
            post.author.take_if(|author| author == login);
        }
    }

    pub fn rename_repository(&self, name: &str, new_name: &str) {
        let mut world = self.shared.world();
        let id = world.repository_named(name).expect("a repository");
        world.repositories[id].names.push(new_name.into());
    }

    pub fn transfer(&self, issue: &Post, to_repository: &str) {
        let moved = self.open_issue(to_repository, issue.author.as_ref().unwrap(), &issue.text());
        self.delete(issue);
        self.update(issue, |issue| issue.moved_to = Some(moved.id));
    }

    /// Keeps the post out of lists for a while, as a replica that lags would.
    pub fn list_only_from(&self, post: &Post, time: Timestamp) {
        self.shared.world().post_mut(post.id).listed_from = time;
    }

    fn open(&self, repository: &str, author: &str, body: &str, pull_request: bool) -> Post {
        let mut world = self.shared.world();
        let repository = world.repository_named(repository).expect("a repository");
        let kind = world.next_issue(repository, pull_request);
        world.add(kind, author, body).clone()
    }

    fn update(&self, post: &Post, change: impl FnOnce(&mut Post)) {
        let mut world = self.shared.world();
        let now = world.now();
        let post = world.post_mut(post.id);
        post.updated_at = now;
        change(post);
    }
}
