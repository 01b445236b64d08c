-- GPU time that others lost for a budget's jobs, in the ledger's units. Only the last window is kept.
CREATE TABLE harms (
  done_at BIGINT NOT NULL,
  cluster TEXT NOT NULL,
  budget BIGINT NOT NULL,
  amount BIGINT NOT NULL,
  PRIMARY KEY (done_at, cluster, budget)
);
