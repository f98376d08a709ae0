-- Times are milliseconds since 1970 in UTC. Columns named "sealed" are encrypted; structured values are JSON.

CREATE TABLE clusters (
    name     TEXT PRIMARY KEY COLLATE NOCASE,
    settings TEXT NOT NULL,
    sealed   BLOB
) STRICT;

-- What a user has entered in a wizard so far.
CREATE TABLE drafts (
    id         TEXT PRIMARY KEY,
    sealed     BLOB NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;

-- A plan never changes. Its intent is sealed, because a user may have typed a secret into a config.
CREATE TABLE plans (
    id          TEXT PRIMARY KEY,
    document    TEXT NOT NULL,
    assumptions TEXT NOT NULL,
    sealed      BLOB NOT NULL
) STRICT;

CREATE TABLE jobs (
    number      INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    plan_id     TEXT NOT NULL UNIQUE REFERENCES plans,
    state       TEXT NOT NULL,
    started_by  TEXT NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER,
    message     TEXT,
    schedule    TEXT,
    progress    TEXT,
    report      TEXT,
    receipt     TEXT
) STRICT;
CREATE INDEX jobs_by_state ON jobs (state);

-- The journal. A step with no end was interrupted, and runs again.
CREATE TABLE steps (
    job_id      TEXT NOT NULL REFERENCES jobs (id),
    key         TEXT NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER,
    PRIMARY KEY (job_id, key)
) STRICT;

-- What steps write down for later steps, and for themselves after a restart.
CREATE TABLE notes (
    job_id TEXT NOT NULL REFERENCES jobs (id),
    key    TEXT NOT NULL,
    value  TEXT NOT NULL,
    PRIMARY KEY (job_id, key)
) STRICT;

CREATE INDEX notes_by_key ON notes (key);

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    job_id TEXT NOT NULL REFERENCES jobs (id),
    at     INTEGER NOT NULL,
    text   TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_job ON events (job_id);

CREATE TABLE samples (
    job_id   TEXT NOT NULL REFERENCES jobs (id),
    at       INTEGER NOT NULL,
    progress TEXT NOT NULL,
    PRIMARY KEY (job_id, at)
) STRICT;

CREATE TABLE locks (
    job_id    TEXT NOT NULL REFERENCES jobs (id),
    cluster   TEXT NOT NULL,
    resource  TEXT NOT NULL,
    exclusive INTEGER NOT NULL
) STRICT;

-- When a table was last known to exist, which tells how recently a missing one can have been dropped.
CREATE TABLE sightings (
    cluster TEXT NOT NULL,
    name    TEXT NOT NULL COLLATE NOCASE,
    at      INTEGER NOT NULL,
    PRIMARY KEY (cluster, name)
) STRICT;

-- Read-only links. Only a digest of each link's token is kept. A link without a job shows its plan.
CREATE TABLE shares (
    id         TEXT PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE,
    plan_id    TEXT NOT NULL REFERENCES plans,
    job_id     TEXT REFERENCES jobs (id),
    created_by TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    revoked_at INTEGER
) STRICT;
CREATE INDEX shares_by_plan ON shares (plan_id);

-- A table's maintenance window, and what Decant may start by itself within it.
CREATE TABLE routines (
    cluster  TEXT NOT NULL COLLATE NOCASE,
    name     TEXT NOT NULL,
    settings TEXT NOT NULL,
    PRIMARY KEY (cluster, name)
) STRICT;

-- Each config and schema that a table has been seen with, masked. One without a job was not Decant's doing.
CREATE TABLE versions (
    cluster    TEXT NOT NULL COLLATE NOCASE,
    name       TEXT NOT NULL,
    number     INTEGER NOT NULL,
    seen_at    INTEGER NOT NULL,
    job_id     TEXT REFERENCES jobs (id),
    definition TEXT NOT NULL,
    PRIMARY KEY (cluster, name, number)
) STRICT;
