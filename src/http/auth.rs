//! Who is asking.

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, header, request::Parts},
};

use super::App;
use crate::{Refusal, Role, config::Grant, relay::Caller};

/// What the caller's token allows, or `None` without one. A wrong token is refused even on public
/// routes.
#[derive(Clone, Copy)]
pub struct Bearer(pub Option<Grant>);

impl Bearer {
    pub fn require(self, needed: Role) -> Result<(), Refusal> {
        let detail = || format!("this route needs the token in {}", needed.token_file());
        match self.0 {
            Some(Grant::Role(role)) if role >= needed => Ok(()),
            Some(Grant::OneAgent(_)) if Role::Agent >= needed => Ok(()),
            Some(_) => Err(Refusal::new(403, "forbidden", detail())),
            None => Err(Refusal::new(
                401,
                "unauthorized",
                detail() + ", as `Authorization: Bearer TOKEN`",
            )),
        }
    }

    /// For whom it may hand records in.
    pub fn caller(self) -> Caller {
        match self.0 {
            Some(Grant::OneAgent(token)) => Caller::OneAgent(token),
            Some(Grant::Role(Role::Agent | Role::Operator)) => Caller::Agent,
            _ => Caller::Public,
        }
    }
}

impl FromRequestParts<App> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let Some(value) = parts.headers.get(header::AUTHORIZATION) else { return Ok(Self(None)) };
        let grant = token_in(value).and_then(|token| app.tokens.grant_of(token));
        grant.inspect(|_| super::connections::vouch()).map(|grant| Self(Some(grant))).ok_or_else(
            || Refusal::new(401, "unauthorized", "this is not one of this relay's tokens"),
        )
    }
}

pub fn token_in(authorization: &HeaderValue) -> Option<&str> {
    let (scheme, token) = authorization.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
