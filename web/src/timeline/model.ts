// What a timeline shows, whether it comes from a server or a simulation. Times are in seconds.

export interface TimelineNode {
  name: string;
  gpus: number;
}

/** What runs and bookings share: a job on some nodes. */
export interface Stay {
  job: string;
  name: string;
  person: string;
  budget: string;
  nodes: string[];
  gpusPerNode: number;
  /** More than `nodes` has, when only some of them are shown. */
  nodeCount: number;
  start: number;
}

export interface Run extends Stay {
  funded: boolean;
  protectedUntil: number;
  /** Null while it runs. */
  end: number | null;
  /** When it was signalled to make room, if it was. */
  preempted: number | null;
  /** How it ended or is ending, for the reader. */
  outcome: string;
  /** The job that it made room for, in words. */
  stoppedFor?: string;
  /** The GPU indices on each node, where the engine knows them. */
  devices?: number[][];
}

export interface Booking extends Stay {
  protectedUntil: number;
}

export interface Outage {
  node: string;
  from: number;
  /** Null while it lasts. */
  to: number | null;
  reason: string;
}

export interface History {
  nodes: TimelineNode[];
  runs: Run[];
  bookings: Booking[];
  outages: Outage[];
}
