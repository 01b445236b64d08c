import type { Answers, Schemas } from "./openapi";

export type Measures = Answers["getMeasures"];
export type GpuUse = Schemas["GpuUse"];
