CREATE INDEX runs_failed ON runs (ended) WHERE status IN ('failed', 'released', 'out_of_steps', 'expired')
