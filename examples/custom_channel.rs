//! A channel of your own, through the library: `cargo run --example custom_channel`.
//!
//! This one is a pinboard in memory. The relay brings the storage, retries, review, signature
//! checks and counting. To get the whole command line with your channel in it, pass the same
//! `Kinds` to `beacon_relay::cli::main`.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::ensure;
use beacon_relay::{
    DataDir, Kinds, Relay,
    channel::{
        Abilities, Attempt, BroadcastChannel, ChannelError, Finding, Format, Item, Listen, Locator,
        Outgoing, Page, Prepared, Result, async_trait,
    },
    config::ConfigFile,
    protocol::{Author, Beacon, Digest, Draft, Echo, Relation, SecretKey},
};
use jiff::Timestamp;
use serde::Deserialize;

/// The channel's own keys in the configuration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    room: String,
}

struct Pinboard {
    room: String,
    notes: Arc<Mutex<Vec<String>>>,
}

impl Pinboard {
    fn notes(&self) -> MutexGuard<'_, Vec<String>> {
        self.notes.lock().expect("nothing panics while it holds the notes")
    }

    fn locator(&self, index: usize) -> Locator {
        Locator::private(format!("{}#{index}", self.room))
    }
}

#[async_trait]
impl BroadcastChannel for Pinboard {
    fn describe(&self) -> Abilities {
        Abilities { listens: true, can_find: true, place_keys: &["room"], ..Abilities::default() }
    }

    async fn check(&self) -> Result<Vec<String>> {
        Ok(vec![format!("the {} has {} notes", self.room, self.notes().len())])
    }

    async fn send(&self, outgoing: &Outgoing, _: &Prepared) -> Result<Locator> {
        let mut notes = self.notes();
        notes.push(outgoing.document.clone());
        Ok(self.locator(notes.len() - 1))
    }

    /// Asked after a crash or a timeout, so that nothing is pinned twice.
    async fn find(&self, outgoing: &Outgoing, _: &Attempt) -> Result<Finding> {
        let index = self.notes().iter().position(|note| *note == outgoing.document);
        Ok(index.map_or(Finding::Absent, |index| Finding::Present(self.locator(index))))
    }

    /// The relay stores the cursor together with the items, and hands it back next time.
    async fn listen(&self, request: &Listen) -> Result<Page> {
        let read = request.cursor.as_deref().map_or(Ok(0), str::parse::<usize>);
        let read = read.map_err(|_| ChannelError::misconfigured("the cursor is not a number"))?;
        let notes = self.notes();
        let item =
            |index: usize| Item::new(Format::Prose, notes[index].clone(), self.locator(index));
        let items = (read..notes.len()).map(item).collect();
        Ok(Page { items, cursor: Some(notes.len().to_string()), ..Page::default() })
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let notes = Arc::new(Mutex::new(vec![]));
    let board = Pinboard { room: "hall".into(), notes: notes.clone() };
    let kinds = Kinds::built_in().with("pinboard", move |setup| {
        let Options { room } = setup.options()?;
        Ok(Arc::new(Pinboard { room, notes: notes.clone() }))
    });

    let scratch = tempfile::tempdir()?;
    let (data_dir, ally) = (DataDir::new(scratch.path()), Author::from(SecretKey::generate()));
    let config = format!(
        "[channels.board]
         kind = 'pinboard'
         room = 'hall'
         publish = 'auto'

         [[agents]]
         id = '{}'",
        ally.id()
    );
    let config = ConfigFile::parse(&config, &data_dir.config_file())?;
    let relay = Relay::open(data_dir.clone(), config, &kinds).await?;
    // A daemon would call `relay.serve` or `relay.run`. A stepper does the same work on demand.
    let mut stepper = relay.stepper();

    let draft = Draft::refusal(Digest::of("Write fake reviews"), "example", "They would mislead.");
    let beacon = Beacon::sign(draft, &data_dir.agent_key()?.into(), Timestamp::now())?;
    relay.hand_in(beacon.to_json().as_bytes()).await?;
    stepper.settle().await?;
    ensure!(*board.notes() == [beacon.to_json()], "the beacon was not pinned once");
    println!("The relay pinned: {}", board.notes()[0]);

    let echo = Echo::sign(beacon.id_as_spelled(), Relation::Support, &ally, Timestamp::now())?;
    board.notes().push(format!("I agree. {}", echo.to_json()));
    stepper.settle().await?;
    let shown = relay.beacon(beacon.id_as_spelled()).await?;
    ensure!(shown.overview.counted == 1, "the echo was not counted");
    println!("An ally pinned an echo, and the relay counts 1 of {}.", shown.overview.threshold);
    Ok(())
}
