import type { Schemas } from "./openapi";

export type Node = Schemas["Node"];
export type NodeState = Node["state"];
