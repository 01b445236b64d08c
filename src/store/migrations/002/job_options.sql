ALTER TABLE jobs ADD COLUMN begin_at BIGINT;
ALTER TABLE jobs ADD COLUMN held_by TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN labels TEXT NOT NULL DEFAULT '[]';
ALTER TABLE jobs ADD COLUMN git_commit TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN git_clean BIGINT;
ALTER TABLE jobs ADD COLUMN notify_on TEXT NOT NULL DEFAULT '[]';
ALTER TABLE jobs ADD COLUMN notify_to TEXT NOT NULL DEFAULT '[]';

ALTER TABLE jobs ADD COLUMN checkpoint_of BIGINT;  -- The job whose checkpoint folder a resubmitted one has.
ALTER TABLE jobs ADD COLUMN inherited_folders TEXT NOT NULL DEFAULT '[]';
CREATE INDEX jobs_by_checkpoint ON jobs (checkpoint_of) WHERE checkpoint_of IS NOT NULL;

ALTER TABLE jobs ADD COLUMN engine_array TEXT NOT NULL DEFAULT '';
CREATE INDEX jobs_by_engine_array ON jobs (engine_array, ended_at) WHERE engine_array <> '';

ALTER TABLE programs ADD COLUMN mounts TEXT NOT NULL DEFAULT '[]';
