//! The stand-in's state.

use std::{collections::HashMap, sync::Arc};

use arweave_rs::crypto::{base64::Base64, hash::sha384};
use beacon_relay_arweave::{Id, ans104::Tag};
use beacon_relay_channel::Clock;
use jiff::Timestamp;

use crate::{Failure, Route};

pub const ANCHOR_LIFE_BLOCKS: u64 = 50;
/// High enough for an anchor and a listener's overlap to have blocks behind them.
const FIRST_HEIGHT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Mined { height: u64 },
    Dropped,
}

#[derive(Clone, Debug)]
pub struct Upload {
    pub id: Id,
    pub owner: Id,
    pub tags: Vec<Tag>,
    pub data: Vec<u8>,
    /// In winston, and taken when it is mined. `None` for an item given to the bundler.
    pub fee: Option<u64>,
    pub state: State,
    pub(crate) received_at: Timestamp,
    pub(crate) is_indexed: bool,
    pub(crate) withheld_with: Option<u16>,
    pub(crate) owes_a_410: bool,
    pub(crate) is_stranded: bool,
}

impl Upload {
    pub fn tag(&self, name: &str) -> Option<&str> {
        str::from_utf8(&self.tags.iter().find(|tag| tag.name == name.as_bytes())?.value).ok()
    }
}

pub struct Weave {
    pub clock: Arc<dyn Clock>,
    /// By height.
    pub block_times: Vec<Timestamp>,
    pub uploads: Vec<Upload>,
    pub balances: HashMap<Id, u64>,
    pub price_per_byte: u64,
    pub free_allowance: usize,
    pub credits: HashMap<String, u64>,
    pub failures: Vec<(Route, Failure)>,
    pub requests: Vec<Route>,
}

impl Weave {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self {
            block_times: vec![clock.now(); FIRST_HEIGHT + 1],
            clock,
            uploads: vec![],
            balances: HashMap::new(),
            price_per_byte: 10_000,
            free_allowance: 10 * 1024 * 1024,
            credits: HashMap::new(),
            failures: vec![],
            requests: vec![],
        }
    }

    pub fn height(&self) -> u64 {
        self.block_times.len() as u64 - 1
    }

    pub fn balance(&self, address: Id) -> u64 {
        self.balances.get(&address).copied().unwrap_or(0)
    }

    pub fn upload(&mut self, id: Id) -> Option<&mut Upload> {
        self.uploads.iter_mut().find(|upload| upload.id == id)
    }

    /// Whether the id is pending or mined.
    pub fn holds(&mut self, id: Id) -> bool {
        self.upload(id).is_some_and(|upload| upload.state != State::Dropped)
    }

    pub fn accept(&mut self, id: Id, owner: Id, tags: Vec<Tag>, data: Vec<u8>, fee: Option<u64>) {
        let upload = Upload {
            id,
            owner,
            tags,
            data,
            fee,
            state: State::Pending,
            received_at: self.clock.now(),
            is_indexed: true,
            withheld_with: None,
            owes_a_410: false,
            is_stranded: false,
        };
        match self.upload(id) {
            Some(dropped) => *dropped = upload,
            None => self.uploads.push(upload),
        }
    }

    pub fn mine(&mut self) {
        self.block_times.push(self.clock.now());
        let height = self.height();
        for upload in
            self.uploads.iter_mut().filter(|it| it.state == State::Pending && !it.is_stranded)
        {
            let (owner, fee) = (upload.owner, upload.fee.unwrap_or(0));
            upload.state = State::Mined { height };
            self.balances.entry(owner).and_modify(|it| *it = it.saturating_sub(fee));
        }
    }
}

pub fn block_hash(height: u64) -> Base64 {
    Base64(sha384(&height.to_be_bytes()).into())
}
