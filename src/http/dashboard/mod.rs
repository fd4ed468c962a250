//! The operator's pages.

use axum::Router;

use super::App;

pub fn routes(_app: &App) -> Router<App> {
    Router::new()
}
