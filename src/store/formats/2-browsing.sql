-- Store format 2: browsing.

-- Trusted beacons are counted as all those in `beacons_by_request_type` less these, without reading
-- a row. A hand-in is trusted, so it never writes here.
CREATE INDEX untrusted_by_request_type ON records (request_type, signed_at) WHERE trusted = 0;
