-- The tables that each cluster had when it was last watched, so that a drop while Decant is down is noticed.
CREATE TABLE watched_tables (
    cluster TEXT NOT NULL COLLATE NOCASE,
    name    TEXT NOT NULL,
    PRIMARY KEY (cluster, name)
) STRICT;
