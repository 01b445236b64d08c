-- From `since` on, the budget has whatever part of the cluster its leader has in share_steps. A budget that names
-- itself has steps of its own again, and so does every leader.
CREATE TABLE share_links (
  cluster TEXT NOT NULL,
  budget BIGINT NOT NULL,
  since BIGINT NOT NULL,
  leader BIGINT NOT NULL,
  PRIMARY KEY (cluster, budget, since)
);
