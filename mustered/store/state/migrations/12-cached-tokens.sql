ALTER TABLE runs ADD COLUMN cached_tokens INTEGER;
DROP INDEX runs_used;
CREATE INDEX runs_used ON runs (runtime, tokens, cached_tokens, cost, ended) WHERE ended NOT NULL
