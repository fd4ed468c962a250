//! The routes of a repository.

use crate::{
    Grant, Kind, Post, comments,
    reply::{Call, Outcome, Reply},
    shapes,
    world::World,
};

const TITLE_CHARS: usize = 256;
const BODY_CHARS: usize = 65_536;
const COMMENTS_PER_ISSUE: usize = 2_500;

pub fn route(world: &mut World, call: &Call, repository: usize, path: &[&str]) -> Outcome {
    check_access(world, call, repository, path)?;
    match (call.is_write, path) {
        (false, []) => Ok(Reply::json(200, shapes::repository(world, repository, call.login()))),
        (false, ["issues"]) => list(world, call, repository),
        (true, ["issues"]) => create(world, call, repository),
        (false, ["issues", "comments"]) => {
            let mut comments = call.since(comments_in(world, repository))?;
            // `direction` means nothing here without `sort`.
            if call.parameter("sort").is_some() {
                sort(call, &mut comments);
            }
            comments::list(world, call, comments)
        }
        (false, ["issues", "comments", id]) => {
            comments::get(world, comments_in(world, repository), id)
        }
        (false, ["issues", number]) => {
            Ok(Reply::json(200, shapes::issue(world, numbered(world, call, repository, number)?)))
        }
        (false, ["issues", number, "comments"]) => {
            let issue = numbered(world, call, repository, number)?;
            comments::list(world, call, call.since(world.comments_on(issue.id))?)
        }
        (true, ["issues", number, "comments"]) => comment(world, call, repository, number),
        _ => Err(Reply::not_found()),
    }
}

fn check_access(world: &World, call: &Call, repository: usize, path: &[&str]) -> Result<(), Reply> {
    let hosted = &world.repositories[repository];
    let settings = &hosted.settings;
    let may_see = match &call.caller {
        Some((_, Grant::Classic(scopes))) if !scopes.contains(&"repo") => false,
        caller => caller.as_ref().is_some_and(|(login, _)| hosted.lets_push(login)),
    };
    if settings.private && !may_see {
        return Err(Reply::not_found());
    }
    if call.is_write {
        call.require(&["repo", "public_repo"], "issues=write")?;
    } else if settings.private && !path.is_empty() {
        call.require(&["repo"], "issues=read")?;
    }
    if settings.archived && call.is_write {
        return Err(Reply::error(403, "Repository was archived so is read-only."));
    }
    if settings.issues_off && !path.is_empty() {
        return Err(Reply::error(410, "Issues are disabled for this repo"));
    }
    Ok(())
}

fn list(world: &World, call: &Call, repository: usize) -> Outcome {
    let state = call.parameter("state").unwrap_or("open");
    let wanted = world.standing().filter(|post| {
        post.kind.is_issue_of(repository)
            && (state == "all" || post.closed == (state == "closed"))
            && call.parameter("creator").is_none_or(|it| post.author.as_deref() == Some(it))
    });
    let mut issues = call.since(wanted)?;
    sort(call, &mut issues);
    Ok(call.page(world, issues, |issue| shapes::issue(world, issue)))
}

fn sort(call: &Call, posts: &mut [&Post]) {
    if call.parameter("sort") == Some("updated") {
        posts.sort_by_key(|post| post.updated_at);
    }
    if call.parameter("direction") != Some("asc") {
        posts.reverse();
    }
}

fn create(world: &mut World, call: &Call, repository: usize) -> Outcome {
    let (login, title) = (call.login().unwrap(), call.text("title", TITLE_CHARS)?);
    let body = if call.body["body"].is_null() { "" } else { call.text("body", BODY_CHARS)? };
    let keeps_labels = world.repositories[repository].lets_push(login);
    let issue = world.add(world.next_issue(repository, false), login, body);
    issue.title = title.into();
    if keeps_labels {
        issue.labels = serde_json::from_value(call.body["labels"].clone()).unwrap_or_default();
    }
    let issue = issue.clone();
    Ok(Reply::json(201, shapes::issue(world, &issue)))
}

fn comment(world: &mut World, call: &Call, repository: usize, number: &str) -> Outcome {
    let (login, issue) = (call.login().unwrap(), numbered(world, call, repository, number)?);
    if issue.locked && !world.repositories[repository].lets_push(login) {
        return Err(Reply::error(403, "Unable to create comment because issue is locked."));
    }
    if world.comments_on(issue.id).count() >= COMMENTS_PER_ISSUE {
        return Err(Reply::error(
            403,
            "Commenting is disabled on issues with more than 2500 comments",
        ));
    }
    comments::create(world, call, issue.id, login, BODY_CHARS)
}

fn numbered<'a>(
    world: &'a World,
    call: &Call,
    repository: usize,
    number: &str,
) -> Result<&'a Post, Reply> {
    let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    let mut issues = world.posts.values().filter(|post| post.kind.is_issue_of(repository));
    match index.and_then(|index| issues.nth(index)) {
        None => Err(Reply::not_found()),
        Some(Post { moved_to: Some(id), .. }) => {
            let below = if call.path.ends_with("/comments") { "/comments" } else { "" };
            Err(Reply::moved(call, &(shapes::api_url(world, &world.posts[id]) + below)))
        }
        Some(Post { deleted: true, .. }) => Err(Reply::error(410, "This issue was deleted")),
        Some(issue) => Ok(issue),
    }
}

fn comments_in(world: &World, repository: usize) -> impl Iterator<Item = &Post> {
    world.standing().filter(move |post| {
        matches!(post.kind, Kind::Comment { on } if world.posts[&on].kind.is_issue_of(repository))
    })
}
