-- What was sampled of each job in each hour, in GPU-milliseconds.
CREATE TABLE gpu_use (
  hour BIGINT NOT NULL,
  job BIGINT NOT NULL,
  budget BIGINT NOT NULL,
  cluster TEXT NOT NULL,
  person TEXT NOT NULL,
  measured BIGINT NOT NULL,
  busy BIGINT NOT NULL,  -- Weighted by utilization, in thousandths.
  idle BIGINT NOT NULL,
  PRIMARY KEY (hour, job, budget)
);

-- The last sample of each job that is running.
CREATE TABLE gpu_samples (
  job BIGINT PRIMARY KEY,
  sampled_at BIGINT NOT NULL,
  stale_at BIGINT NOT NULL,
  utilization DOUBLE PRECISION NOT NULL,
  idle_gpus BIGINT NOT NULL,
  idle_since BIGINT,  -- Since when some of its GPUs have been idle.
  all_idle_since BIGINT
);
