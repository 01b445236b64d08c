CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  hash TEXT NOT NULL,  -- SHA-256 of the secret, which is never stored.
  kind TEXT NOT NULL,
  person TEXT NOT NULL,
  name TEXT NOT NULL,
  read_only BIGINT NOT NULL,
  created_by TEXT NOT NULL,
  parent_id TEXT NOT NULL,  -- The token that was used to make it, or empty.
  created BIGINT NOT NULL,
  expires BIGINT NOT NULL
);
