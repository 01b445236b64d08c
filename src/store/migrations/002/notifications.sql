-- What each person has asked to be told, with `bursar notify`.
CREATE TABLE subscriptions (
  person TEXT NOT NULL,
  address TEXT NOT NULL,
  format TEXT NOT NULL,
  events TEXT NOT NULL,
  trouble TEXT NOT NULL,  -- Why the last try to send there failed.
  PRIMARY KEY (person, address)
);

-- Messages that have yet to arrive, each as it is to be sent.
CREATE TABLE messages (
  id BIGINT PRIMARY KEY,
  person TEXT NOT NULL,
  address TEXT NOT NULL,
  body TEXT NOT NULL,
  made_at BIGINT NOT NULL
);
CREATE INDEX messages_by_address ON messages (person, address, id);

-- The events that a live array has already told of, since it tells of each only once.
CREATE TABLE array_events (
  array_key TEXT NOT NULL,
  event TEXT NOT NULL,
  PRIMARY KEY (array_key, event)
);
