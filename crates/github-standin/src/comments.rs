//! What comments on issues and on gists share.

use crate::{
    Kind, Post,
    reply::{Call, Outcome, Reply},
    shapes,
    world::World,
};

pub fn create(world: &mut World, call: &Call, on: u64, login: &str, max_chars: usize) -> Outcome {
    let comment = world.add(Kind::Comment { on }, login, call.text("body", max_chars)?).clone();
    Ok(Reply::json(201, shapes::comment(world, &comment)))
}

pub fn list(world: &World, call: &Call, comments: Vec<&Post>) -> Outcome {
    Ok(call.page(world, comments, |comment| shapes::comment(world, comment)))
}

pub fn get<'a>(world: &World, mut among: impl Iterator<Item = &'a Post>, id: &str) -> Outcome {
    let comment = among.find(|it| it.id.to_string() == id).ok_or_else(Reply::not_found)?;
    Ok(Reply::json(200, shapes::comment(world, comment)))
}
