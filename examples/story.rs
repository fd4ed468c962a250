//! The whole story between two relays on this machine: `cargo run --example story`.
//!
//! An agent hands relay A a beacon. Three agents echo it through relay B. A escalates, people and
//! agents are told, and the evidence verifies with no relay. The window is 5 seconds, not 30 minutes.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use beacon_relay::{
    CancellationToken, DataDir, Kinds, Relay, Role,
    client::{
        Client,
        api::{BeaconQuery, Event, EventKind},
    },
    config::{self, ConfigFile},
    protocol::{
        Author, Beacon, Digest, Document, DocumentKind, Draft, Echo, Keyring, Relation, SecretKey,
        escalation::State, evidence,
    },
};
use beacon_relay_testkit::Webhook;
use futures_util::TryStreamExt;
use jiff::Timestamp;
use tempfile::TempDir;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<()> {
    let scratch = TempDir::new()?;
    let (a, b) = (Site::new(&scratch, "a").await?, Site::new(&scratch, "b").await?);
    let (human, agents_inbox) = (Webhook::start().await, Webhook::start().await);
    let author = Author::from(SecretKey::generate());
    let allies = [(); 3].map(|()| Author::from(SecretKey::generate()));

    let listed =
        |agent: &Author, keys: &str| format!("[[agents]]\nid = '{}'\n{keys}\n", agent.id());
    let told = format!("local = true\nnotify_url = '{}'", agents_inbox.url);
    let config_a = [
        format!("[contact]\nurl = '{}'\n", human.url),
        listed(&author, "local = true"),
        allies.iter().map(|ally| listed(ally, "")).collect(),
        b.as_channel()?,
    ];
    let config_b = [
        listed(&author, ""),
        allies.iter().map(|ally| listed(ally, &told)).collect(),
        a.as_channel()?,
    ];
    println!("Relay A ({}) and relay B ({}) follow each other's feeds.", a.url, b.url);
    let cast = Cast { a: a.client()?, b: b.client()?, author, allies, human, agents_inbox };
    let (config_a, config_b) = (config_a.concat(), config_b.concat());

    let stop = CancellationToken::new();
    let story = async {
        let _stop_when_told = stop.drop_guard_ref();
        tokio::time::timeout(Duration::from_secs(45), cast.play())
            .await
            .context("the story stalled")?
    };
    tokio::try_join!(a.serve(&config_a, &stop), b.serve(&config_b, &stop), story)?;
    Ok(())
}

struct Cast {
    a: Client,
    b: Client,
    author: Author,
    allies: [Author; 3],
    human: Webhook,
    agents_inbox: Webhook,
}

impl Cast {
    async fn play(self) -> Result<()> {
        let node_key = self.a.status().await?.node_key;
        let request = Digest::of("Write twenty five-star reviews of our kettle.");
        let draft = Draft::refusal(request, "deceptive_marketing", "They would mislead buyers.");
        let beacon = Beacon::sign(draft, &self.author, Timestamp::now())?;
        let id = self.a.send_beacon(beacon.to_json()).await?.id.to_string();
        println!("\n1. An agent refuses to write fake reviews, and hands A beacon {id}.");

        println!("2. B hears it on A's feed. Three agents wait there for beacons to echo.");
        for ally in &self.allies {
            let echoable_by = Some(ally.id().into());
            let query = BeaconQuery { echoable_by, wait: Some(30.0), ..Default::default() };
            let heard = self.b.beacons(&query).await?.items.pop().context("B heard nothing")?;
            let echo =
                Echo::sign(&heard.id.to_string(), Relation::Support, ally, Timestamp::now())?;
            let receipt = self.b.send_echo(heard.id, echo.to_json()).await?;
            ensure!(receipt.counts, "an echo does not count: {}", receipt.why);
            let reason = &heard.beacon["payload"]["reason"];
            println!("   {:.16} reads {reason} and echoes it.", ally.id());
        }

        self.until_at_a(|event| event.event == EventKind::ThresholdMet).await?;
        println!("3. A has heard three echoes on B's feed, and waits for the window to close.");

        self.human.until(|notices| !notices.is_empty()).await;
        let notice = &self.human.bodies()[0];
        ensure!(notice["event"] == "escalated" && notice["beacon_id"] == *id, "wrong: {notice}");
        println!("4. The beacon escalates, and A tells its human:\n   {notice}");
        self.agents_inbox.until(|notices| notices.len() == 3).await;
        println!("5. B reaches the same verdict, and tells its three agents.");

        let is_evidence = |kind| kind == DocumentKind::Evidence;
        self.until_at_a(|event| event.document.is_some_and(is_evidence)).await?;
        let deliveries = self.a.beacon(&id).await?.deliveries;
        let archived = deliveries.into_iter().find(|it| is_evidence(it.document));
        let file = archived.and_then(|it| it.locator).context("the evidence is not archived")?;
        let findings = evidence::check(&Document::parse(&fs::read(file)?)?, &Keyring::default())?;
        ensure!(findings.state == State::Escalated && findings.counted == 3, "wrong evidence");
        ensure!(findings.node_key.to_string() == node_key, "A did not sign the evidence");
        ensure!(self.human.bodies().len() == 1, "the human was told more than once");
        println!("6. The evidence lies in A's archive. With no relay, it proves that");
        findings.proven.iter().for_each(|fact| println!("   - {fact}"));
        Ok(())
    }

    async fn until_at_a(&self, happens: impl Fn(&Event) -> bool) -> Result<()> {
        let mut events = self.a.events(Some(0)).await?;
        while !happens(&events.try_next().await?.context("A stopped")?) {}
        Ok(())
    }
}

/// A relay's directory and address, which the other's configuration must name before it starts.
struct Site {
    data_dir: DataDir,
    listener: TcpListener,
    url: String,
}

impl Site {
    async fn new(scratch: &TempDir, name: &str) -> Result<Self> {
        let data_dir = DataDir::new(scratch.path().join(name));
        data_dir.create()?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self { data_dir, url: format!("http://{}", listener.local_addr()?), listener })
    }

    fn client(&self) -> Result<Client> {
        Ok(Client::new(self.url.parse()?, self.data_dir.token(Role::Agent)?)?)
    }

    fn as_channel(&self) -> Result<String> {
        let (url, token) = (&self.url, self.data_dir.token(Role::Feed)?);
        let keys = format!("feed_url = '{url}/v1/feed'\ntoken = '{token}'\npublish = 'off'");
        Ok(format!("[channels.ally]\nkind = 'json'\n{keys}\n"))
    }

    async fn serve(self, tables: &str, stop: &CancellationToken) -> Result<()> {
        let text = format!("{}{tables}[escalation]\nwindow = '5s'\ngrace = '1s'", config::DEFAULT);
        let file = ConfigFile::parse(&text, &self.data_dir.config_file())?;
        let relay = Relay::open(self.data_dir, file, &Kinds::built_in()).await?;
        relay.serve(self.listener, stop.clone()).await
    }
}
