import { useMemo } from "preact/hooks";
import { type Palette, paletteFor } from "../../charts/palette";
import { layOut } from "../../timeline/layout";
import type { Run } from "../../timeline/model";
import { serverNow, useLive } from "../api/live";
import { type LoadedHistory, loadHistory } from "../timeline/history";

/** Who is on each GPU now, in the timeline's colours. */
export interface Tenants {
  palette: Palette;
  /** By node, a place for each of its GPUs. */
  onGpus: Map<string, (Run | undefined)[]>;
}

function tenantsOf(history: LoadedHistory | undefined): Tenants {
  if (!history) return { palette: paletteFor([]), onGpus: new Map() };
  const layout = layOut({ ...history, runs: history.runs.filter(({ end }) => end === null) });
  const places = new Array<Run | undefined>(layout.rows).fill(undefined);
  for (const { subject, row, rows } of layout.runs) places.fill(subject, row, row + rows);
  return {
    palette: paletteFor(history.budgets),
    onGpus: new Map(layout.nodes.map(({ name, row, rows }) => [name, places.slice(row, row + rows)])),
  };
}

export function useTenants(cluster: string): Tenants {
  const { value } = useLive(cluster, (signal) => loadHistory(cluster, serverNow(), signal));
  return useMemo(() => tenantsOf(value), [value]);
}
