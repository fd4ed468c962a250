//! The stylesheet, the script and the icon.

use std::sync::LazyLock;

use axum::{Router, http::header, routing::get};
use beacon_relay_protocol::Digest;

use super::App;

const FILES: [(&str, &str, &str); 3] = [
    ("dashboard.css", "text/css; charset=utf-8", include_str!("assets/dashboard.css")),
    ("dashboard.js", "text/javascript; charset=utf-8", include_str!("assets/dashboard.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Part of each file's address, so that browsers may keep them for good.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| Digest::of(FILES.map(|(.., text)| text).concat()).to_string());
    &VERSION[..12]
}

pub fn routes() -> Router<App> {
    FILES.into_iter().fold(Router::new(), |router, (name, media_type, text)| {
        let headers =
            [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "max-age=31536000")];
        router.route(&format!("/assets/{name}"), get(move || async move { (headers, text) }))
    })
}
