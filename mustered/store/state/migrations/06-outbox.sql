CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, service TEXT, address TEXT, key TEXT, part INTEGER, text TEXT, thread TEXT,
    member_id TEXT, item_id TEXT, courtesy INTEGER, created TEXT,
    status TEXT DEFAULT 'waiting', attempts INTEGER DEFAULT 0,
    tried TEXT, not_before TEXT, cause TEXT, message_id TEXT, UNIQUE (service, address, key, part)
);
CREATE INDEX outbox_status ON outbox (status, service, address);
CREATE INDEX outbox_tried ON outbox (service, address, tried);
CREATE INDEX outbox_member ON outbox (member_id, created);
ALTER TABLE notices ADD COLUMN page TEXT;
ALTER TABLE notices ADD COLUMN relayed INTEGER DEFAULT 0;
CREATE INDEX notices_unrelayed ON notices (id) WHERE NOT relayed
