-- Store format 2: the operator's controls.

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
