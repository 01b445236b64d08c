ALTER TABLE jobs ADD COLUMN failed_starts BIGINT NOT NULL DEFAULT 0;  -- In a row.
ALTER TABLE jobs ADD COLUMN retry_at BIGINT;  -- The end of the pause after the last of them.

-- From this format on, an element of programs.after_any and after_ok is an id, or [first, last] for a whole array.
