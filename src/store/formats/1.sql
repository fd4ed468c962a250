-- Store format 1. Times are microseconds since 1970, and flags are 0 or 1.

-- One row. A write starts by reading it, and takes its numbers from it.
CREATE TABLE head (
    -- Tells this store's feed positions from those of an earlier store at the same address.
    epoch BIGINT NOT NULL,
    last_record BIGINT NOT NULL,
    last_delivery BIGINT NOT NULL,
    last_event BIGINT NOT NULL,
    last_feed BIGINT NOT NULL,
    log_size BIGINT NOT NULL,
    -- The roots of the log's complete subtrees, largest first.
    log_frontier BLOB NOT NULL,
    -- The least and the most time from signing to decision, of any record.
    shortest_open BIGINT,
    longest_open BIGINT NOT NULL
);

CREATE TABLE records (
    seq INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    beacon_id BLOB NOT NULL,
    digest BLOB NOT NULL,
    copy_key BLOB NOT NULL,
    agent_id TEXT NOT NULL,
    signed_at BIGINT NOT NULL,
    request_type TEXT,
    rules TEXT NOT NULL,
    decides_at BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    signer BLOB,
    flaw TEXT,
    listed BIGINT NOT NULL,
    listed_at BIGINT,
    exposure TEXT NOT NULL,
    handed_in_at BIGINT,
    seen_at BIGINT,
    live_since BIGINT,
    adopted BIGINT NOT NULL,
    suspect BIGINT NOT NULL,
    rivalry TEXT,
    trusted BIGINT NOT NULL,
    log_index BIGINT,
    aside_rank BIGINT,
    document TEXT NOT NULL
);
-- The only index that is written in random order. A digest implies its signed time, so the next
-- one finds digests while it grows at its end.
CREATE INDEX records_by_id ON records (beacon_id, kind);
CREATE INDEX records_by_time ON records (kind, signed_at, digest);
CREATE INDEX beacons_by_request_type ON records (request_type, signed_at) WHERE request_type IS NOT NULL;
CREATE INDEX beacons_by_agent ON records (agent_id, signed_at) WHERE kind = 'beacon';
CREATE INDEX records_unlisted ON records (agent_id) WHERE listed = 0;
CREATE INDEX records_aside ON records (aside_rank) WHERE aside_rank IS NOT NULL;

-- A record's post on a channel: the first that was heard, or the relay's own.
CREATE TABLE sightings (
    record BIGINT NOT NULL,
    channel TEXT NOT NULL,
    address TEXT NOT NULL,
    public BIGINT NOT NULL,
    seen_at BIGINT,
    look_until BIGINT,
    removed BIGINT NOT NULL,
    PRIMARY KEY (record, channel)
) WITHOUT ROWID;
CREATE INDEX threads_by_address ON sightings (channel, address) WHERE look_until IS NOT NULL;
CREATE INDEX threads_by_time ON sightings (channel, look_until) WHERE look_until IS NOT NULL;

-- Where and when another relay's manifest says that it first saw a record.
CREATE TABLE attestations (
    copy_key BLOB NOT NULL,
    node_key TEXT NOT NULL,
    channel TEXT NOT NULL,
    locator TEXT,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (copy_key, node_key)
) WITHOUT ROWID;

-- Documents that could not be read as records.
CREATE TABLE rejects (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    address TEXT NOT NULL,
    cause TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    -- Of the three texts, which may be too long for an index.
    digest BLOB NOT NULL UNIQUE
);

-- A beacon has a row here once an echo counts for it.
CREATE TABLE tallies (
    beacon INTEGER PRIMARY KEY,
    signed_at BIGINT NOT NULL,
    decides_at BIGINT NOT NULL,
    counted BIGINT NOT NULL,
    threshold BIGINT NOT NULL,
    announced BIGINT NOT NULL,
    awaits_pattern TEXT,
    due_at BIGINT,
    escalated_at BIGINT,
    summary TEXT
);
CREATE INDEX tallies_due ON tallies (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tallies_awaiting ON tallies (awaits_pattern, decides_at) WHERE awaits_pattern IS NOT NULL;
CREATE INDEX tallies_escalated ON tallies (signed_at) WHERE escalated_at IS NOT NULL;

CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    kind TEXT NOT NULL,
    record BIGINT,
    beacon BIGINT,
    turn TEXT NOT NULL,
    urgent_until BIGINT NOT NULL,
    covers BIGINT,
    state TEXT NOT NULL,
    cleared BIGINT NOT NULL,
    approved BIGINT NOT NULL,
    manifest_owed BIGINT NOT NULL,
    waits_for BIGINT,
    -- 0 when its turn may come, null when nothing is to be done.
    wake_at BIGINT,
    feed_position BIGINT,
    attempts BIGINT NOT NULL,
    drops BIGINT NOT NULL,
    first_tried_at BIGINT,
    unsure BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    address TEXT,
    public BIGINT NOT NULL,
    last_error TEXT,
    prepared BLOB,
    body TEXT
);
CREATE INDEX deliveries_by_record ON deliveries (record);
CREATE INDEX feed ON deliveries (feed_position) WHERE feed_position IS NOT NULL;
CREATE INDEX deliveries_ready ON deliveries (channel, turn, urgent_until, state) WHERE wake_at = 0;
CREATE INDEX deliveries_asleep ON deliveries (channel, wake_at) WHERE wake_at > 0;
CREATE INDEX deliveries_waiting ON deliveries (waits_for) WHERE waits_for IS NOT NULL;
CREATE INDEX deliveries_unfinished ON deliveries (state, channel)
    WHERE state = 'held' OR state = 'pending' OR state = 'failed';
CREATE INDEX deliveries_of_mirrors ON deliveries (channel, state) WHERE manifest_owed = 1;
CREATE INDEX checkpoints ON deliveries (covers) WHERE covers IS NOT NULL;

CREATE TABLE spending (
    channel TEXT NOT NULL,
    spent_at BIGINT NOT NULL,
    amount BIGINT NOT NULL
);
CREATE INDEX spending_by_time ON spending (channel, spent_at, amount);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    happened_at BIGINT NOT NULL,
    beacon_id BLOB NOT NULL,
    record BIGINT NOT NULL,
    channel TEXT,
    document TEXT,
    state TEXT
);

CREATE TABLE log (
    position INTEGER PRIMARY KEY,
    record BIGINT NOT NULL,
    entry TEXT NOT NULL,
    -- The leaf's hash, then that of each subtree which this leaf completes.
    hashes BLOB NOT NULL
);

CREATE TABLE readers (
    name TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    first_configured_at BIGINT NOT NULL,
    -- Counts restarts of the reading, so that a page from before one cannot move the cursor.
    generation BIGINT NOT NULL,
    since BIGINT,
    cursor TEXT,
    caught_up_at BIGINT,
    mirrors TEXT NOT NULL
);

-- Pointers whose beacon is still to be fetched.
CREATE TABLE pointers (
    channel TEXT NOT NULL,
    digest BLOB NOT NULL,
    locator TEXT NOT NULL,
    address TEXT NOT NULL,
    public BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    wake_at BIGINT NOT NULL,
    PRIMARY KEY (channel, digest, locator)
);
