CREATE TABLE pulls (repository TEXT, number INTEGER, state TEXT, data TEXT, PRIMARY KEY (repository, number));
CREATE INDEX pulls_state ON pulls (state);
CREATE TABLE pull_items (
    item_id TEXT, repository TEXT, number INTEGER, approves INTEGER,
    UNIQUE (item_id, repository, number)
);
CREATE INDEX pull_items_pull ON pull_items (repository, number);
CREATE TABLE code_commits (
    item_id TEXT, id TEXT, subject TEXT, author TEXT, time TEXT, merged INTEGER, PRIMARY KEY (item_id, id)
);
CREATE TABLE code_branches (repository TEXT, name TEXT, item_id TEXT, tip TEXT, PRIMARY KEY (item_id, repository, name));
CREATE TABLE code_news (
    key TEXT PRIMARY KEY, item_id TEXT, outcome TEXT, text TEXT, head_commit TEXT, told INTEGER DEFAULT 0
);
CREATE INDEX code_news_untold ON code_news (item_id) WHERE NOT told;
CREATE INDEX code_commits_id ON code_commits (id)
