-- Store format 2: the inbox of the rendezvous protocols.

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
