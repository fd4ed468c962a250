-- What a store needs only when several processes share it.

CREATE TABLE store_format (format BIGINT NOT NULL);
INSERT INTO store_format VALUES (0);

CREATE TABLE fingerprints (
    file TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE leases (
    duty TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    term BIGINT NOT NULL,
    expires_at TIMESTAMPTZ NOT NULL,
    sending TEXT,
    listening TEXT,
    caught_up_at BIGINT
);
