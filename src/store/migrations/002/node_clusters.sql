-- A node's name is unique only in its cluster.

ALTER TABLE bookings ADD COLUMN cluster TEXT NOT NULL DEFAULT '';
UPDATE bookings SET cluster = COALESCE(
  (SELECT MIN(n.cluster) FROM nodes n WHERE SUBSTR(bookings.nodes, 3, LENGTH(n.name) + 1) = n.name || '"'), '');

ALTER TABLE node_health RENAME TO old_node_health;
CREATE TABLE node_health (
  cluster TEXT NOT NULL,  -- Empty for a node that had left before this format.
  node TEXT NOT NULL,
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
  saw_person BIGINT NOT NULL,
  CONSTRAINT node_health_key PRIMARY KEY (cluster, node)
);
INSERT INTO node_health
  SELECT COALESCE(n.cluster, ''), h.* FROM old_node_health h LEFT JOIN nodes n ON n.name = h.node;
DROP TABLE old_node_health;

ALTER TABLE nodes RENAME TO old_nodes;
CREATE TABLE nodes (
  name TEXT NOT NULL,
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
  place BIGINT NOT NULL,  -- The order in which they were first seen, which breaks ties in placement.
  CONSTRAINT nodes_key PRIMARY KEY (cluster, name)
);
INSERT INTO nodes SELECT * FROM old_nodes;
DROP TABLE old_nodes;
CREATE INDEX nodes_by_place ON nodes (place);
