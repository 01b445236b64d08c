export type NodeState = "up" | "draining" | "drained" | "repairing" | "held" | "down";

export interface Node {
  name: string;
  rack: string | null;
  gpu_type: string | null;
  gpus: number;
  idle_gpus: number;
  gpus_held_by_others: number;
  jobs: number[];
  booked_for: number[];
  state: NodeState;
  /** With `by`, a planned drain: the node is still up. */
  drain: { source: string; reason: string; person: string | null; since: string | null; by: string | null } | null;
  health: { checked_at: string | null; ok: boolean; output: string; repairs: number; held: boolean } | null;
  utilization: number | null;
}
