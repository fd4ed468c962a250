//! The web addresses of posts.
//!
//! They are built from the configuration and not taken from answers, so a post keeps its address
//! when its repository or its author is renamed.

use beacon_relay_channel::Locator;
use url::Url;

/// An issue or a gist, or a comment on one.
pub struct PostId {
    pub thread: String,
    pub comment: Option<u64>,
}

pub struct Addresses {
    before_thread: String,
    before_comment: &'static str,
}

impl Addresses {
    pub fn of_issues(api: &Url, repo: &str) -> Self {
        let before_thread = format!("{}/{repo}/issues/", website(api));
        Self { before_thread, before_comment: "#issuecomment-" }
    }

    pub fn of_gists(api: &Url) -> Self {
        let before_thread = match website(api).as_str() {
            "https://github.com" => "https://gist.github.com/".into(),
            enterprise => format!("{enterprise}/gist/"),
        };
        Self { before_thread, before_comment: "#gistcomment-" }
    }

    pub fn thread(&self, thread: &str) -> String {
        format!("{}{thread}", self.before_thread)
    }

    pub fn locator(&self, thread: &str, comment: Option<u64>, public: bool) -> Locator {
        let anchor = comment.map(|id| format!("{}{id}", self.before_comment)).unwrap_or_default();
        Locator { address: self.thread(thread) + &anchor, public }
    }

    /// `None` for an address that is not this channel's.
    pub fn parse(&self, address: &str) -> Option<PostId> {
        let (start, rest) = address.split_at_checked(self.before_thread.len())?;
        let (thread, comment) = match rest.split_once(self.before_comment) {
            Some((thread, comment)) => (thread, Some(comment.parse().ok()?)),
            None => (rest, None),
        };
        (start.eq_ignore_ascii_case(&self.before_thread) && is_name(thread))
            .then(|| PostId { thread: thread.into(), comment })
    }
}

/// Whether the text can name an account, repository or thread, and so is one segment of a route.
pub fn is_name(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
        && !matches!(text, "" | "." | "..")
}

/// The API is under `/api/v3` on Enterprise Server, and on an `api.` host elsewhere.
fn website(api: &Url) -> String {
    let api = api.as_str().trim_end_matches('/');
    api.strip_suffix("/api/v3").map_or_else(|| api.replacen("://api.", "://", 1), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_those_of_the_website() {
        for (api, issue, gist) in [
            ("https://api.github.com", "https://github.com", "https://gist.github.com"),
            ("https://git.example/api/v3/", "https://git.example", "https://git.example/gist"),
        ] {
            let api = api.parse().unwrap();
            assert_eq!(
                Addresses::of_issues(&api, "a/b").thread("7"),
                format!("{issue}/a/b/issues/7")
            );
            assert_eq!(Addresses::of_gists(&api).thread("f00"), format!("{gist}/f00"));
        }
    }

    #[test]
    fn only_the_channels_own_addresses_are_read() {
        let addresses = Addresses::of_issues(&"https://api.github.com".parse().unwrap(), "a/b");
        let post = addresses.parse("https://github.com/A/b/issues/7#issuecomment-9").unwrap();
        assert_eq!((post.thread.as_str(), post.comment), ("7", Some(9)));
        for path in ["a/c/issues/7", "a/b/issues/", "a/b/issues/..", "a/b/issues/7/lock", "é"] {
            assert!(addresses.parse(&format!("https://github.com/{path}")).is_none(), "{path}");
        }
    }
}
