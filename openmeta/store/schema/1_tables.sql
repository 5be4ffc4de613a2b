-- Tables have singular names and are private. The public interface is the views, which have plural names.
-- AUTOINCREMENT keeps a deleted row's id from coming back: a hub hands these ids out.

CREATE TABLE dataset (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    target TEXT,
    hash TEXT UNIQUE  -- NULL until the data has been seen
);

CREATE TABLE task (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    dataset_id INTEGER NOT NULL REFERENCES dataset,
    procedure TEXT,
    hash TEXT UNIQUE,
    splits_hash TEXT,  -- NULL unless the data and splits are in the cache
    folds INTEGER,
    size REAL,  -- training rows times columns, summed over the folds: what time estimates scale by
    kind TEXT NOT NULL DEFAULT 'classification',  -- or regression
    group_column TEXT,  -- what the splits keep together
    time_column TEXT  -- what they keep in order
);
CREATE INDEX task_by_dataset ON task (dataset_id);

-- What a server, or the user (server ''), calls one of our rows.
CREATE TABLE alias (
    server TEXT NOT NULL,
    kind TEXT NOT NULL,  -- dataset, task, suite, flow, setup or run
    key TEXT NOT NULL,
    local_id INTEGER NOT NULL,
    details TEXT,  -- JSON: what the server said of it, such as the addresses of its files
    PRIMARY KEY (server, kind, key)
) WITHOUT ROWID;
CREATE INDEX alias_by_row ON alias (kind, local_id);

-- The hub that a server's name has meant, since another cache may later be served at its address.
CREATE TABLE server (name TEXT PRIMARY KEY, identity TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE suite (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE suite_task (
    suite_id INTEGER NOT NULL REFERENCES suite ON DELETE CASCADE,
    task_id INTEGER NOT NULL REFERENCES task ON DELETE CASCADE,
    UNIQUE (suite_id, task_id)
);

CREATE TABLE property (
    task_id INTEGER NOT NULL REFERENCES task ON DELETE CASCADE,
    name TEXT NOT NULL,
    value,
    PRIMARY KEY (task_id, name)
) WITHOUT ROWID;

CREATE TABLE quality (
    dataset_id INTEGER NOT NULL REFERENCES dataset ON DELETE CASCADE,
    source TEXT NOT NULL,  -- local, a server, or an imported file
    name TEXT NOT NULL,
    value REAL,
    reason TEXT,
    version TEXT,
    PRIMARY KEY (dataset_id, source, name)
) WITHOUT ROWID;

CREATE TABLE flow (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    learner TEXT NOT NULL,
    UNIQUE (name, version)
);

CREATE TABLE setup (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    flow_id INTEGER NOT NULL REFERENCES flow,
    key TEXT NOT NULL UNIQUE,
    expression TEXT NOT NULL,
    is_default INTEGER,
    distinction TEXT NOT NULL,
    family TEXT,
    base_learner TEXT,
    kernel TEXT,
    randomised INTEGER
);
CREATE INDEX setup_by_flow ON setup (flow_id);
CREATE INDEX setup_by_expression ON setup (expression);

CREATE TABLE parameter (
    setup_id INTEGER NOT NULL REFERENCES setup ON DELETE CASCADE,
    name TEXT NOT NULL,
    type TEXT NOT NULL,  -- bool, int, float, str or none
    value,
    PRIMARY KEY (setup_id, name)
) WITHOUT ROWID;

CREATE TABLE run (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id INTEGER NOT NULL REFERENCES task,
    setup_id INTEGER NOT NULL REFERENCES setup,
    origin TEXT NOT NULL,
    origin_key TEXT NOT NULL,  -- tells one origin's runs of a cell apart; '' for a local run
    protocol TEXT NOT NULL CHECK (protocol IN ('standard', 'optimistic')),
    status TEXT NOT NULL,
    reason TEXT,
    created TEXT NOT NULL,
    versions TEXT,  -- JSON
    predictions TEXT,  -- a path within the cache
    {measure_columns},
    source TEXT,  -- the file that an imported run came from
    UNIQUE (task_id, setup_id, origin, origin_key)
);
CREATE INDEX run_by_setup ON run (setup_id);

CREATE TABLE fold (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    repeat INTEGER NOT NULL,
    fold INTEGER NOT NULL,
    sample INTEGER NOT NULL,
    {measure_columns},
    PRIMARY KEY (run_id, repeat, fold, sample)
) WITHOUT ROWID;

-- Measures that have no column of their own.
CREATE TABLE other_measure (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    name TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (run_id, name)
) WITHOUT ROWID;

-- Those of them that the user defined.
CREATE TABLE measure (
    name TEXT PRIMARY KEY,
    sign INTEGER NOT NULL CHECK (sign IN (1, -1)),  -- 1 where higher is better
    kind TEXT  -- the kind of task that it suits; NULL for any
) WITHOUT ROWID;

-- Work that need not be done again, by a hash of all that went into it.
CREATE TABLE memo (
    key TEXT PRIMARY KEY,
    value BLOB NOT NULL
);
