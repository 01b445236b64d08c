// The parts of the API's jobs that the dashboard reads. docs/openapi.yaml describes them in full.

export type JobState = "queued" | "running" | "stopping" | "completed" | "failed" | "cancelled";

export interface JobRun {
  number: number;
  nodes: string[];
  gpus: number;
  funded: boolean;
  debug_lane: boolean;
  started: boolean;
  started_at: string;
  protected_until: string | null;
  ended_at: string | null;
  ending: string | null;
  exit_code: number | null;
  refunded: boolean;
  charged_gpu_seconds: number;
  stop: { at: string; cause: string; reason: string } | null;
}

export interface Job {
  id: number;
  name: string;
  person: string;
  budget: string;
  state: JobState;
  cluster: string | null;
  nodes: number;
  gpus: number;
  total_gpus: number;
  gpu_type: string | null;
  funded: boolean;
  min_runtime_seconds: number;
  grace_seconds: number;
  time_limit_seconds: number | null;
  priority: number;
  resume: boolean;
  submitted_at: string;
  ended_at: string | null;
  run_count: number;
  runtime_seconds: number;
  exit_code: number | null;
  note: string | null;
  booking: { start_by: string; nodes: string[] } | null;
  run: JobRun | null;
}

export interface JobInFull extends Job {
  runs: JobRun[];
  warnings: string[];
  /** Only for its owner and administrators. */
  command?: string[];
}

/** The stops that are not a matter of making room for other work. */
const NOT_PREEMPTIONS = ["node_failed", "administrator", "requested", "start_failed", "cancelled", "time_limit"];

export function isPreemption(cause: string): boolean {
  return !NOT_PREEMPTIONS.includes(cause);
}
