//! The routes of Beacon Protocol, Lantern and Raven.

use axum::Router;

use super::App;

pub fn routes(_app: &App) -> Router<App> {
    Router::new()
}
