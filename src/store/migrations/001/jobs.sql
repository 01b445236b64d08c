CREATE TABLE jobs (
  id BIGINT PRIMARY KEY,
  person TEXT NOT NULL,
  uid BIGINT,
  gid BIGINT NOT NULL,
  submitted_at BIGINT NOT NULL,
  program BIGINT,  -- NULL for a job that was submitted to its engine.
  terminal BIGINT NOT NULL,
  webhook TEXT NOT NULL,
  array_id BIGINT,
  array_index BIGINT,
  array_limit BIGINT,
  name TEXT NOT NULL,
  budget BIGINT NOT NULL,
  nodes BIGINT NOT NULL,
  gpus BIGINT NOT NULL,  -- This and the next two: on each node.
  millicpus BIGINT NOT NULL,
  memory_mib BIGINT NOT NULL,
  gpu_type TEXT NOT NULL,
  clusters TEXT NOT NULL,
  allowed_nodes TEXT,
  min_runtime BIGINT NOT NULL,
  grace BIGINT NOT NULL,
  restart BIGINT NOT NULL,
  priority BIGINT NOT NULL,
  put_first BIGINT NOT NULL,
  resume BIGINT NOT NULL,
  time_limit BIGINT,
  retries BIGINT NOT NULL,
  state TEXT NOT NULL,
  hold TEXT NOT NULL,
  cluster TEXT NOT NULL,
  handle TEXT NOT NULL,
  log_location TEXT NOT NULL,
  runs BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  worked BIGINT NOT NULL,  -- In the runs that have ended.
  eligible_at BIGINT,  -- When it was first free of every hold.
  started_at BIGINT,
  ended_at BIGINT,
  end_cause TEXT,
  exit_code BIGINT,
  note TEXT NOT NULL
);
CREATE INDEX jobs_by_end ON jobs (ended_at);
CREATE INDEX jobs_by_person ON jobs (person, id);
CREATE INDEX jobs_by_array ON jobs (array_id) WHERE array_id IS NOT NULL;

-- What jobs run. The jobs of an array share one.
CREATE TABLE programs (
  id BIGINT PRIMARY KEY,
  command TEXT NOT NULL,
  script TEXT NOT NULL,
  directory TEXT NOT NULL,
  environment BIGINT NOT NULL,
  output TEXT NOT NULL,
  error TEXT NOT NULL,
  image TEXT NOT NULL,
  namespace TEXT NOT NULL,
  signal BIGINT NOT NULL,
  by_administrator BIGINT NOT NULL,
  after_any TEXT NOT NULL,
  after_ok TEXT NOT NULL
);

-- Apart from programs, since one person's jobs mostly share one.
CREATE TABLE environments (
  id BIGINT PRIMARY KEY,
  variables TEXT NOT NULL
);

-- Jobs that bursar ended and their engines may still have, so that a restart does not take them for new ones.
CREATE TABLE discards (
  job BIGINT PRIMARY KEY,
  cluster TEXT NOT NULL,
  handle TEXT NOT NULL,
  reason TEXT NOT NULL,
  ended_at BIGINT NOT NULL
);
CREATE INDEX discards_by_handle ON discards (handle);

CREATE TABLE idempotency_keys (
  person TEXT NOT NULL,
  name TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  job BIGINT NOT NULL,
  jobs BIGINT NOT NULL,
  made_at BIGINT NOT NULL,
  PRIMARY KEY (person, name)
);

-- In shadow mode: a run that bursar would have started or stopped, while the engine did not.
CREATE TABLE differences (
  id BIGINT PRIMARY KEY,
  job BIGINT NOT NULL,
  run BIGINT NOT NULL,
  kind TEXT NOT NULL,
  since BIGINT NOT NULL,
  settled_at BIGINT,  -- When the engine started or ended that run, or the job ended.
  detail TEXT NOT NULL
);
CREATE UNIQUE INDEX differences_by_job ON differences (job, run, kind);
CREATE INDEX differences_by_time ON differences (since);
