//! Searches a gateway's GraphQL index.

use beacon_relay_channel::{ChannelError, Result, http::excerpt};
use beacon_relay_protocol::Digest;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Id, service::Service, tags};

const TIP: &str = "query Tip { found: blocks(first: 1, sort: HEIGHT_DESC) { edges { node { height timestamp } } } }";

const POSTS: &str = "query Posts($tags: [TagFilter!], $owners: [String!], $block: BlockFilter, \
    $sort: SortOrder, $first: Int, $after: String) { \
    found: transactions(tags: $tags, owners: $owners, block: $block, sort: $sort, first: $first, \
    after: $after) { pageInfo { hasNextPage } \
    edges { cursor node { id data { size } block { height timestamp } } } } }";

/// The most that gateways give.
pub const PAGE_SIZE: usize = 100;

#[derive(Clone)]
pub struct Index(pub Service);

#[derive(Clone, Copy, Deserialize)]
pub struct Block {
    pub height: u64,
    timestamp: i64,
}

impl Block {
    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.timestamp).ok()
    }
}

#[derive(Clone, Copy)]
pub struct Post {
    pub id: Id,
    pub size: Option<u64>,
    /// Absent while the post is pending.
    pub block: Option<Block>,
}

#[derive(Deserialize)]
pub struct Edge {
    pub cursor: String,
    #[serde(default)]
    node: Value,
}

impl Edge {
    /// `None` for an entry without a usable id, which names nothing that could be read.
    pub fn post(&self) -> Option<Post> {
        Some(Post {
            id: Id::deserialize(&self.node["id"]).ok()?,
            size: self.node["data"]["size"].as_str().and_then(|it| it.parse().ok()),
            block: Block::deserialize(&self.node["block"]).ok(),
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub edges: Vec<Edge>,
    page_info: Value,
}

impl Listing {
    pub fn has_more(&self) -> bool {
        self.page_info["hasNextPage"] == true && !self.edges.is_empty()
    }
}

pub enum Order {
    /// Mined posts from one height to another, both included.
    OldestFirst { from: u64, to: u64 },
    /// Pending posts, and then mined ones.
    NewestFirst,
}

impl Index {
    /// The newest block that the index holds, which may be behind the network's.
    pub async fn tip(&self) -> Result<Block> {
        let found: Value = self.query(TIP, json!({})).await?;
        Block::deserialize(&found["edges"][0]["node"])
            .map_err(|_| self.0.unreadable("newest block"))
    }

    /// One page of the channel's posts; with no `owners`, anyone's.
    pub async fn posts(&self, owners: &[Id], order: Order, after: Option<&str>) -> Result<Listing> {
        let mut variables = filter(tags::APP_NAME, tags::APP, owners);
        if let Order::OldestFirst { from, to } = order {
            variables["sort"] = "HEIGHT_ASC".into();
            variables["block"] = json!({ "min": from, "max": to });
        }
        if let Some(after) = after {
            variables["after"] = after.into();
        }
        self.query(POSTS, variables).await
    }

    /// What one address has posted of one document.
    pub async fn copies(&self, owner: Id, key: Digest) -> Result<Vec<Post>> {
        let variables = filter(tags::DOCUMENT_KEY, &key.to_string(), &[owner]);
        let listing: Listing = self.query(POSTS, variables).await?;
        Ok(listing.edges.iter().filter_map(Edge::post).collect())
    }

    async fn query<T: DeserializeOwned>(&self, query: &str, variables: Value) -> Result<T> {
        let request = self.0.post("graphql").json(&json!({"query": query, "variables": variables}));
        let answer: Value = self.0.read_json(request, "GraphQL index").await?;
        // A failed query comes with status 200, and perhaps with part of its result.
        if let Some(error) = answer["errors"].get(0) {
            let cause = excerpt(error["message"].as_str().unwrap_or("no cause given"));
            return Err(self.0.named(ChannelError::retry(format!("GraphQL failed: {cause}"))));
        }
        T::deserialize(&answer["data"]["found"]).map_err(|_| self.0.unreadable("GraphQL answer"))
    }
}

fn filter(tag: &str, value: &str, owners: &[Id]) -> Value {
    let tags = json!([{ "name": tag, "values": [value] }]);
    let mut variables = json!({ "tags": tags, "first": PAGE_SIZE, "sort": "HEIGHT_DESC" });
    if !owners.is_empty() {
        variables["owners"] = json!(owners);
    }
    variables
}
