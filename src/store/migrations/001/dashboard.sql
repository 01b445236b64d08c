-- From `since` on, waiting jobs ask for this many GPUs. Sampled every few seconds, for the chart of demand.
CREATE TABLE queue_steps (
  cluster TEXT NOT NULL,
  since BIGINT NOT NULL,
  gpus BIGINT NOT NULL,
  PRIMARY KEY (cluster, since)
);
