
-- Our runs on their way to a server.
CREATE TABLE publication (
    server TEXT NOT NULL,
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    state TEXT NOT NULL CHECK (state IN ('queued', 'uploaded', 'scored', 'rejected')),
    remote_id INTEGER,
    reason TEXT,
    server_accuracy REAL,
    tags TEXT NOT NULL,  -- JSON
    attempts INTEGER NOT NULL DEFAULT 0,  -- uploads begun; after a second, the server may hold a copy too many
    PRIMARY KEY (run_id, server)
) WITHOUT ROWID;

-- What a pulled run's predictions showed. A sound run has the one finding 'sound'.
CREATE TABLE audit (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    finding TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run_id, finding)
) WITHOUT ROWID;

-- The search of a pulled run.
CREATE TABLE trace (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    repeat INTEGER NOT NULL,
    fold INTEGER NOT NULL,
    iteration INTEGER NOT NULL,
    parameters TEXT NOT NULL,  -- JSON
    score REAL,
    selected INTEGER NOT NULL,
    PRIMARY KEY (run_id, repeat, fold, iteration)
) WITHOUT ROWID;

-- The rest is what a hub knows beyond the cache that it serves. OpenML tells flows and setups apart by other
-- rules than ours, so those two have ids of their own.
CREATE TABLE hub_identity (identity TEXT NOT NULL);
INSERT INTO hub_identity VALUES (lower(hex(randomblob(16))));

CREATE TABLE hub_user (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
);
INSERT INTO hub_user VALUES (1, '(this cache)');

CREATE TABLE hub_upload (
    kind TEXT NOT NULL,  -- data, task, flow or study
    id INTEGER NOT NULL,
    uploader INTEGER NOT NULL REFERENCES hub_user,
    created TEXT NOT NULL,
    details TEXT NOT NULL,  -- JSON
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;

CREATE TABLE hub_tag (
    kind TEXT NOT NULL,
    id INTEGER NOT NULL,
    tag TEXT NOT NULL COLLATE NOCASE,
    uploader INTEGER NOT NULL REFERENCES hub_user,
    PRIMARY KEY (kind, id, tag)
) WITHOUT ROWID;
CREATE INDEX hub_tag_by_name ON hub_tag (kind, tag);

CREATE TABLE hub_flow (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL COLLATE NOCASE,
    external_version TEXT NOT NULL COLLATE NOCASE,
    version INTEGER NOT NULL,
    description BLOB NOT NULL,  -- XML, without components and tags
    UNIQUE (name, external_version)
);

CREATE TABLE hub_component (
    flow_id INTEGER NOT NULL REFERENCES hub_flow ON DELETE CASCADE,
    identifier TEXT NOT NULL,
    component_id INTEGER NOT NULL REFERENCES hub_flow,
    UNIQUE (flow_id, identifier)
);

CREATE TABLE hub_setup (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    flow_id INTEGER NOT NULL REFERENCES hub_flow ON DELETE CASCADE,
    settings TEXT NOT NULL,  -- JSON: sorted [flow id, name, value]
    UNIQUE (flow_id, settings)
);

CREATE TABLE hub_run (
    run_id INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE,
    setup_id INTEGER NOT NULL REFERENCES hub_setup,
    uploader INTEGER NOT NULL REFERENCES hub_user,
    setup_string TEXT,
    error_message TEXT,
    details TEXT,
    files TEXT  -- JSON: the names of the uploaded files; NULL for a run that was not uploaded
);
CREATE INDEX hub_run_by_setup ON hub_run (setup_id);

-- Uploaded measures that the cache has no column for, and per-class values.
CREATE TABLE hub_evaluation (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    name TEXT NOT NULL,
    value REAL,
    repeat INTEGER,
    fold INTEGER,
    sample INTEGER,
    array_data TEXT
);
CREATE INDEX hub_evaluation_by_run ON hub_evaluation (run_id, name);

CREATE TABLE hub_study_run (
    suite_id INTEGER NOT NULL REFERENCES suite ON DELETE CASCADE,
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    PRIMARY KEY (run_id, suite_id)
) WITHOUT ROWID;

CREATE VIEW publications AS
SELECT run_id, task, setup, server, state, remote_id, publication.reason, accuracy, server_accuracy
FROM publication JOIN results USING (run_id);

CREATE VIEW audits AS
SELECT run_id, task, setup, origin, finding, detail FROM audit JOIN results USING (run_id);

CREATE VIEW traces AS
SELECT run_id, task, setup, origin, repeat, fold, iteration, parameters, score, selected
FROM trace JOIN results USING (run_id);
