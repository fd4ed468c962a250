//! Objects as JSON, with every member that GitHub's OpenAPI description requires.

use serde_json::{Map, Value, json};

use crate::{Kind, Post, world::World};

const FILE_BYTES: usize = 1024 * 1024;

pub fn api_url(world: &World, post: &Post) -> String {
    match post.kind {
        Kind::Issue { repository, number, .. } => {
            format!("{}/issues/{number}", repository_url(world, repository))
        }
        Kind::Gist { .. } => format!("{}/gists/{}", world.api(), post.gist_id()),
        Kind::Comment { on } => match world.posts[&on].kind {
            Kind::Issue { repository, .. } => {
                format!("{}/issues/comments/{}", repository_url(world, repository), post.id)
            }
            _ => format!("{}/comments/{}", api_url(world, &world.posts[&on]), post.id),
        },
    }
}

pub fn profile(world: &World, login: &str) -> Value {
    merged([
        user(world, Some(login)),
        each("bio blog company email hireable location name", Value::Null),
        each("followers following public_gists public_repos", json!(0)),
        each("created_at updated_at", json!("2020-01-01T00:00:00Z")),
        json!({ "user_view_type": "public" }),
    ])
}

pub fn repository(world: &World, id: usize, login: Option<&str>) -> Value {
    let (hosted, url) = (&world.repositories[id], repository_url(world, id));
    let links = "archive assignees blobs branches clone collaborators comments commits compare \
        contents contributors deployments downloads events forks git git_commits git_refs git_tags \
        hooks html issue_comment issue_events issues keys labels languages merges milestones \
        notifications pulls releases ssh stargazers statuses subscribers subscription svn tags \
        teams trees";
    let counts = "forks forks_count network_count open_issues open_issues_count size \
        stargazers_count subscribers_count watchers watchers_count";
    let role = |login| json!({ "admin": hosted.owner() == login, "push": hosted.lets_push(login), "pull": true });
    merged([
        linked(&url, links),
        each(counts, json!(0)),
        each("description homepage language license mirror_url", Value::Null),
        each("disabled fork has_discussions has_pages has_projects has_wiki", json!(false)),
        each("created_at pushed_at updated_at", json!("2020-01-01T00:00:00Z")),
        json!({
            "id": id, "node_id": format!("R_{id}"), "default_branch": "main",
            "full_name": hosted.name(), "name": hosted.name().split('/').nth(1),
            "owner": user(world, Some(hosted.owner())), "private": hosted.settings.private,
            "has_issues": !hosted.settings.issues_off, "archived": hosted.settings.archived,
        }),
        json!(login.map(|login| json!({ "permissions": role(login) }))),
    ])
}

pub fn issue(world: &World, issue: &Post) -> Value {
    let Kind::Issue { repository, number, pull_request } = issue.kind else { unreachable!() };
    let url = api_url(world, issue);
    merged([
        linked(&url, "comments events labels"),
        written(world, issue),
        each("assignee milestone", Value::Null),
        json!({
            "number": number, "title": issue.title, "labels": issue.labels, "locked": issue.locked,
            "state": if issue.closed { "closed" } else { "open" },
            "closed_at": issue.closed.then_some(issue.updated_at),
            "body": Some(issue.text()).filter(|body| !body.is_empty()),
            "comments": world.comments_on(issue.id).count(),
            "repository_url": repository_url(world, repository),
        }),
        json!(pull_request.then(|| json!({ "pull_request": linked(&url, "diff html patch") }))),
    ])
}

pub fn comment(world: &World, comment: &Post) -> Value {
    let Kind::Comment { on } = comment.kind else { unreachable!() };
    let thread = &world.posts[&on];
    let is_on_issue = matches!(thread.kind, Kind::Issue { .. });
    merged([
        written(world, comment),
        json!({ "body": comment.text(), "author_association": "NONE" }),
        json!(is_on_issue.then(|| json!({ "issue_url": api_url(world, thread) }))),
    ])
}

/// A list leaves the files' content out.
pub fn gist(world: &World, gist: &Post, with_content: bool) -> Value {
    let url = api_url(world, gist);
    let file = |(name, content): (&String, &String)| {
        let shown = &content[..content.floor_char_boundary(FILE_BYTES)];
        let file = merged([
            json!({ "filename": name, "size": content.len(), "raw_url": format!("{url}/raw") }),
            json!(with_content.then(|| json!({ "content": shown, "truncated": shown != content }))),
        ]);
        (name.clone(), file)
    };
    merged([
        linked(&url, "comments commits forks git_pull git_push"),
        written(world, gist),
        json!({
            "id": gist.gist_id(), "user": null, "description": gist.title, "truncated": false,
            "public": gist.kind == Kind::Gist { public: true },
            "files": gist.files.iter().map(file).collect::<Map<_, _>>(),
            "comments": world.comments_on(gist.id).count(), "comments_enabled": !gist.locked,
        }),
        json!(gist.author.as_deref().map(|login| json!({ "owner": user(world, Some(login)) }))),
    ])
}

fn written(world: &World, post: &Post) -> Value {
    json!({
        "id": post.id, "node_id": format!("P_{}", post.id), "url": api_url(world, post),
        "html_url": post.address, "user": user(world, post.author.as_deref()),
        "created_at": post.created_at, "updated_at": post.updated_at,
    })
}

fn user(world: &World, login: Option<&str>) -> Value {
    let Some(login) = login else { return Value::Null };
    let id = world.accounts.get(login).copied().unwrap_or_default();
    let links = "avatar events followers following gists html organizations received_events repos \
        starred subscriptions";
    merged([
        linked(&format!("{}/users/{login}", world.api()), links),
        json!({
            "login": login, "id": id, "node_id": format!("U_{id}"), "gravatar_id": "",
            "type": "User", "site_admin": false,
        }),
    ])
}

fn repository_url(world: &World, id: usize) -> String {
    format!("{}/repos/{}", world.api(), world.repositories[id].name())
}

/// `url`, and a `NAME_url` below it for each name.
fn linked(url: &str, names: &str) -> Value {
    let links =
        names.split_whitespace().map(|name| (format!("{name}_url"), format!("{url}/{name}")));
    links.chain([("url".into(), url.into())]).collect()
}

fn each(names: &str, value: Value) -> Value {
    names.split_whitespace().map(|name| (name, value.clone())).collect()
}

/// The members of all parts that are objects; of two with one name, the later.
fn merged<const N: usize>(parts: [Value; N]) -> Value {
    let members = |part| if let Value::Object(members) = part { members } else { Map::new() };
    parts.into_iter().flat_map(members).collect()
}
