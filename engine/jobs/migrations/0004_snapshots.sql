-- How this console's snapshots of each table stand. The stores themselves say what they hold.
CREATE TABLE snapshots (
    cluster  TEXT NOT NULL COLLATE NOCASE,
    name     TEXT NOT NULL,
    store    TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (cluster, name, store)
) STRICT;
