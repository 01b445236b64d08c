export interface Budget {
  budget: string;
  share: number;
  share_kind: "percent" | "weight";
  share_as_set: string;
  fraction: number;
  /** Null for use without an allotment, which ranks last. */
  standing: number | null;
  allotment_gpu_seconds: number;
  used_gpu_seconds: number;
  promised_gpu_seconds: number;
  holding_gpus: number;
  share_gpus: number;
  owed_now: boolean;
  saving_for: number | null;
  max_gpus: number | null;
  managers: string[];
  members: string[];
  may_edit: boolean;
  may_manage: boolean;
  may_spend: boolean;
}

export interface Account {
  allotted_gpu_seconds: number;
  owed_gpu_seconds: number;
  received_gpu_seconds: number;
  free_gpu_seconds: number;
}

export interface Report {
  rows: (Account & { budget: string | null })[];
}

export interface AccountSeries {
  to: string;
  step_seconds: number;
  points: (Account & { time: string })[];
}

export interface ShareEdit {
  budget: string;
  share: string;
  cluster?: string;
}

export interface Difference {
  text: string;
}

export interface Proposal {
  differences: Difference[];
  latest_change: number;
}

export interface Replayed {
  fraction: number;
  received_gpu_seconds: number;
  wait_p90_seconds: number | null;
}

export interface WhatIf {
  from: string;
  to: string;
  jobs: number;
  notes: string[];
  budgets: { budget: string; before: Replayed; after: Replayed }[];
}

export interface Loan {
  id: number;
  from: string;
  to: string;
  fraction: number;
  person: string;
  reason: string;
  until: string;
  change: number;
  may_end: boolean;
}

export interface ShareRequest {
  id: number;
  budget: string;
  cluster: string | null;
  from: string | null;
  person: string;
  reason: string;
  made_at: string;
  text: string;
  may_decide: boolean;
}

export interface Change {
  id: number;
  made_at: string;
  person: string | null;
  action: string;
  reason: string;
  differences: Difference[];
  reverted_by: number | null;
  may_revert: boolean;
}
