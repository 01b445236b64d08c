// Gives every GPU a row, and turns runs, bookings and outages into rectangles on those rows.

import type { Booking, History, Outage, Run } from "./model";

export interface Rows {
  row: number;
  rows: number;
}

/** `end` is infinite for what has not ended. */
export interface Bar<Subject> extends Rows {
  start: number;
  end: number;
  subject: Subject;
}

export interface Layout {
  rows: number;
  nodes: (Rows & { name: string })[];
  /** In order of start. */
  runs: Bar<Run>[];
  bookings: Bar<Booking>[];
  outages: Bar<Outage>[];
}

const NO_ROWS = { row: 0, rows: 0 };
const rowsOf = ({ row, rows }: Rows) => Array.from({ length: rows }, (_, index) => row + index);

/** Joins neighbouring rows, so that a gang on a whole rack is one rectangle. */
function barsOn<Subject>(rows: number[], start: number, end: number, subject: Subject): Bar<Subject>[] {
  const bars: Bar<Subject>[] = [];
  for (const row of rows.sort((left, right) => left - right)) {
    const last = bars.at(-1);
    if (last && last.row + last.rows === row) last.rows++;
    else bars.push({ row, rows: 1, start, end, subject });
  }
  return bars;
}

/** For an engine that does not say which GPUs it gave: vacant rows, side by side if there are any. */
function vacantRows(node: Rows, run: Run, busyUntil: Float64Array): number[] {
  const vacant: number[] = [];
  for (let row = node.row; row < node.row + node.rows; row++) {
    if ((busyUntil[row] ?? 0) <= run.start) vacant.push(row);
  }
  const wanted = run.gpusPerNode;
  if (vacant.length < wanted) {
    // The clocks of two nodes may disagree by a moment.
    const soonestFirst = rowsOf(node).sort((left, right) => (busyUntil[left] ?? 0) - (busyUntil[right] ?? 0));
    return soonestFirst.slice(0, wanted);
  }
  const block = vacant.findIndex((row, index) => vacant[index + wanted - 1] === row + wanted - 1);
  return vacant.slice(Math.max(0, block), Math.max(0, block) + wanted);
}

function placeRuns(runs: Run[], nodes: Map<string, Rows>, rowCount: number): Bar<Run>[] {
  const busyUntil = new Float64Array(rowCount).fill(-Infinity);
  const inOrder = runs.toSorted((left, right) => left.start - right.start || right.gpusPerNode - left.gpusPerNode);
  return inOrder.flatMap((run) => {
    const rows = run.nodes.flatMap((name, index) => {
      const node = nodes.get(name);
      if (!node) return [];
      const devices = run.devices?.[index];
      const known = devices?.length === run.gpusPerNode && devices.every((device) => device < node.rows);
      return known ? devices.map((device) => node.row + device) : vacantRows(node, run, busyUntil);
    });
    for (const row of rows) busyUntil[row] = run.end ?? Infinity;
    return barsOn(rows, run.start, run.end ?? Infinity, run);
  });
}

/** A booking has no GPUs yet. It is drawn on those of its nodes that are the first to be free of protection. */
function placeBookings(bookings: Booking[], nodes: Map<string, Rows>, runs: Bar<Run>[], rowCount: number) {
  const takenUntil = new Float64Array(rowCount);
  for (const bar of bookings.length > 0 ? runs : []) {
    if (bar.end === Infinity) takenUntil.fill(bar.subject.protectedUntil, bar.row, bar.row + bar.rows);
  }
  return bookings
    .toSorted((left, right) => left.start - right.start)
    .flatMap((booking) => {
      const rows = booking.nodes.flatMap((name) =>
        rowsOf(nodes.get(name) ?? NO_ROWS)
          .sort((left, right) => (takenUntil[left] ?? 0) - (takenUntil[right] ?? 0))
          .slice(0, booking.gpusPerNode),
      );
      for (const row of rows) takenUntil[row] = booking.protectedUntil;
      return barsOn(rows, booking.start, booking.protectedUntil, booking);
    });
}

export function layOut(history: History): Layout {
  let rows = 0;
  const nodes = history.nodes
    .filter(({ gpus }) => gpus > 0)
    .map(({ name, gpus }) => ({ name, row: (rows += gpus) - gpus, rows: gpus }));
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const rowsOn = (name: string) => rowsOf(byName.get(name) ?? NO_ROWS);
  const runs = placeRuns(history.runs, byName, rows);
  return {
    rows,
    nodes,
    runs,
    bookings: placeBookings(history.bookings, byName, runs, rows),
    outages: history.outages.flatMap((one) => barsOn(rowsOn(one.node), one.from, one.to ?? Infinity, one)),
  };
}
