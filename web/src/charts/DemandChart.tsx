import { useMemo } from "preact/hooks";
import type { Calendar } from "../text/calendar";
import { type Series, TimeChart } from "./TimeChart";

/** Mean GPUs in each step. */
export interface Demand {
  times: number[];
  asked: number[];
  funded: number[];
  free: number[];
  heldByOthers?: number[];
  capacity: number[];
}

/** A deep queue asks for many times the cluster, and would flatten all else to the axis. */
const MOST_CAPACITIES = 3;

export function DemandChart(props: { demand: Demand; calendar: Calendar; height: number; ceiling?: number }) {
  const { demand } = props;
  const series = useMemo(() => {
    const all: Series[] = [
      { name: "Funded", colour: "series-1", shape: "area", values: demand.funded },
      { name: "Free", colour: "series-1", shape: "faint area", values: demand.free },
      { name: "Capacity", colour: "ink", shape: "dashed", values: demand.capacity },
      { name: "Demand", colour: "series-2", shape: "line", values: demand.asked },
    ];
    if (demand.heldByOthers?.some((gpus) => gpus > 0)) {
      all.splice(2, 0, { name: "Held by others", colour: "series-other", shape: "area", values: demand.heldByOthers });
    }
    return all;
  }, [demand]);
  const limit = MOST_CAPACITIES * Math.ceil(Math.max(...demand.capacity, ...demand.funded)) || undefined;
  return (
    <TimeChart
      {...props}
      limit={limit}
      label="GPUs asked for and held, over time"
      times={demand.times}
      series={series}
    />
  );
}
