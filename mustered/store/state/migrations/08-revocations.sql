ALTER TABLE records ADD COLUMN grant_id TEXT;
-- Not random, since a backup from before is migrated apart from the live state, and must come to the same ids.
UPDATE records SET grant_id = digest(json_array((SELECT value FROM meta WHERE key = 'installation'), kind, key, data))
WHERE kind IN ('identity', 'identity provider', 'invited', 'link', 'metrics token', 'operator', 'webhook', 'worker key');
CREATE TABLE revocations (id TEXT PRIMARY KEY) WITHOUT ROWID
