import type { Answers, Schemas } from "./openapi";

export type Caller = Answers["getCaller"];
export type Status = Schemas["Status"];
export type Cluster = Status["clusters"][number];
export type GpuCounts = Cluster["gpus"];

/** What every page is given. */
export interface Context {
  caller: Caller;
  status: Status;
  cluster: Cluster;
}
