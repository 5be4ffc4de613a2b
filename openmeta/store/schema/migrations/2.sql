ALTER TABLE task ADD COLUMN kind TEXT NOT NULL DEFAULT 'classification';
ALTER TABLE task ADD COLUMN group_column TEXT;
ALTER TABLE task ADD COLUMN time_column TEXT;

ALTER TABLE run ADD COLUMN average_precision REAL;
ALTER TABLE run ADD COLUMN mcc REAL;
ALTER TABLE run ADD COLUMN brier_score REAL;
ALTER TABLE run ADD COLUMN rmse REAL;
ALTER TABLE run ADD COLUMN mae REAL;
ALTER TABLE run ADD COLUMN r2 REAL;
ALTER TABLE run ADD COLUMN source TEXT;

ALTER TABLE fold ADD COLUMN average_precision REAL;
ALTER TABLE fold ADD COLUMN mcc REAL;
ALTER TABLE fold ADD COLUMN brier_score REAL;
ALTER TABLE fold ADD COLUMN rmse REAL;
ALTER TABLE fold ADD COLUMN mae REAL;
ALTER TABLE fold ADD COLUMN r2 REAL;

ALTER TABLE measure ADD COLUMN kind TEXT;
ALTER TABLE trial ADD COLUMN measure TEXT NOT NULL DEFAULT 'accuracy';

CREATE TABLE hub_identity (identity TEXT NOT NULL);
INSERT INTO hub_identity VALUES (lower(hex(randomblob(16))));
CREATE TABLE server (name TEXT PRIMARY KEY, identity TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX setup_by_expression ON setup (expression);

-- Imported values of the measures that now have a column. Local runs get ours, from their predictions.
UPDATE run SET
    average_precision = (SELECT value FROM other_measure WHERE run_id = run.id AND name = 'average_precision'),
    mcc = (SELECT value FROM other_measure WHERE run_id = run.id AND name = 'mcc'),
    brier_score = (SELECT value FROM other_measure WHERE run_id = run.id AND name = 'brier_score'),
    rmse = (SELECT value FROM other_measure WHERE run_id = run.id AND name = 'rmse'),
    mae = (SELECT value FROM other_measure WHERE run_id = run.id AND name = 'mae'),
    r2 = (SELECT value FROM other_measure WHERE run_id = run.id AND name = 'r2')
WHERE predictions IS NULL AND id IN (SELECT run_id FROM other_measure);
