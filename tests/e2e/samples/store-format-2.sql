-- Written by make-sample.
BEGIN TRANSACTION;
CREATE TABLE array_events (
  array_key TEXT NOT NULL,
  event TEXT NOT NULL,
  PRIMARY KEY (array_key, event)
);
CREATE TABLE bookings (
  job INTEGER PRIMARY KEY,
  made_at BIGINT NOT NULL,
  start_by BIGINT NOT NULL,
  nodes TEXT NOT NULL,
  cause TEXT NOT NULL
, cluster TEXT NOT NULL DEFAULT '', slots TEXT NOT NULL DEFAULT '[]');
CREATE TABLE budget_answers (
  person TEXT NOT NULL,
  name TEXT NOT NULL,
  request TEXT NOT NULL,
  status BIGINT NOT NULL,
  body TEXT NOT NULL,
  made_at BIGINT NOT NULL,
  PRIMARY KEY (person, name)
);
CREATE TABLE budget_changes (
  id INTEGER PRIMARY KEY,
  made_at BIGINT NOT NULL,
  person TEXT NOT NULL,  -- Empty for the server itself.
  action TEXT NOT NULL,
  reason TEXT NOT NULL,
  edits TEXT NOT NULL,  -- JSON: each budget's definition before and after.
  loan BIGINT,
  reverts BIGINT,
  reverted_by BIGINT
, operation TEXT NOT NULL DEFAULT '');
INSERT INTO "budget_changes" VALUES(1,1798901346126,'','seed','from /state.csv','[{"before":{"id":1,"path":"lab","retired":true,"grants":{}},"after":{"id":1,"path":"lab","retired":false,"grants":{"":{"share":"1"}}}},{"before":{"id":2,"path":"lab/a","retired":true,"grants":{}},"after":{"id":2,"path":"lab/a","retired":false,"grants":{"":{"share":"1"}}}},{"before":{"id":3,"path":"lab/b","retired":true,"grants":{}},"after":{"id":3,"path":"lab/b","retired":false,"grants":{"":{"share":"1"}}}}]',NULL,NULL,NULL,'');
INSERT INTO "budget_changes" VALUES(2,1798901346165,'root','set','a deadline','[{"before":{"id":3,"path":"lab/b","retired":false,"grants":{"":{"share":"1"}}},"after":{"id":3,"path":"lab/b","retired":false,"grants":{"":{"share":"2"}}}}]',NULL,NULL,NULL,'');
CREATE TABLE budget_grants (
  budget INTEGER PRIMARY KEY,
  amount BIGINT NOT NULL,
  started_at BIGINT NOT NULL,
  until_at BIGINT,  -- On the wall clock.
  stage TEXT NOT NULL,
  person TEXT NOT NULL,
  reason TEXT NOT NULL
);
CREATE TABLE budget_loans (
  id INTEGER PRIMARY KEY,
  lender BIGINT NOT NULL,
  borrower BIGINT NOT NULL,
  cluster TEXT NOT NULL,
  amount BIGINT NOT NULL,  -- In billionths of the cluster.
  person TEXT NOT NULL,
  reason TEXT NOT NULL,
  made_at BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  ended_at BIGINT,
  made_by_change BIGINT NOT NULL
);
CREATE TABLE budget_plans (
  id INTEGER PRIMARY KEY,
  made_by_change BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  person TEXT NOT NULL,
  administrator BIGINT NOT NULL,
  reason TEXT NOT NULL,
  edits TEXT NOT NULL,  -- JSON, as in budget_changes.
  restates TEXT NOT NULL,
  loan TEXT NOT NULL,  -- JSON, or empty.
  ends_change BIGINT,
  state TEXT NOT NULL,
  problem TEXT NOT NULL,
  done_by_change BIGINT
);
CREATE TABLE budget_requests (
  id INTEGER PRIMARY KEY,
  budget BIGINT NOT NULL,
  cluster TEXT NOT NULL,
  share TEXT NOT NULL,
  lender BIGINT,  -- This and the next: for a loan.
  due_at BIGINT,
  person TEXT NOT NULL,
  reason TEXT NOT NULL,
  made_at BIGINT NOT NULL,
  state TEXT NOT NULL,
  decided_by TEXT NOT NULL,
  decided_at BIGINT,
  decision_reason TEXT NOT NULL,
  granted_by_change BIGINT
, operation TEXT NOT NULL DEFAULT '');
CREATE TABLE budgets (
  id INTEGER PRIMARY KEY,
  definition TEXT NOT NULL  -- JSON: its path, its grants by cluster, and its people.
);
INSERT INTO "budgets" VALUES(1,'{"id":1,"path":"lab","retired":false,"grants":{"":{"share":"1"}}}');
INSERT INTO "budgets" VALUES(2,'{"id":2,"path":"lab/a","retired":false,"grants":{"":{"share":"1"}}}');
INSERT INTO "budgets" VALUES(3,'{"id":3,"path":"lab/b","retired":false,"grants":{"":{"share":"2"}}}');
CREATE TABLE capacity_steps (
  cluster TEXT NOT NULL,
  since BIGINT NOT NULL,
  gpus BIGINT NOT NULL,
  out_of_service BIGINT NOT NULL,
  held_by_others BIGINT NOT NULL,
  in_service BIGINT NOT NULL,
  PRIMARY KEY (cluster, since)
);
INSERT INTO "capacity_steps" VALUES('main',1798901346129,2,0,0,2000);
INSERT INTO "capacity_steps" VALUES('main',1798901346132,2,1,0,1000);
CREATE TABLE closed_lines (
  closing BIGINT NOT NULL,
  part BIGINT NOT NULL,
  lines TEXT NOT NULL,  -- JSON: some thousands of the bill's lines.
  PRIMARY KEY (closing, part)
);
CREATE TABLE closings (
  id INTEGER PRIMARY KEY,
  month TEXT NOT NULL,
  began_at BIGINT NOT NULL,
  ended_at BIGINT NOT NULL,
  person TEXT NOT NULL,
  reason TEXT NOT NULL,
  made_at BIGINT NOT NULL,
  made_by_change BIGINT,  -- NULL while its lines are being stored.
  reopened BIGINT NOT NULL,
  budgets TEXT NOT NULL  -- JSON: each one's id and path then.
);
CREATE TABLE default_budgets (
  person TEXT PRIMARY KEY,
  budget BIGINT NOT NULL
);
CREATE TABLE departures (
  person TEXT PRIMARY KEY,
  last_job BIGINT NOT NULL,
  note TEXT NOT NULL
);
CREATE TABLE differences (
  id INTEGER PRIMARY KEY,
  job BIGINT NOT NULL,
  run BIGINT NOT NULL,
  kind TEXT NOT NULL,
  since BIGINT NOT NULL,
  settled_at BIGINT,  -- When the engine started or ended that run, or the job ended.
  detail TEXT NOT NULL
);
CREATE TABLE discards (
  job INTEGER PRIMARY KEY,
  cluster TEXT NOT NULL,
  handle TEXT NOT NULL,
  reason TEXT NOT NULL,
  ended_at BIGINT NOT NULL
);
CREATE TABLE engine_holds (
  job INTEGER PRIMARY KEY,
  lifted_at BIGINT
);
CREATE TABLE environments (
  id INTEGER PRIMARY KEY,
  variables TEXT NOT NULL
);
INSERT INTO "environments" VALUES(1,'[]');
CREATE TABLE facts (
  name TEXT PRIMARY KEY,
  value TEXT NOT NULL
);
INSERT INTO "facts" VALUES('format','2');
INSERT INTO "facts" VALUES('store_id','22dad7657da566c7');
INSERT INTO "facts" VALUES('budgets_configured','1');
INSERT INTO "facts" VALUES('prices_read','1');
INSERT INTO "facts" VALUES('clock','1798864584093 0 1798901346127 an-earlier-boot');
CREATE TABLE gpu_history (
  job BIGINT NOT NULL,
  node TEXT NOT NULL,
  gpu BIGINT NOT NULL,
  step_at BIGINT NOT NULL,
  person TEXT NOT NULL,
  from_at BIGINT NOT NULL,
  to_at BIGINT NOT NULL,
  measured BIGINT NOT NULL,  -- Milliseconds.
  busy BIGINT NOT NULL,  -- The same, weighted by utilization in thousandths.
  memory_mib BIGINT,  -- The most.
  PRIMARY KEY (job, node, gpu, step_at)
);
CREATE TABLE gpu_samples (
  job INTEGER PRIMARY KEY,
  sampled_at BIGINT NOT NULL,
  stale_at BIGINT NOT NULL,
  utilization DOUBLE PRECISION NOT NULL,
  idle_gpus BIGINT NOT NULL,
  idle_since BIGINT,  -- Since when some of its GPUs have been idle.
  all_idle_since BIGINT
);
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
CREATE TABLE harms (
  done_at BIGINT NOT NULL,
  cluster TEXT NOT NULL,
  budget BIGINT NOT NULL,
  amount BIGINT NOT NULL,
  PRIMARY KEY (done_at, cluster, budget)
);
CREATE TABLE idempotency_keys (
  person TEXT NOT NULL,
  name TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  job BIGINT NOT NULL,
  jobs BIGINT NOT NULL,
  made_at BIGINT NOT NULL,
  PRIMARY KEY (person, name)
);
CREATE TABLE job_pauses (
  job BIGINT NOT NULL,
  since BIGINT NOT NULL,
  ended_at BIGINT,
  PRIMARY KEY (job, since)
);
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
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
, by_namespace BIGINT NOT NULL DEFAULT 0, failed_starts BIGINT NOT NULL DEFAULT 0, retry_at BIGINT, begin_at BIGINT, held_by TEXT NOT NULL DEFAULT '', labels TEXT NOT NULL DEFAULT '[]', git_commit TEXT NOT NULL DEFAULT '', git_clean BIGINT, notify_on TEXT NOT NULL DEFAULT '[]', notify_to TEXT NOT NULL DEFAULT '[]', checkpoint_of BIGINT, inherited_folders TEXT NOT NULL DEFAULT '[]', engine_array TEXT NOT NULL DEFAULT '', limit_from BIGINT NOT NULL DEFAULT 0, checkpoint_dir TEXT NOT NULL DEFAULT '', expired BIGINT NOT NULL DEFAULT 0, max_nodes BIGINT NOT NULL DEFAULT 0, notebook BIGINT NOT NULL DEFAULT 0, gpu_memory_mib BIGINT NOT NULL DEFAULT 0, reservation BIGINT, reservation_name TEXT NOT NULL DEFAULT '', roles TEXT NOT NULL DEFAULT '[]', role_gpus BIGINT NOT NULL DEFAULT 0, idle_only BIGINT NOT NULL DEFAULT 0, on_preempt TEXT NOT NULL DEFAULT 'restart', idle BIGINT NOT NULL DEFAULT 0, suspended BIGINT NOT NULL DEFAULT 0);
INSERT INTO "jobs" VALUES(1,'root',0,0,1798901346133,1,0,'',NULL,NULL,NULL,'train',2,1,1,0,0,'','["main"]',NULL,0,30000,60000,0,0,1,NULL,0,'completed','none','main','','',2,0,17,1798901346133,1798901346135,1798901346158,'exited',0,'',0,0,NULL,NULL,'','[]','',NULL,'[]','[]',NULL,'[]','',0,'',0,0,0,0,NULL,'','[]',0,0,'restart',0,0);
INSERT INTO "jobs" VALUES(2,'root',0,0,1798901346149,2,0,'',NULL,NULL,NULL,'rival',3,1,1,0,0,'','["main"]',NULL,3600000,30000,60000,0,0,1,NULL,0,'failed','none','main','','',1,0,1,1798901346149,1798901346154,1798901346155,'exited',3,'',0,0,NULL,NULL,'','[]','',NULL,'[]','[]',NULL,'[]','',0,'',0,0,0,0,NULL,'','[]',0,0,'restart',0,0);
INSERT INTO "jobs" VALUES(3,'root',0,0,1798901346162,3,0,'',NULL,NULL,NULL,'waiting',2,2,1,0,0,'','["main"]',NULL,3600000,30000,60000,0,0,1,NULL,0,'queued','none','','','',0,0,0,1798901346162,NULL,NULL,NULL,NULL,'',0,0,NULL,NULL,'','[]','',NULL,'[]','[]',NULL,'[]','',0,'',0,0,0,0,NULL,'','[]',0,0,'restart',0,0);
CREATE TABLE messages (
  id INTEGER PRIMARY KEY,
  person TEXT NOT NULL,
  address TEXT NOT NULL,
  body TEXT NOT NULL,
  made_at BIGINT NOT NULL
);
CREATE TABLE node_health (
  cluster TEXT NOT NULL,  -- Empty for a node that had left before this format.
  node TEXT NOT NULL,
  drained_at BIGINT,  -- NULL without an operator's drain.
  drain_person TEXT NOT NULL,
  drain_reason TEXT NOT NULL,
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
INSERT INTO "node_health" VALUES('main','node2',1798901346132,'root','a new fan',NULL,'','out',0,0,0,'[]',1,0,1);
CREATE TABLE node_outages (
  node TEXT NOT NULL,
  cluster TEXT NOT NULL,
  started_at BIGINT NOT NULL,
  ended_at BIGINT,
  source TEXT NOT NULL,
  reason TEXT NOT NULL,
  needed_person BIGINT  -- NULL until it ends, and for one that the engine began and ended.
);
INSERT INTO "node_outages" VALUES('node2','main',1798901346132,NULL,'operator','a new fan',NULL);
CREATE TABLE node_windows (
  id BIGINT NOT NULL,
  cluster TEXT NOT NULL,
  node TEXT NOT NULL,
  person TEXT NOT NULL,
  reason TEXT NOT NULL,
  made_at BIGINT NOT NULL,
  begins_at BIGINT NOT NULL,
  ends_at BIGINT,  -- NULL until a person ends it.
  PRIMARY KEY (id, cluster, node)
);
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
  place BIGINT NOT NULL, gpu_memory_mib BIGINT NOT NULL DEFAULT 0, held_slots TEXT NOT NULL DEFAULT '[]', gpu_size BIGINT NOT NULL DEFAULT 1000,  -- The order in which they were first seen, which breaks ties in placement.
  CONSTRAINT nodes_key PRIMARY KEY (cluster, name)
);
INSERT INTO "nodes" VALUES('node1','main',1,0,0,'','','up','',0,0,0,1,81920,'[]',1000);
INSERT INTO "nodes" VALUES('node2','main',1,0,0,'','','up','',0,0,0,2,81920,'[]',1000);
CREATE TABLE price_steps (
  id INTEGER PRIMARY KEY,
  since BIGINT NOT NULL,
  configured BIGINT NOT NULL,  -- It was read from the configuration.
  name TEXT NOT NULL,
  gpu_type TEXT NOT NULL,  -- This and the next: for a rate.
  cluster TEXT NOT NULL,
  value TEXT NOT NULL  -- Empty for none.
);
CREATE TABLE programs (
  id INTEGER PRIMARY KEY,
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
, mounts TEXT NOT NULL DEFAULT '[]', script_in_base64 BIGINT NOT NULL DEFAULT 0, signal_batch_only BIGINT NOT NULL DEFAULT 0);
INSERT INTO "programs" VALUES(1,'["/bin/sh","-c","echo began; [ $BURSAR_RUN = 2 ] || exec sleep 600"]','','/',1,'','','','',15,1,'[]','[]','[]',0,0);
INSERT INTO "programs" VALUES(2,'["/bin/sh","-c","exit 3"]','','/',1,'','','','',15,1,'[]','[]','[]',0,0);
INSERT INTO "programs" VALUES(3,'["/bin/sh","-c","true"]','','/',1,'','','','',15,1,'[]','[]','[]',0,0);
CREATE TABLE queue_steps (
  cluster TEXT NOT NULL,
  since BIGINT NOT NULL,
  gpus BIGINT NOT NULL,
  PRIMARY KEY (cluster, since)
);
CREATE TABLE reservations (
  id INTEGER PRIMARY KEY,
  series BIGINT NOT NULL,  -- The id of its first occurrence.
  name TEXT NOT NULL,
  reason TEXT NOT NULL,
  made_at BIGINT NOT NULL,
  budget BIGINT NOT NULL,
  person TEXT NOT NULL,
  cluster TEXT NOT NULL,
  gpus BIGINT NOT NULL,
  gpu_type TEXT NOT NULL,
  begins_at BIGINT NOT NULL,
  ends_at BIGINT NOT NULL,
  nodes_wanted BIGINT NOT NULL,
  gpus_each BIGINT NOT NULL,
  millicpus_each BIGINT NOT NULL,
  memory_mib_each BIGINT NOT NULL,
  rate BIGINT NOT NULL,
  nodes TEXT NOT NULL,
  nodes_from TEXT NOT NULL,  -- For each of those.
  settled BIGINT NOT NULL,
  saved_at BIGINT NOT NULL
);
CREATE TABLE run_saves (
  job BIGINT NOT NULL,
  run BIGINT NOT NULL,
  known BIGINT NOT NULL,  -- Whether a run with no save really made none.
  pending BIGINT NOT NULL,  -- Its folders have yet to be read since it ended.
  saved_at BIGINT,
  file TEXT NOT NULL,
  cut_off BIGINT NOT NULL,
  asked_to_requeue BIGINT NOT NULL,
  log_bytes BIGINT,
  signal BIGINT,  -- This and the rest: NULL or empty where the engine cannot see processes.
  signalled TEXT NOT NULL,
  spared TEXT NOT NULL,
  other_signals TEXT NOT NULL,
  handled BIGINT NOT NULL,
  killed BIGINT NOT NULL,
  PRIMARY KEY (job, run)
);
INSERT INTO "run_saves" VALUES(1,1,0,0,NULL,'',0,0,6,15,'["sleep"]','[]','[]',0,0);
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
  favoured_standing DOUBLE PRECISION, slots TEXT NOT NULL DEFAULT '[]', gpu_part BIGINT NOT NULL DEFAULT 1000, reservation BIGINT, stop_for_reservation BIGINT, role_nodes TEXT NOT NULL DEFAULT '[]', role_gpus TEXT NOT NULL DEFAULT '[]', gpu_type TEXT NOT NULL DEFAULT '', millicpus BIGINT,
  PRIMARY KEY (job, number)
);
INSERT INTO "runs" VALUES(1,1,'main',2,'root','["node1"]',1,0,0,0,1798901346135,1,1798901346135,1798901346151,0,'stopped',143,'','[[0]]',1798901346150,'funded_job',2,'',2,0.0,3,0.0,'[[0]]',1000,NULL,NULL,'[]','[]','',NULL);
INSERT INTO "runs" VALUES(2,1,'main',3,'root','["node1"]',1,1000,1,0,1798901346154,1,1798904946154,1798901346155,0,'exited',3,'','[[0]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[[0]]',1000,NULL,NULL,'[]','[]','',NULL);
INSERT INTO "runs" VALUES(1,2,'main',2,'root','["node1"]',1,0,0,0,1798901346157,1,1798901346157,1798901346158,0,'exited',0,'','[[0]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[[0]]',1000,NULL,NULL,'[]','[]','',NULL);
CREATE TABLE share_links (
  cluster TEXT NOT NULL,
  budget BIGINT NOT NULL,
  since BIGINT NOT NULL,
  leader BIGINT NOT NULL,
  PRIMARY KEY (cluster, budget, since)
);
INSERT INTO "share_links" VALUES('main',3,1798901346129,2);
INSERT INTO "share_links" VALUES('main',3,1798901346165,3);
CREATE TABLE share_steps (
  cluster TEXT NOT NULL,
  budget BIGINT NOT NULL,
  since BIGINT NOT NULL,
  whole BIGINT NOT NULL,
  own BIGINT NOT NULL,
  PRIMARY KEY (cluster, budget, since)
);
INSERT INTO "share_steps" VALUES('main',1,1798901346129,1000000000,0);
INSERT INTO "share_steps" VALUES('main',2,1798901346129,500000000,500000000);
INSERT INTO "share_steps" VALUES('main',2,1798901346165,333333333,333333333);
INSERT INTO "share_steps" VALUES('main',3,1798901346165,666666666,666666666);
CREATE TABLE stored_bytes (
  person TEXT PRIMARY KEY,
  bytes BIGINT NOT NULL,
  counted_at BIGINT NOT NULL
);
CREATE TABLE subscriptions (
  person TEXT NOT NULL,
  address TEXT NOT NULL,
  format TEXT NOT NULL,
  events TEXT NOT NULL,
  trouble TEXT NOT NULL,  -- Why the last try to send there failed.
  PRIMARY KEY (person, address)
);
CREATE TABLE suspensions (
  job INTEGER PRIMARY KEY,
  cluster TEXT NOT NULL,
  node TEXT NOT NULL,
  slots TEXT NOT NULL,
  memory_mib BIGINT NOT NULL
);
CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  hash TEXT NOT NULL,  -- SHA-256 of the secret, which is never stored.
  kind TEXT NOT NULL,
  person TEXT NOT NULL,
  name TEXT NOT NULL,
  read_only BIGINT NOT NULL,
  created_by TEXT NOT NULL,
  parent_id TEXT NOT NULL,  -- The token that was used to make it, or empty.
  created BIGINT NOT NULL,
  expires BIGINT NOT NULL
);
CREATE TABLE unused_steps (
  reservation BIGINT NOT NULL,
  since BIGINT NOT NULL,
  rate BIGINT NOT NULL,
  gpus BIGINT NOT NULL,
  PRIMARY KEY (reservation, since)
);
CREATE INDEX node_outages_by_end ON node_outages (ended_at);
CREATE INDEX jobs_by_end ON jobs (ended_at);
CREATE INDEX jobs_by_person ON jobs (person, id);
CREATE INDEX jobs_by_array ON jobs (array_id) WHERE array_id IS NOT NULL;
CREATE INDEX discards_by_handle ON discards (handle);
CREATE UNIQUE INDEX differences_by_job ON differences (job, run, kind);
CREATE INDEX differences_by_time ON differences (since);
CREATE INDEX runs_by_end ON runs (ended_at);
CREATE INDEX budget_plans_by_state ON budget_plans (state, due_at);
CREATE INDEX budget_loans_by_end ON budget_loans (ended_at, due_at);
CREATE INDEX gpu_history_by_person ON gpu_history (person, job);
CREATE INDEX gpu_history_by_age ON gpu_history (step_at);
CREATE INDEX jobs_by_checkpoint ON jobs (checkpoint_of) WHERE checkpoint_of IS NOT NULL;
CREATE INDEX jobs_by_engine_array ON jobs (engine_array, ended_at) WHERE engine_array <> '';
CREATE INDEX job_pauses_by_end ON job_pauses (ended_at);
CREATE INDEX run_saves_pending ON run_saves (job) WHERE pending = 1;
CREATE INDEX jobs_to_expire ON jobs (ended_at) WHERE expired = 0 AND ended_at IS NOT NULL;
CREATE INDEX unexpired_jobs_by_array ON jobs (array_id) WHERE expired = 0 AND array_id IS NOT NULL;
CREATE INDEX programs_by_environment ON programs (environment);
CREATE INDEX nodes_by_place ON nodes (place);
CREATE INDEX node_windows_by_end ON node_windows (ends_at);
CREATE INDEX messages_by_address ON messages (person, address, id);
CREATE INDEX reservations_by_end ON reservations (ends_at);
CREATE INDEX reservations_by_series ON reservations (series);
CREATE INDEX jobs_by_reservation ON jobs (reservation) WHERE reservation IS NOT NULL;
COMMIT;
