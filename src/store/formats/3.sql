-- Store format 3: hourly totals, for patterns and their chart.

-- Of the trusted beacons among the records up to `totalled_through`.
CREATE TABLE hourly_totals (
    request_type TEXT NOT NULL,
    -- When it ends. It includes its end, and not its start.
    hour BIGINT NOT NULL,
    total BIGINT NOT NULL,
    -- Before this, none of them had been seen with its agent listed.
    known_from BIGINT NOT NULL,
    PRIMARY KEY (request_type, hour)
) WITHOUT ROWID;
ALTER TABLE head ADD COLUMN totalled_through BIGINT NOT NULL DEFAULT 0;

INSERT INTO hourly_totals
SELECT request_type, signed_at + (3600000000 - signed_at % 3600000000) % 3600000000, COUNT(*),
    MIN(CASE WHEN listed_at > seen_at THEN listed_at ELSE seen_at END)
FROM records WHERE request_type IS NOT NULL AND trusted = 1 GROUP BY 1, 2;
UPDATE head SET totalled_through = last_record;
