ALTER TABLE jobs ADD COLUMN max_nodes BIGINT NOT NULL DEFAULT 0;  -- Zero unless it has a range of nodes.
