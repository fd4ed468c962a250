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
