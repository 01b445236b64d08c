ALTER TABLE jobs ADD COLUMN limit_from BIGINT NOT NULL DEFAULT 0;  -- How long it had worked when its time limit began.

ALTER TABLE programs ADD COLUMN script_in_base64 BIGINT NOT NULL DEFAULT 0;
ALTER TABLE programs ADD COLUMN signal_batch_only BIGINT NOT NULL DEFAULT 0;

ALTER TABLE jobs ADD COLUMN checkpoint_dir TEXT NOT NULL DEFAULT '';

-- What is known of a run's saves. A run that was never stopped and never saved has no row.
CREATE TABLE run_saves (
  job BIGINT NOT NULL,
  run BIGINT NOT NULL,
  known BIGINT NOT NULL,  -- Whether a run with no save really made none.
  pending BIGINT NOT NULL,  -- Its folders have yet to be read since it ended.
  saved_at BIGINT,
  file TEXT NOT NULL,
  cut_off BIGINT NOT NULL,
  asked_to_requeue BIGINT NOT NULL,
  log_bytes BIGINT,
  signal BIGINT,  -- This and the rest: NULL or empty where the engine cannot see processes.
  signalled TEXT NOT NULL,
  spared TEXT NOT NULL,
  other_signals TEXT NOT NULL,
  handled BIGINT NOT NULL,
  killed BIGINT NOT NULL,
  PRIMARY KEY (job, run)
);
CREATE INDEX run_saves_pending ON run_saves (job) WHERE pending = 1;
