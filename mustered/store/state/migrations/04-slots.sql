CREATE TABLE slots (key TEXT, time TEXT, outcome TEXT, note TEXT, made TEXT, since TEXT, UNIQUE (key, time));
CREATE INDEX slots_firing ON slots (key) WHERE outcome = 'firing'
