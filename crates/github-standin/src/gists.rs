//! The routes of gists.

use std::collections::BTreeMap;

use crate::{
    Kind, Post, comments,
    reply::{Call, Outcome, Reply},
    shapes,
    world::World,
};

const COMMENT_CHARS: usize = 65_535;

pub fn route(world: &mut World, call: &Call, path: &[&str]) -> Outcome {
    let [id, rest @ ..] = path else {
        return if call.is_write { create(world, call) } else { own_list(world, call) };
    };
    // Anyone who knows the id of a secret gist may read it.
    let gist =
        world.standing().find(|it| matches!(it.kind, Kind::Gist { .. }) && it.gist_id() == *id);
    let gist = gist.ok_or_else(Reply::not_found)?;
    match (call.is_write, rest) {
        (false, []) => Ok(Reply::json(200, shapes::gist(world, gist, true))),
        (false, ["comments"]) => comments::list(world, call, world.comments_on(gist.id).collect()),
        (false, ["comments", id]) => comments::get(world, world.comments_on(gist.id), id),
        (true, ["comments"]) if gist.locked => Err(Reply::error(403, "Comments are disabled.")),
        (true, ["comments"]) => {
            comments::create(world, call, gist.id, writer(call)?, COMMENT_CHARS)
        }
        _ => Err(Reply::not_found()),
    }
}

pub fn public_list(world: &World, call: &Call, login: &str) -> Outcome {
    world.accounts.get(login).ok_or_else(Reply::not_found)?;
    list(world, call, |it| {
        it.kind == Kind::Gist { public: true } && it.author.as_deref() == Some(login)
    })
}

/// An anonymous caller is given everybody's public gists.
fn own_list(world: &World, call: &Call) -> Outcome {
    let sees_secret = writer(call).is_ok();
    list(world, call, |post| {
        matches!(post.kind, Kind::Gist { public } if public || sees_secret)
            && call.login().is_none_or(|login| post.author.as_deref() == Some(login))
    })
}

fn list(world: &World, call: &Call, is_wanted: impl Fn(&&Post) -> bool) -> Outcome {
    let newest_first = call.since(world.standing().rev().filter(is_wanted))?;
    Ok(call.page(world, newest_first, |gist| shapes::gist(world, gist, false)))
}

fn create(world: &mut World, call: &Call) -> Outcome {
    let login = writer(call)?;
    let given = call.body["files"].as_object().into_iter().flatten();
    let files: BTreeMap<String, String> = given
        .map(|(name, file)| (name.clone(), file["content"].as_str().unwrap_or("").into()))
        .collect();
    if files.is_empty() || files.values().any(|content| content.trim().is_empty()) {
        return Err(Reply::invalid("files", "can't be blank"));
    }
    let gist = world.add(Kind::Gist { public: call.body["public"] == true }, login, "");
    gist.title = call.body["description"].as_str().unwrap_or_default().into();
    gist.files = files;
    let gist = gist.clone();
    Ok(Reply::json(201, shapes::gist(world, &gist, true)))
}

fn writer(call: &Call) -> Result<&str, Reply> {
    call.require(&["gist"], "gists=write")
}
