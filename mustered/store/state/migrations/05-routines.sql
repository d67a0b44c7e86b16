ALTER TABLE runs ADD COLUMN round INTEGER;
ALTER TABLE runs ADD COLUMN model TEXT;
DROP INDEX runs_unreceipted;
CREATE INDEX runs_unreceipted ON runs (number)
    WHERE started NOT NULL AND (item_id != '' OR errand GLOB 'routine *' OR errand GLOB 'skill *')
    AND receipt IS NOT status;
CREATE TABLE firings (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, routine TEXT, source TEXT, created TEXT, "by" TEXT,
    payload TEXT, delivery TEXT, outcome TEXT, note TEXT
);
CREATE INDEX firings_routine ON firings (routine, created);
CREATE INDEX firings_delivery ON firings (delivery) WHERE delivery NOT NULL;
CREATE INDEX firings_open ON firings (number) WHERE outcome IS NULL
