/** A ratio is null where there is nothing to measure it by. */
export interface Measures {
  availability: number | null;
  occupancy: number | null;
  impact: number | null;
  utilization: number | null;
  repairs: { automatic: number; by_person: number };
  idle_gpu_seconds: number | null;
}

export interface GpuUse {
  idle_gpu_seconds: number;
  utilization: number | null;
}
