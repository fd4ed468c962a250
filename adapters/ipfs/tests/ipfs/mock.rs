//! A small stand-in for one Kubo node, with the answers and error texts of Kubo 0.40.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Path, Query, Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    response::{IntoResponse, Response},
    routing::post,
};
use beacon_relay_channel::Locator;
use beacon_relay_protocol::Digest;
use beacon_relay_testkit::Server;
use cid::{Cid, multihash::Multihash};
use serde_json::{Value, json};
use tokio::sync::watch;

pub const RAW: u64 = 0x55;
pub const DAG_JSON: u64 = 0x0129;

#[derive(Default)]
pub struct Node {
    pub blocks: HashMap<String, Vec<u8>>,
    pub pins: HashSet<String>,
    pub folders: HashSet<String>,
    /// IPNS names, and the paths that they point to.
    pub names: HashMap<String, String>,
    keys: HashSet<String>,
    pub has_no_peers: bool,
    pub token: Option<String>,
    /// Commands that answer with this status and text instead.
    pub broken: HashMap<&'static str, (u16, String)>,
    /// So many more calls are answered. The next is carried out unanswered, and no other is.
    pub calls_before_kill: Option<isize>,
    /// A lookup of this name lasts until the flag is set.
    pub slow_name: Option<(String, watch::Receiver<bool>)>,
}

pub struct Mock {
    server: Server,
    node: Arc<Mutex<Node>>,
}

impl Mock {
    pub async fn start() -> Self {
        let node = Arc::<Mutex<Node>>::default();
        let router = Router::new().route("/api/v0/{*command}", post(serve));
        let router = router.layer(DefaultBodyLimit::disable()).with_state(node.clone());
        Self { server: Server::start(router).await, node }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn node(&self) -> MutexGuard<'_, Node> {
        self.node.lock().unwrap()
    }
}

pub fn cid_in(locator: &Locator) -> String {
    locator.address.strip_prefix("ipfs://").unwrap().into()
}

async fn serve(
    State(node): State<Arc<Mutex<Node>>>,
    Path(command): Path<String>,
    Query(query): Query<Vec<(String, String)>>,
    request: Request,
) -> Response {
    let bearer = request.headers().get(AUTHORIZATION).map(|it| it.to_str().unwrap().to_owned());
    let mut files = vec![];
    if let Ok(mut form) = Multipart::from_request(request, &()).await {
        while let Some(part) = form.next_field().await.unwrap() {
            files.push(part.bytes().await.unwrap().to_vec());
        }
    }
    let slow_name = node.lock().unwrap().slow_name.clone();
    if let Some((_, mut done)) = slow_name.filter(|it| query.iter().any(|q| q.1.ends_with(&it.0))) {
        done.wait_for(|done| *done).await.unwrap();
    }

    let mut node = node.lock().unwrap();
    if bearer != node.token.as_ref().map(|token| format!("Bearer {token}")) {
        return StatusCode::FORBIDDEN.into_response();
    }
    if let Some((status, text)) = node.broken.get(command.as_str()) {
        return (StatusCode::from_u16(*status).unwrap(), text.clone()).into_response();
    }
    node.calls_before_kill = node.calls_before_kill.map(|calls| calls - 1);
    let calls_left = node.calls_before_kill.unwrap_or(0);
    match (calls_left >= -1).then(|| node.run(&command, &query, files)) {
        Some(Ok(answer)) if calls_left >= 0 => answer,
        Some(Err(message)) if calls_left >= 0 => {
            (StatusCode::INTERNAL_SERVER_ERROR, failure(message).1).into_response()
        }
        _ => StatusCode::BAD_GATEWAY.into_response(),
    }
}

pub fn failure(message: &str) -> (u16, String) {
    (500, json!({ "Message": message, "Code": 0, "Type": "error" }).to_string())
}

impl Node {
    pub fn put(&mut self, codec: u64, bytes: impl Into<Vec<u8>>) -> String {
        let bytes = bytes.into();
        let hash = Multihash::wrap(0x12, &Digest::of(&bytes).0).unwrap();
        let cid = Cid::new_v1(codec, hash).to_string();
        self.blocks.insert(cid.clone(), bytes);
        cid
    }

    pub fn root_of(&self, name: &str) -> Value {
        serde_json::from_slice(&self.blocks[&self.names[name]["/ipfs/".len()..]]).unwrap()
    }

    pub fn collect_garbage(&mut self) {
        self.blocks.retain(|cid, _| self.pins.contains(cid));
    }

    fn run(
        &mut self,
        command: &str,
        query: &[(String, String)],
        files: Vec<Vec<u8>>,
    ) -> Result<Response, &'static str> {
        let option = |name: &str| query.iter().find(|it| it.0 == name).map_or("", |it| &it.1);
        let arg = option("arg");
        let require = |holds: bool, message| holds.then(|| json!({})).ok_or(message);
        let answer = match command {
            "version" => json!({ "Version": "0.40.1" }),
            "swarm/peers" => json!({ "Peers": (!self.has_no_peers).then(|| [json!({})]) }),
            "add" | "block/put" => {
                let codec = if option("cid-codec") == "dag-json" { DAG_JSON } else { RAW };
                let cids: Vec<_> = files.into_iter().map(|file| self.put(codec, file)).collect();
                self.pins.extend(cids.iter().filter(|_| option("pin") == "true").cloned());
                json!({ "Hash": cids[0] })
            }
            "block/get" => {
                let block = self.blocks.get(arg).ok_or("context deadline exceeded")?;
                return Ok(block.clone().into_response());
            }
            "pin/add" => json!(self.pins.insert(arg.into())),
            "pin/ls" => require(self.pins.contains(arg), "path is not pinned")?,
            "pin/rm" => require(self.pins.remove(arg), "not pinned or pinned indirectly")?,
            "files/mkdir" => json!(self.folders.insert(arg.into())),
            "files/mv" => {
                require(self.folders.remove(arg), "file does not exist")?;
                json!(self.folders.insert(query[1].1.clone()))
            }
            "files/ls" => {
                let inside = self.folders.iter().filter_map(|path| path.strip_prefix(arg));
                let entries: Vec<_> = inside.map(|name| json!({ "Name": name[1..] })).collect();
                require(!entries.is_empty(), "file does not exist")?;
                json!({ "Entries": entries })
            }
            "key/import" => require(self.keys.insert(arg.into()), "key already exists")?,
            "name/publish" => {
                require(self.keys.contains(option("key")), "no key by the given name was found")?;
                // The live tests show that Kubo gives the key the name in its label.
                let name = option("key").trim_start_matches("beacon-relay-");
                self.names.insert(name.into(), arg.into());
                json!({ "Name": name, "Value": arg })
            }
            "routing/get" => {
                require(self.names.contains_key(&arg["/ipns/".len()..]), "routing: not found")?
            }
            "name/resolve" => {
                json!({ "Path": self.names.get(arg).ok_or("could not resolve name")? })
            }
            "pubsub/peers" | "pubsub/pub" | "pubsub/sub" => {
                return Err("experimental pubsub feature not enabled");
            }
            _ => return Ok(StatusCode::NOT_FOUND.into_response()),
        };
        Ok(Json(answer).into_response())
    }
}
