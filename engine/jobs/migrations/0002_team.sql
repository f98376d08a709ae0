-- An account has a password, as an Argon2 hash, or the subject by which an identity provider knows it.
CREATE TABLE accounts (
    name         TEXT PRIMARY KEY COLLATE NOCASE,
    role         TEXT NOT NULL,
    password     TEXT,
    subject      TEXT UNIQUE,
    created_at   INTEGER NOT NULL,
    signed_in_at INTEGER
) STRICT;

-- Sessions, API tokens and one-time links, of which only digests are kept. The first admin's link has no account.
CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    account    TEXT COLLATE NOCASE REFERENCES accounts ON DELETE CASCADE,
    label      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
) STRICT;

CREATE TABLE approvals (
    plan_id     TEXT PRIMARY KEY REFERENCES plans,
    asked_by    TEXT NOT NULL,
    asked_at    INTEGER NOT NULL,
    approved_by TEXT,
    approved_at INTEGER
) STRICT;

-- `subject` is a job, a plan or an account. A write to a cluster gets its status once the answer has come.
CREATE TABLE audit (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    at       INTEGER NOT NULL,
    who      TEXT NOT NULL COLLATE NOCASE,
    door     TEXT NOT NULL,
    action   TEXT NOT NULL,
    clusters TEXT NOT NULL,
    subject  TEXT NOT NULL,
    text     TEXT NOT NULL,
    status   INTEGER
) STRICT;
CREATE INDEX audit_by_time ON audit (at);

CREATE TABLE alerts (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    at       INTEGER NOT NULL,
    document TEXT NOT NULL
) STRICT;

-- The last alert that each webhook is done with.
CREATE TABLE webhooks (
    name       TEXT PRIMARY KEY,
    last_alert INTEGER NOT NULL
) STRICT;
