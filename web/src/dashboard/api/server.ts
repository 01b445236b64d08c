import type { Answers, Schemas } from "./openapi";

export type Caller = Answers["getCaller"];
export type Status = Schemas["Status"];
export type Cluster = Status["clusters"][number];
export type GpuCounts = Cluster["gpus"];

/** With one cluster, a change is made for all clusters, as the commands make it. */
export function clusterToName({ status, cluster }: Context): string | undefined {
  return status.clusters.length > 1 ? cluster.name : undefined;
}

/** What every page is given. */
export interface Context {
  caller: Caller;
  status: Status;
  cluster: Cluster;
}
