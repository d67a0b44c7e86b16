CREATE TABLE calls (
    run_id TEXT, number INTEGER, call_id TEXT, result INTEGER, failed INTEGER, exit_code INTEGER,
    PRIMARY KEY (run_id, number)
) WITHOUT ROWID;
CREATE INDEX calls_result ON calls (run_id, result, call_id);
CREATE TABLE call_edits (run_id TEXT, number INTEGER, path TEXT, added INTEGER, removed INTEGER, patch TEXT);
CREATE INDEX call_edits_call ON call_edits (run_id, number);
CREATE TABLE call_pictures (run_id TEXT, number INTEGER, type TEXT, data BLOB);
CREATE INDEX call_pictures_call ON call_pictures (run_id, number);
CREATE TABLE changed_files (
    run_id TEXT, path TEXT, added INTEGER, removed INTEGER, PRIMARY KEY (run_id, path)
) WITHOUT ROWID;
CREATE TABLE transcript_sizes (run_id TEXT PRIMARY KEY, size INTEGER) WITHOUT ROWID;

-- The stored lines do not say which call a result answers. That is certain only where no other call was waiting.
-- Codex's edits had no result.
INSERT INTO calls (run_id, number, result)
SELECT run_id, number, CASE WHEN waiting = 1 AND next_kind = 'tool_result' THEN next_number END
FROM (
    SELECT run_id, number, kind, lead(kind) OVER run AS next_kind, lead(number) OVER run AS next_number,
        sum(CASE kind WHEN 'tool_call' THEN 1 ELSE -1 END) OVER run AS waiting
    FROM transcripts
    WHERE kind = 'tool_result' OR (kind = 'tool_call' AND text NOT GLOB 'edit [[]*')
    WINDOW run AS (PARTITION BY run_id ORDER BY number)
)
WHERE kind = 'tool_call'
