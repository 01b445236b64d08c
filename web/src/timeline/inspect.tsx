// Finds what lies under the pointer, and describes it.

import { type Calendar, moment } from "../text/calendar";
import { count, duration } from "../text/format";
import { type Fact, Facts } from "../ui/parts";
import type { Bar, Layout } from "./layout";
import type { Booking, Outage, Run, Stay } from "./model";
import type { Viewport } from "./viewport";

export type Found =
  { kind: "run"; bar: Bar<Run> } | { kind: "booking"; bar: Bar<Booking> } | { kind: "outage"; bar: Bar<Outage> };

export function jobOf(found: Found | undefined): string | undefined {
  return found && found.kind !== "outage" ? found.bar.subject.job : undefined;
}

export function findAt(layout: Layout, time: number, row: number, now: number): Found | undefined {
  const isUnder = (bar: Bar<unknown>) =>
    bar.start <= time && time < bar.end && bar.row <= row && row < bar.row + bar.rows;
  const booking = layout.bookings.find(isUnder);
  if (booking) return { kind: "booking", bar: booking };
  const run = layout.runs.find((bar) => isUnder(bar) && time < Math.max(now, bar.subject.protectedUntil));
  if (run) return { kind: "run", bar: run };
  const outage = layout.outages.find(isUnder);
  return outage && { kind: "outage", bar: outage };
}

/** The next or previous thing in view, for a reader without a pointer. */
export function findNext(layout: Layout, view: Viewport, current: Found | undefined, step: number): Found | undefined {
  const inView = ({ bar }: Found) =>
    bar.start < view.time.to &&
    bar.end > view.time.from &&
    bar.row < view.rows.to &&
    bar.row + bar.rows > view.rows.from;
  const all: Found[] = [
    ...layout.runs.map((bar) => ({ kind: "run" as const, bar })),
    ...layout.bookings.map((bar) => ({ kind: "booking" as const, bar })),
    ...layout.outages.map((bar) => ({ kind: "outage" as const, bar })),
  ];
  const visible = all.filter(inView);
  const at = visible.findIndex(({ bar }) => bar.row === current?.bar.row && bar.start === current.bar.start);
  return visible.at((at < 0 ? Math.min(0, step) : at + step) % visible.length);
}

function stayFacts(stay: Stay): Fact[] {
  const where = stay.nodeCount > 1 ? count(stay.nodeCount, "node") : stay.nodes.join(", ");
  return [
    ["Budget", stay.budget],
    ["Person", stay.person],
    ["Size", `${count(stay.gpusPerNode * stay.nodeCount, "GPU")} on ${where}`],
  ];
}

export function Description({ found, calendar, now }: { found: Found; calendar: Calendar; now: number }) {
  const at = (time: number | null) => time !== null && moment(calendar, time);
  const titled = (title: string, facts: Fact[]) => (
    <>
      <strong>{title}</strong>
      <Facts facts={facts} />
    </>
  );
  if (found.kind === "outage") {
    const { node, from, to, reason } = found.bar.subject;
    return titled(`${node} takes no work`, [
      ["Reason", reason],
      ["From", at(from)],
      ["Until", at(to)],
    ]);
  }
  const { job, name } = found.bar.subject;
  const title = name && name !== job ? `${name} (job ${job})` : `Job ${job}`;
  if (found.kind === "booking")
    return titled(title, [...stayFacts(found.bar.subject), ["Booked for", at(found.bar.start)]]);
  const run = found.bar.subject;
  return titled(title, [
    ...stayFacts(run),
    ["Started", at(run.start)],
    ["Protected", run.funded ? `for ${duration(run.protectedUntil - run.start)}` : "never: it is free"],
    ["Held for", duration((run.end ?? now) - run.start)],
    ["Outcome", run.outcome],
  ]);
}
