-- What bursar itself holds against a node. A node that was never out has no row.
CREATE TABLE node_health (
  node TEXT PRIMARY KEY,
  drained_at BIGINT,  -- NULL without an operator's drain.
  drain_person TEXT NOT NULL,
  drain_reason TEXT NOT NULL,
  drain_by BIGINT,
  failed_at BIGINT,  -- NULL without a fault.
  fault_reason TEXT NOT NULL,
  fault_stage TEXT NOT NULL,
  fault_lasting BIGINT NOT NULL,
  repairs BIGINT NOT NULL,
  repaired_at BIGINT NOT NULL,
  recent_faults TEXT NOT NULL,
  in_outage BIGINT NOT NULL,
  saw_fault BIGINT NOT NULL,  -- This and the next: during that outage.
  saw_person BIGINT NOT NULL
);

CREATE TABLE node_outages (
  node TEXT NOT NULL,
  cluster TEXT NOT NULL,
  started_at BIGINT NOT NULL,
  ended_at BIGINT,
  source TEXT NOT NULL,
  reason TEXT NOT NULL,
  needed_person BIGINT  -- NULL until it ends, and for one that the engine began and ended.
);
CREATE INDEX node_outages_by_end ON node_outages (ended_at);
