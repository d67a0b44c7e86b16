CREATE TABLE threads (id TEXT PRIMARY KEY, title TEXT, updated TEXT, place TEXT UNIQUE);
CREATE TABLE thread_people (thread_id TEXT, member_id TEXT, PRIMARY KEY (thread_id, member_id)) WITHOUT ROWID;
CREATE INDEX thread_people_member ON thread_people (member_id);
CREATE TABLE turns (
    number INTEGER PRIMARY KEY AUTOINCREMENT, thread_id TEXT, member_id TEXT, author TEXT, text TEXT, sent TEXT,
    address TEXT, status TEXT, agent TEXT, chain TEXT, reply TEXT, note TEXT, has_news INTEGER
);
CREATE INDEX turns_thread ON turns (thread_id);
CREATE INDEX turns_open ON turns (number) WHERE status IN ('waiting', 'working');
CREATE INDEX turns_news ON turns (number) WHERE has_news;
CREATE TABLE slack_messages (id TEXT PRIMARY KEY, seen TEXT) WITHOUT ROWID
