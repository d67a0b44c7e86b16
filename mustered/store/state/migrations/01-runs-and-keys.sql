CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE credentials (
    id TEXT PRIMARY KEY, digest TEXT UNIQUE, kind TEXT, member_id TEXT, handle TEXT, name TEXT,
    created TEXT, expires TEXT, run_id TEXT
);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, status TEXT,
    agent_id TEXT, agent TEXT, item_id TEXT, ref TEXT, reasons TEXT,
    queued TEXT, not_before TEXT, chain TEXT, after_run TEXT, resumes TEXT,
    runtime TEXT, session TEXT, briefed_from TEXT, started TEXT, expires TEXT,
    handed_over TEXT, reached TEXT, finished TEXT, ended TEXT,
    steps INTEGER, tokens INTEGER, cost REAL, link TEXT, reply TEXT, note TEXT, receipt TEXT
);
CREATE INDEX runs_started ON runs (started);
CREATE INDEX runs_chain ON runs (chain);
CREATE INDEX runs_unreceipted ON runs (number) WHERE started NOT NULL AND item_id != '' AND receipt IS NOT status;
CREATE INDEX runs_agent ON runs (status, agent_id);
CREATE INDEX runs_item ON runs (item_id, agent_id);
CREATE TABLE transcripts (run_id TEXT, number INTEGER, time TEXT, kind TEXT, text TEXT, UNIQUE (run_id, number));
CREATE TABLE approvals (
    id TEXT PRIMARY KEY, run_id TEXT, tool TEXT, arguments TEXT, asked TEXT, decision TEXT, decided_by TEXT
);
CREATE INDEX approvals_run ON approvals (run_id);
CREATE TABLE records (kind TEXT, key TEXT, data TEXT, secret BLOB, PRIMARY KEY (kind, key));
CREATE TABLE movements (item_id TEXT PRIMARY KEY, moved TEXT) WITHOUT ROWID;
CREATE TABLE seen_actions (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT, member_id TEXT, key TEXT, kind TEXT, text TEXT, item_id TEXT,
    created TEXT, read INTEGER DEFAULT 0, UNIQUE (member_id, key)
)
