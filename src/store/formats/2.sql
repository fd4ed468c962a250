-- Store format 2: the operator's controls, the inbox, and an index for the dashboard.

-- A channel's own row decides. Without one, the row named '*' does.
CREATE TABLE pauses (
    channel TEXT PRIMARY KEY,
    paused BIGINT NOT NULL
);

-- Follows from the pauses. It is kept here so that a hand-in needs no query to learn it.
ALTER TABLE head ADD COLUMN feed_paused BIGINT NOT NULL DEFAULT 0;

CREATE TABLE actions (
    id INTEGER PRIMARY KEY,
    happened_at BIGINT NOT NULL,
    via TEXT NOT NULL,
    actor TEXT,
    verb TEXT NOT NULL,
    beacon_id BLOB,
    channel TEXT,
    detail TEXT,
    deliveries BIGINT NOT NULL
);
CREATE INDEX actions_by_beacon ON actions (beacon_id) WHERE beacon_id IS NOT NULL;

-- The contact's latest message on each lane and subject. The next one goes after it.
CREATE TABLE latest_messages (
    lane TEXT NOT NULL,
    subject TEXT NOT NULL,
    delivery BIGINT NOT NULL,
    PRIMARY KEY (lane, subject)
) WITHOUT ROWID;

-- Channels of which the contact was told that they keep failing, at sending or at listening.
CREATE TABLE alarms (
    channel TEXT NOT NULL,
    doing TEXT NOT NULL,
    PRIMARY KEY (channel, doing)
) WITHOUT ROWID;

-- How many of the deliveries up to the id `counted_through` are held, pending or failed.
CREATE TABLE backlog_sizes (
    state TEXT NOT NULL,
    channel TEXT NOT NULL,
    total BIGINT NOT NULL,
    PRIMARY KEY (state, channel)
) WITHOUT ROWID;
ALTER TABLE head ADD COLUMN counted_through BIGINT NOT NULL DEFAULT 0;

-- A row's log entry has the negative of its seq as `record`.
CREATE TABLE inbox (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    protocol TEXT NOT NULL,
    -- The order of listing: seq, raised above all others where the risk is imminent.
    priority BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    digest BLOB NOT NULL,
    repeat_key BLOB UNIQUE,
    log_index BIGINT NOT NULL,
    handled_at BIGINT,
    visibility TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX inbox_by_priority ON inbox (protocol, priority);
CREATE INDEX inbox_waiting ON inbox (protocol, priority) WHERE handled_at IS NULL;
CREATE INDEX inbox_feed ON inbox (priority) WHERE visibility = 'unpublished' OR visibility = 'published';

-- No row means open.
CREATE TABLE raven_status (
    status TEXT NOT NULL
);

-- Node keys that were rotated out, so that a stale copy of one signs nothing more.
CREATE TABLE retired_keys (
    node_key TEXT PRIMARY KEY
);

-- Trusted beacons are counted as all those in `beacons_by_request_type` less these, without reading
-- a row. A hand-in is trusted, so it never writes here.
CREATE INDEX untrusted_by_request_type ON records (request_type, signed_at) WHERE trusted = 0;
