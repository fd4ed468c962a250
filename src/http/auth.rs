//! Who is asking.

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, header, request::Parts},
};
use beacon_relay_client::api::{ACTOR_HEADER, Actor, VIA_HEADER, Via};
use utoipa::{
    IntoParams,
    openapi::{
        Object, Required, Type,
        path::{Parameter, ParameterBuilder, ParameterIn},
    },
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

/// A caller with the operator's token, and who it says that it is.
pub struct Operator(pub Actor);

impl FromRequestParts<App> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        Bearer::from_request_parts(parts, app).await?.require(Role::Operator)?;
        let is_command = parts.headers.get(VIA_HEADER).is_some_and(|via| via == "command");
        let via = if is_command { Via::Command } else { Via::Api };
        let Some(name) = parts.headers.get(ACTOR_HEADER) else {
            return Ok(Self(Actor::unnamed(via)));
        };
        let actor = Actor::named(via, &String::from_utf8_lossy(name.as_bytes()));
        actor
            .map(Self)
            .map_err(|it| Refusal::new(400, "bad_actor", format!("{ACTOR_HEADER}: {it}")))
    }
}

impl IntoParams for Operator {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let name = ParameterBuilder::new()
            .name(ACTOR_HEADER)
            .parameter_in(ParameterIn::Header)
            .required(Required::False)
            .description(Some("The name under which the action is recorded."))
            .schema(Some(
                Object::builder().schema_type(Type::String).pattern(Some(r"^\S[^\t]{0,99}$")),
            ));
        vec![name.build()]
    }
}

pub fn token_in(authorization: &HeaderValue) -> Option<&str> {
    let (scheme, token) = authorization.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
