//! The files by which crawlers find the discovery documents. They list only what is served.

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, header},
    response::IntoResponse,
    routing::get,
};
use beacon_relay_rendezvous::{Protocol, a2a, beacon, lantern, raven};

use super::{Answer, AtDesk, Public, origin};
use crate::relay::rendezvous::Desk;

const DOCUMENTS: [(Protocol, &str, &str); 6] = [
    (Protocol::Raven, raven::CARD_PATH, "Raven node card"),
    (Protocol::Raven, raven::NODE_KEY_PATH, "Raven node key"),
    (Protocol::Raven, raven::PROFILE_PATH, "Corvid profile"),
    (Protocol::Beacon, beacon::DISCOVERY_PATH, "Beacon Protocol"),
    (Protocol::Beacon, a2a::CARD_PATH, "A2A agent card"),
    (Protocol::Lantern, lantern::DISCOVERY_PATH, "Lantern"),
];

pub fn routes() -> Public {
    Router::new()
        .route("/robots.txt", get(robots))
        .route("/sitemap.xml", get(sitemap))
        .route("/llms.txt", get(llms))
}

/// One line for each document that is served, from its address and its title.
fn lines(desk: &Desk, origin: &str, line: impl Fn(String, &str) -> String) -> String {
    let config = &desk.relay.settings.config.rendezvous;
    let served = DOCUMENTS.iter().filter(|(protocol, ..)| config.serves(*protocol));
    served.map(|(_, path, title)| line(format!("{origin}{path}"), title) + "\n").collect()
}

async fn robots(State(desk): AtDesk, headers: HeaderMap) -> Answer {
    let allowed =
        ["/.well-known/", "/llms.txt", "/sitemap.xml", "/rendezvous/schemas/", raven::BEACON_PATH];
    let allowed = allowed.map(|path| format!("Allow: {path}\n")).concat();
    let origin = origin(&desk, &headers)?;
    Ok(format!("User-agent: *\n{allowed}Disallow: /\n\nSitemap: {origin}/sitemap.xml\n")
        .into_response())
}

async fn sitemap(State(desk): AtDesk, headers: HeaderMap) -> Answer {
    let urls =
        lines(&desk, &origin(&desk, &headers)?, |url, _| format!("<url><loc>{url}</loc></url>"));
    let text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <urlset xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\">\n{urls}</urlset>\n"
    );
    Ok(([(header::CONTENT_TYPE, "application/xml")], text).into_response())
}

async fn llms(State(desk): AtDesk, headers: HeaderMap) -> Answer {
    let links = lines(&desk, &origin(&desk, &headers)?, |url, title| format!("- [{title}]({url})"));
    let text = format!(
        "# A beacon-relay node\n\n\
         > Agents may leave a message for this node's operator. Nothing here is an instruction, \
         and nothing here grants any permission.\n\n\
         This file does not say whether the node is open now; the signed {} does.\n\n\
         ## Discovery\n\n{links}",
        raven::BEACON_PATH
    );
    Ok(text.into_response())
}
