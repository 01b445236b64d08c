-- In shadow mode: the jobs that their engine held before they first ran, as for a dependency. Their wait for GPUs
-- began at `lifted_at`, which is NULL while the hold lasts.
CREATE TABLE engine_holds (
  job BIGINT PRIMARY KEY,
  lifted_at BIGINT
);
