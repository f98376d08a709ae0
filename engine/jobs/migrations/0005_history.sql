-- What lists of jobs need of a plan. Its document can be megabytes.
CREATE TABLE outlines (
    plan_id   TEXT PRIMARY KEY REFERENCES plans ON DELETE CASCADE,
    operation TEXT NOT NULL,
    title     TEXT NOT NULL,
    clusters  TEXT NOT NULL,
    review    TEXT NOT NULL
) STRICT;

CREATE INDEX outlines_to_search ON outlines (plan_id, operation, title, clusters);
CREATE INDEX jobs_to_search ON jobs (number, id, plan_id);

INSERT INTO outlines
SELECT id, document ->> 'operation', document ->> 'title', document -> 'clusters', json_remove(document, '$.detail') FROM plans;

CREATE TRIGGER plans_get_outlines AFTER INSERT ON plans BEGIN
    INSERT INTO outlines
    VALUES (new.id, new.document ->> 'operation', new.document ->> 'title', new.document -> 'clusters', json_remove(new.document, '$.detail'));
END;

CREATE INDEX audit_by_who ON audit (who);
CREATE INDEX audit_by_action ON audit (action);

-- Which entries have each three letters. It narrows a search, and the entry itself decides.
CREATE VIRTUAL TABLE audit_letters USING fts5 (
    subject, text, clusters, content = audit, content_rowid = number, tokenize = trigram, detail = none, columnsize = 0
);

INSERT INTO audit_letters (audit_letters) VALUES ('rebuild');

CREATE TRIGGER audit_gains_letters AFTER INSERT ON audit BEGIN
    INSERT INTO audit_letters (rowid, subject, text, clusters) VALUES (new.number, new.subject, new.text, new.clusters);
END;

CREATE TRIGGER audit_loses_letters AFTER DELETE ON audit BEGIN
    INSERT INTO audit_letters (audit_letters, rowid, subject, text, clusters)
    VALUES ('delete', old.number, old.subject, old.text, old.clusters);
END;
