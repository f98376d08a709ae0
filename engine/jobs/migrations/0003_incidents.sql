-- Concerns that have paged, or that somebody has answered.
CREATE TABLE incidents (
    id             TEXT PRIMARY KEY,
    cluster        TEXT NOT NULL COLLATE NOCASE,
    opened_at      INTEGER NOT NULL,
    cleared_at     INTEGER,
    silenced_until INTEGER,
    document       TEXT NOT NULL
) STRICT;

CREATE INDEX incidents_by_time ON incidents (cluster, opened_at);

-- The last check of each table, as later repairs have left it.
CREATE TABLE checks (
    cluster  TEXT NOT NULL COLLATE NOCASE,
    name     TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (cluster, name)
) STRICT;

CREATE INDEX jobs_by_end ON jobs (finished_at);
