-- Times are milliseconds on the server's clock, which never steps. Lists are JSON.

CREATE TABLE facts (
  name TEXT PRIMARY KEY,
  value TEXT NOT NULL
);

-- A run is charged rate * (ended_at - started_at), if it started and was not refunded.
CREATE TABLE runs (
  job BIGINT NOT NULL,
  number BIGINT NOT NULL,
  cluster TEXT NOT NULL,
  budget BIGINT NOT NULL,
  person TEXT NOT NULL,
  nodes TEXT NOT NULL,
  gpus BIGINT NOT NULL,
  rate BIGINT NOT NULL,
  funded BIGINT NOT NULL,
  debug_lane BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  started BIGINT NOT NULL,
  protected_until BIGINT NOT NULL,
  ended_at BIGINT,
  refunded BIGINT NOT NULL,
  ending TEXT NOT NULL,
  exit_code BIGINT,
  note TEXT NOT NULL,
  devices TEXT NOT NULL,
  stop_at BIGINT,
  stop_cause TEXT,
  stop_for_job BIGINT,
  stop_note TEXT,
  stopped_budget BIGINT,
  stopped_standing DOUBLE PRECISION,
  favoured_budget BIGINT,
  favoured_standing DOUBLE PRECISION,
  PRIMARY KEY (job, number)
);
CREATE INDEX runs_by_end ON runs (ended_at);

-- From `since` on, the budget has this part of the cluster, in billionths.
CREATE TABLE share_steps (
  cluster TEXT NOT NULL,
  budget BIGINT NOT NULL,
  since BIGINT NOT NULL,
  whole BIGINT NOT NULL,
  own BIGINT NOT NULL,
  PRIMARY KEY (cluster, budget, since)
);

CREATE TABLE capacity_steps (
  cluster TEXT NOT NULL,
  since BIGINT NOT NULL,
  gpus BIGINT NOT NULL,
  out_of_service BIGINT NOT NULL,
  held_by_others BIGINT NOT NULL,
  in_service BIGINT NOT NULL,
  PRIMARY KEY (cluster, since)
);

-- The bookings that stand.
CREATE TABLE bookings (
  job BIGINT PRIMARY KEY,
  made_at BIGINT NOT NULL,
  start_by BIGINT NOT NULL,
  nodes TEXT NOT NULL,
  cause TEXT NOT NULL
);

-- Each node as its engine last reported it.
CREATE TABLE nodes (
  name TEXT PRIMARY KEY,
  cluster TEXT NOT NULL,
  gpus BIGINT NOT NULL,
  millicpus BIGINT NOT NULL,
  memory_mib BIGINT NOT NULL,
  gpu_type TEXT NOT NULL,
  rack TEXT NOT NULL,
  service TEXT NOT NULL,
  reason TEXT NOT NULL,
  held_gpus BIGINT NOT NULL,
  held_millicpus BIGINT NOT NULL,
  held_memory_mib BIGINT NOT NULL,
  place BIGINT NOT NULL  -- The order in which they were first seen, which breaks ties in placement.
);
CREATE INDEX nodes_by_place ON nodes (place);
