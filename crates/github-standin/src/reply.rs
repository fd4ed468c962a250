//! A request as the routes see it, and their answers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Grant, Post, world::World};

const DOCUMENTATION: &str = "https://docs.github.com/rest";

/// An `Err` ends a route early, and is sent just as an `Ok` is.
pub type Outcome = Result<Reply, Reply>;

pub struct Call {
    pub is_write: bool,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    pub caller: Option<(String, Grant)>,
}

impl Call {
    pub fn login(&self) -> Option<&str> {
        self.caller.as_ref().map(|(login, _)| login.as_str())
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn query_string(query: &BTreeMap<String, String>) -> String {
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish()
    }

    /// The caller's login, if its token has one of the scopes or the permission.
    pub fn require(&self, scopes: &[&str], permission: &str) -> Result<&str, Reply> {
        match &self.caller {
            None => Err(Reply::error(401, "Requires authentication")),
            Some((_, Grant::Classic(granted))) if !granted.iter().any(|it| scopes.contains(it)) => {
                Err(Reply::not_found())
            }
            Some((_, Grant::FineGrained(granted)))
                if !granted
                    .iter()
                    .any(|it| *it == permission || it.replace("=write", "=read") == permission) =>
            {
                Err(Reply::error(403, "Resource not accessible by personal access token")
                    .with("x-accepted-github-permissions", permission))
            }
            Some((login, _)) => Ok(login),
        }
    }

    /// A member of the body that must be text, not blank and within the limit.
    pub fn text(&self, field: &str, max_chars: usize) -> Result<&str, Reply> {
        let text = self.body[field].as_str().filter(|text| !text.trim().is_empty());
        let text = text.ok_or_else(|| Reply::invalid(field, "can't be blank"))?;
        if text.chars().count() > max_chars {
            return Err(Reply::invalid(
                field,
                &format!("is too long (maximum is {max_chars} characters)"),
            ));
        }
        Ok(text)
    }

    /// Those of the posts that `since` lets through.
    pub fn since<'a>(&self, posts: impl Iterator<Item = &'a Post>) -> Result<Vec<&'a Post>, Reply> {
        let since = self.parameter("since").map_or(Ok(Timestamp::MIN), str::parse);
        let since = since.map_err(|_| Reply::invalid("since", "must be an ISO 8601 time"))?;
        Ok(posts.filter(|post| post.updated_at >= since).collect())
    }

    pub fn page(
        &self,
        world: &World,
        mut posts: Vec<&Post>,
        shape: impl Fn(&Post) -> Value,
    ) -> Reply {
        posts.retain(|post| post.listed_from <= world.now());
        let number = |name| self.parameter(name)?.parse::<usize>().ok().filter(|it| *it > 0);
        let (size, page) = (number("per_page").unwrap_or(30).min(100), number("page").unwrap_or(1));
        let last = posts.len().div_ceil(size);
        let link = |(relation, page): (&str, usize)| {
            let mut query = self.query.clone();
            query.insert("page".into(), page.to_string());
            format!(
                r#"<{}{}?{}>; rel="{relation}""#,
                world.api(),
                self.path,
                Self::query_string(&query)
            )
        };
        let before = (page > 1).then_some([("prev", page - 1), ("first", 1)]);
        let after = (page < last).then_some([("next", page + 1), ("last", last)]);
        let links: Vec<_> = before.into_iter().chain(after).flatten().map(link).collect();
        let entries = posts.into_iter().skip((page - 1) * size).take(size).map(shape);
        let reply = Reply::json(200, entries.collect());
        if links.is_empty() { reply } else { reply.with("link", links.join(", ")) }
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: BTreeMap<&'static str, String>,
    pub body: String,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json; charset=utf-8", body.to_string())
    }

    pub fn html(status: u16) -> Self {
        Self::new(status, "text/html", "<html><h1>No server is available.</h1></html>".into())
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({ "message": message, "documentation_url": DOCUMENTATION }))
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    pub fn invalid(field: &str, problem: &str) -> Self {
        let errors =
            json!([{ "code": "custom", "field": field, "message": format!("{field} {problem}") }]);
        Self::json(
            422,
            json!({ "message": "Validation Failed", "errors": errors, "documentation_url": DOCUMENTATION }),
        )
    }

    pub fn moved(call: &Call, url: &str) -> Self {
        let status = if call.is_write { 307 } else { 301 };
        let location = format!("{url}?{}", Call::query_string(&call.query));
        Self::error(status, "Moved Permanently").with("location", location.trim_end_matches('?'))
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    fn new(status: u16, content_type: &str, body: String) -> Self {
        Self { status, headers: BTreeMap::new(), body }.with("content-type", content_type)
    }
}
