ALTER TABLE records ADD COLUMN grant_id TEXT;
UPDATE records SET grant_id = lower(hex(randomblob(8))) WHERE kind IN (
    'identity', 'identity provider', 'invited', 'link', 'metrics token', 'operator', 'webhook', 'worker key'
);
CREATE TABLE revocations (id TEXT PRIMARY KEY) WITHOUT ROWID
