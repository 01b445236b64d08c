// The scores in a reader's words, and how to compare them.

import { decimal, duration, HOUR, percent } from "../text/format";
import type { Report, Scores, Waits } from "./data";

/** A column of the comparison: a policy, or what really happened, of which only the waits are known. */
export interface Contender {
  name: string;
  colour: string;
  scores: Partial<Scores> & { waits: Waits };
}

export interface Measure {
  name: string;
  of: (scores: Contender["scores"]) => number | undefined;
  unit: "ratio" | "seconds" | "count";
  better?: "higher" | "lower";
}

export interface Question {
  question: string;
  meaning: string;
  /** Those drawn as bars; the rest appear only in the table. */
  leading: Measure[];
  others: Measure[];
}

const ratio = (name: string, of: Measure["of"]): Measure => ({ name, of, unit: "ratio", better: "higher" });
const wait = (name: string, of: Measure["of"]): Measure => ({ name, of, unit: "seconds", better: "lower" });
const tally = (name: string, of: Measure["of"], better: Measure["better"]): Measure => ({
  name,
  of,
  unit: "count",
  better,
});

const PREEMPTIONS = tally("Preemptions of funded jobs", (scores) => scores.funded_preemptions, "lower");

export const QUESTIONS: Question[] = [
  {
    question: "Did teams get the time they were owed?",
    meaning: "A budget is owed its share of the cluster, for as long as it has funded work to run.",
    leading: [
      ratio("Owed time delivered", (scores) => scores.delivered),
      ratio("Worst-served budget", (scores) => scores.delivered_worst),
    ],
    others: [
      { name: "Days on under half of what was owed", of: (scores) => scores.lean_days, unit: "ratio", better: "lower" },
      tally("Funded jobs completed", (scores) => scores.funded_completed, "higher"),
      tally("Funded jobs that gave up waiting", (scores) => scores.funded_withdrawn, "lower"),
    ],
  },
  {
    question: "Were the GPUs kept busy?",
    meaning: "Goodput leaves out time spent stopping and resuming, and work lost to a crash.",
    leading: [ratio("Occupancy", (scores) => scores.occupancy), ratio("Goodput", (scores) => scores.goodput)],
    others: [
      { name: "Part of the held time that was free", of: (scores) => scores.free, unit: "ratio" },
      {
        name: "Time lost to stopping and resuming",
        of: ({ occupancy, goodput }) =>
          occupancy === undefined || goodput === undefined ? undefined : occupancy - goodput,
        unit: "ratio",
        better: "lower",
      },
      PREEMPTIONS,
      wait("Time to empty a node for repair, 9 in 10", (scores) => scores.drain_time?.p90),
    ],
  },
  {
    question: "How long did everyday work wait?",
    meaning:
      "Nine jobs in ten waited no longer than this for their first start. Debug jobs ask for up to 8 GPUs and 15 minutes of protection, and funded ones here for more time. A sweep is debug jobs that come within a minute of their owner's last.",
    leading: [
      wait("Debug wait, 9 in 10", (scores) => scores.waits.debug_with_sweeps?.p90),
      wait("Funded wait, 9 in 10", (scores) => scores.waits.funded?.p90),
    ],
    others: [
      wait("Debug wait, median", (scores) => scores.waits.debug_with_sweeps?.p50),
      wait("Debug wait without sweeps, 9 in 10", (scores) => scores.waits.debug?.p90),
      wait("Debug wait without sweeps, 99 in 100", (scores) => scores.waits.debug?.p99),
      wait("Funded wait, median", (scores) => scores.waits.funded?.p50),
      wait("Funded wait before and between runs, mean", (scores) =>
        scores.waits.funded ? scores.mean_total_wait : undefined,
      ),
    ],
  },
  {
    question: "How long did the largest jobs wait?",
    meaning: "A gang has 64 GPUs or more. It is covered when its budget has the time to pay for it.",
    leading: [
      wait("Covered gang wait, 9 in 10", (scores) => scores.covered_gang_wait?.p90),
      wait("Gang wait, median", (scores) => scores.waits.gang?.p50),
    ],
    others: [
      wait("Gang wait, 9 in 10", (scores) => scores.waits.gang?.p90),
      wait("Covered gang wait, longest", (scores) => scores.covered_gang_wait?.max),
    ],
  },
];

export const MEASURES = QUESTIONS.flatMap(({ leading, others }) => [...leading, ...others]);

const POLICY_COLOURS: Record<string, string> = {
  bursar: "series-1",
  fairshare: "series-2",
  priority: "series-4",
  quota: "series-3",
  slurm: "series-5",
};

export const RECORDED = "as it happened";

export function contendersOf({ scenario, policies }: Report): Contender[] {
  const simulated = policies.map(({ name, scores }) => ({ name, scores, colour: POLICY_COLOURS[name] ?? "series-5" }));
  const waits = scenario.recorded;
  return waits ? [...simulated, { name: RECORDED, colour: "series-other", scores: { waits } }] : simulated;
}

export function written(measure: Measure, value: number | undefined): string {
  if (value === undefined) return "–";
  return { ratio: percent, seconds: duration, count: decimal }[measure.unit](value);
}

/** Who reads the same as the best. Nobody, where there is nothing to choose between them. */
export function winners(measure: Measure, contenders: Contender[]): Contender[] {
  const values = contenders.flatMap(({ scores }) => measure.of(scores) ?? []);
  if (!measure.better || values.length === 0) return [];
  const best = written(measure, measure.better === "higher" ? Math.max(...values) : Math.min(...values));
  const found = contenders.filter(({ scores }) => written(measure, measure.of(scores)) === best);
  return found.length < values.length ? found : [];
}

export interface Difference {
  measure: Measure;
  ours: number;
  theirs: number | undefined;
  gain: boolean;
}

/** Half a point of a ratio; a two-hundredth of a count; of a wait, a fifth or an hour, and at least 10 s. */
function matters({ unit }: Measure, left: number, right: number): boolean {
  const [gap, larger] = [Math.abs(left - right), Math.max(left, right)];
  if (unit === "ratio") return gap >= 0.005;
  if (unit === "count") return gap >= Math.max(1, larger / 200);
  return gap >= Math.max(10, Math.min(HOUR, larger / 5));
}

/** Where one contender is clearly better or worse than another. A history has no count of preemptions to beat. */
export function differences(lead: Contender, rival: Contender): Difference[] {
  return MEASURES.flatMap((measure): Difference[] => {
    const [ours, theirs] = [measure.of(lead.scores), measure.of(rival.scores)];
    if (measure === PREEMPTIONS && ours && theirs === undefined) return [{ measure, ours, theirs, gain: false }];
    if (!measure.better || ours === undefined || theirs === undefined || !matters(measure, ours, theirs)) return [];
    return [{ measure, ours, theirs, gain: ours > theirs === (measure.better === "higher") }];
  });
}
