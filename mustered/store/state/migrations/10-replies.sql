CREATE TABLE replies (id TEXT PRIMARY KEY, asked TEXT, sealed BLOB);
CREATE INDEX replies_asked ON replies (asked)
