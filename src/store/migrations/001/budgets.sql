-- A budget is never deleted, only retired, so that its runs keep their name.
CREATE TABLE budgets (
  id BIGINT PRIMARY KEY,
  definition TEXT NOT NULL  -- JSON: its path, its grants by cluster, and its people.
);

CREATE TABLE budget_changes (
  id BIGINT PRIMARY KEY,
  made_at BIGINT NOT NULL,
  person TEXT NOT NULL,  -- Empty for the server itself.
  action TEXT NOT NULL,
  reason TEXT NOT NULL,
  edits TEXT NOT NULL,  -- JSON: each budget's definition before and after.
  loan BIGINT,
  reverts BIGINT,
  reverted_by BIGINT
);

CREATE TABLE budget_loans (
  id BIGINT PRIMARY KEY,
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

CREATE TABLE budget_requests (
  id BIGINT PRIMARY KEY,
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
);

CREATE TABLE default_budgets (
  person TEXT PRIMARY KEY,
  budget BIGINT NOT NULL
);
