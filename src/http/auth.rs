//! Who is asking.

use axum::{
    extract::FromRequestParts,
    http::{header, request::Parts},
};
use beacon_relay_protocol::Digest;
use subtle::ConstantTimeEq;

use super::App;
use crate::{DataDir, Refusal, Role};

/// Hashed, so that comparing takes the same time whatever the length of a guess.
pub struct Tokens(Vec<(Digest, Role)>);

impl Tokens {
    pub fn read(data_dir: &DataDir) -> anyhow::Result<Self> {
        let tokens =
            Role::ALL.into_iter().map(|role| Ok((Digest::of(data_dir.token(role)?), role)));
        tokens.collect::<anyhow::Result<_>>().map(Self)
    }

    fn role_of(&self, token: &str) -> Option<Role> {
        let given = Digest::of(token);
        self.0.iter().find(|(known, _)| known.0.ct_eq(&given.0).into()).map(|(_, role)| *role)
    }
}

/// The caller's role, or `None` without a token. A wrong token is refused even on public routes.
#[derive(Clone, Copy)]
pub struct Bearer(pub Option<Role>);

impl Bearer {
    pub fn require(self, needed: Role) -> Result<(), Refusal> {
        let detail = || format!("this route needs the token in {}", needed.token_file());
        match self.0 {
            Some(role) if role >= needed => Ok(()),
            Some(_) => Err(Refusal::new(403, "forbidden", detail())),
            None => Err(Refusal::new(
                401,
                "unauthorized",
                detail() + ", as `Authorization: Bearer TOKEN`",
            )),
        }
    }
}

impl FromRequestParts<App> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let Some(value) = parts.headers.get(header::AUTHORIZATION) else { return Ok(Self(None)) };
        let credentials = value.to_str().ok().and_then(|text| text.split_once(' '));
        let token = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim());
        let role = token.and_then(|token| app.tokens.role_of(token));
        role.inspect(|_| super::connections::vouch()).map(|role| Self(Some(role))).ok_or_else(
            || Refusal::new(401, "unauthorized", "this is not one of this relay's tokens"),
        )
    }
}
