-- What each person's requests had added to the store at that time, less what had been forgotten by then.
CREATE TABLE stored_bytes (
  person TEXT PRIMARY KEY,
  bytes BIGINT NOT NULL,
  counted_at BIGINT NOT NULL
);
