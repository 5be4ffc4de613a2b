-- What a tuner or a filter weighed in a run.
CREATE TABLE trial (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    repeat INTEGER,  -- these three are NULL where an optimistic protocol chose once for all folds
    fold INTEGER,
    sample INTEGER,
    chooser TEXT NOT NULL,  -- tune, gfilter or afilter
    search INTEGER NOT NULL,
    number INTEGER NOT NULL,
    parameters TEXT NOT NULL,  -- JSON
    score REAL,
    folds INTEGER NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    seconds REAL NOT NULL,
    selected INTEGER NOT NULL,
    measure TEXT NOT NULL DEFAULT 'accuracy'  -- what the score is of
);
CREATE INDEX trial_by_run ON trial (run_id);

CREATE TABLE instance (
    dataset_id INTEGER NOT NULL REFERENCES dataset ON DELETE CASCADE,
    members TEXT NOT NULL,  -- G, or the flows that judged
    folds INTEGER NOT NULL,
    row INTEGER NOT NULL,
    label TEXT NOT NULL,
    hardness REAL NOT NULL,
    instead TEXT,
    instead_share REAL NOT NULL,
    kdn REAL,
    ds REAL,
    dcp REAL,
    td_pruned INTEGER,
    td_unpruned INTEGER,
    cl REAL,
    cld REAL,
    mv REAL,
    cb REAL,
    PRIMARY KEY (dataset_id, members, folds, row)
) WITHOUT ROWID;

CREATE VIEW trials AS
SELECT results.run_id, task, dataset, flow, setup, protocol, repeat, fold, sample, chooser, search, number,
    parameters, score, folds, trial.status, trial.reason, seconds, selected, measure
FROM trial JOIN results USING (run_id);

CREATE VIEW instances AS
SELECT dataset.name AS dataset, row, label, hardness, instead, instead_share,
    kdn, ds, dcp, td_pruned, td_unpruned, cl, cld, mv, cb, members, folds, dataset_id
FROM instance JOIN dataset ON dataset.id = instance.dataset_id;
