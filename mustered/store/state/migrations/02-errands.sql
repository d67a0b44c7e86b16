ALTER TABLE runs ADD COLUMN errand TEXT DEFAULT '';
ALTER TABLE runs ADD COLUMN prompt TEXT;
ALTER TABLE runs ADD COLUMN sandboxed INTEGER DEFAULT 0;
CREATE INDEX runs_errand ON runs (errand) WHERE errand != ''
