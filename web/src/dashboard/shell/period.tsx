import { DAY, duration, HOUR, timestamp } from "../../text/format";
import { Choices } from "../../ui/parts";
import { get, type Query, withQuery } from "../api/client";
import { type Live, serverAge, serverNow, useLive } from "../api/live";
import type { Cluster } from "../api/server";
import { setQuery, useQuery } from "./route";

const USUAL_PERIODS = [HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY];

/** How many seconds a page looks back: the scheduler's window, unless the reader chose otherwise. */
export function usePeriod(cluster: Cluster): number {
  const chosen = Number(useQuery().period);
  return chosen > 0 && chosen <= 3650 * DAY ? chosen : cluster.window_seconds;
}

/** Asks a route about the last `period` seconds. A long history hardly changes in a moment, so it is asked less often. */
export function usePast<Answer>(path: string, query: Query, period: number): Live<Answer> {
  const load = (signal: AbortSignal) =>
    get<Answer>(withQuery(path, { ...query, from: timestamp(serverNow() - period) }), signal);
  const every = Math.min(period, serverAge()) / 2000;
  return useLive(withQuery(path, { ...query, period }), load, Math.min(20, Math.max(1, every)));
}

export function PeriodChoice({ cluster }: { cluster: Cluster }) {
  const period = usePeriod(cluster);
  const periods = [...new Set([...USUAL_PERIODS, cluster.window_seconds, period])].sort((left, right) => left - right);
  return (
    <Choices
      label="Period"
      options={periods.map((value) => ({ value, name: duration(value) }))}
      value={period}
      onChange={(chosen) => setQuery({ period: chosen, from: undefined, to: undefined })}
    />
  );
}
