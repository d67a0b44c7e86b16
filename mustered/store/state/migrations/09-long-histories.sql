CREATE INDEX records_secret ON records (kind, key) WHERE secret NOT NULL;
CREATE INDEX notices_member ON notices (member_id, read);
CREATE INDEX notices_unread ON notices (item_id) WHERE read = 0;
CREATE INDEX runs_agent_newest ON runs (agent_id);
CREATE INDEX runs_agent_started ON runs (agent_id, started);
CREATE INDEX runs_used ON runs (runtime, tokens, cost, ended) WHERE ended NOT NULL
