export interface Caller {
  person: string;
  administrator: boolean;
  read_only: boolean;
}

export interface GpuAccount {
  capacity: number;
  funded: number;
  free: number;
  held_by_others: number;
  idle: number;
  out_of_service: number;
  queued: number;
}

export interface Cluster {
  name: string;
  engine: string;
  trouble: string | null;
  notes: string[];
  nodes: number;
  gpus: GpuAccount;
}

export interface Status {
  version: string;
  now: string;
  started_at: string;
  role: "leader" | "standby";
  shadow: boolean;
  window_seconds: number;
  store: { trouble: string | null };
  jobs: { queued: number; running: number; stopping: number };
  clusters: Cluster[];
  notes: string[];
  warnings: string[];
}

/** What every page is given. */
export interface Context {
  caller: Caller;
  status: Status;
  cluster: Cluster;
}
