-- While a job that had been eligible was held back again, and so asked for nothing.
CREATE TABLE job_pauses (
  job BIGINT NOT NULL,
  since BIGINT NOT NULL,
  ended_at BIGINT,
  PRIMARY KEY (job, since)
);
CREATE INDEX job_pauses_by_end ON job_pauses (ended_at);
