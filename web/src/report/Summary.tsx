import { count, decimal, duration, percent } from "../text/format";
import { Card, Notice, Swatch } from "../ui/parts";
import type { Policy, Report, Waits } from "./data";
import { type Contender, differences, RECORDED, written } from "./measures";

const POLICY_MEANINGS: Record<string, string> = {
  fairshare: "Under fairshare, whoever has used the least of their share goes first.",
  priority: "Under priority, each team has a cap, and funded jobs never give way to others.",
  quota: "Under quota, each team has its share of the GPUs to itself, and no more.",
  slurm: "A model of Slurm's own scheduler: Fair Tree, backfill by time limits, and free jobs as scavengers.",
  [RECORDED]: "The waits in the cluster's own records, which hold no other score.",
};

function debugSentence({ debug_with_sweeps: waits, debug_started_within: within }: Waits): string {
  if (!waits) return "";
  const jobs = `the ${count(waits.count, "debug job")} (up to 8 GPUs and 15 minutes of protection, sweeps included)`;
  if (within === null) return `More than one in ten of ${jobs} never start.`;
  return `Nine in ten of ${jobs} start ${within === 0 ? "at once" : `within ${duration(within)}`}.`;
}

export function Headline({ report, lead }: { report: Report; lead: Policy }) {
  const { scenario, policies } = report;
  const { delivered, delivered_worst: worst, goodput, demand, waits } = lead.scores;
  const { refused } = scenario.assumptions;
  return (
    <header class="headline">
      <p class="muted">Simulation of {scenario.title}</p>
      <h1>
        Under {lead.name}, budgets receive {percent(delivered)} of the GPU time they are owed, and {percent(goodput)} of
        the cluster does work that is kept.
      </h1>
      <p>
        {count(scenario.jobs, "job")} from {count(scenario.people, "person", "people")}, replayed on{" "}
        {count(scenario.gpus, "GPU")} for {duration(scenario.until)}. On average they ask for {decimal(demand, 1)} times
        the GPUs that there are. The worst-served budget receives {percent(worst)}. {debugSentence(waits)}
      </p>
      {policies.map(
        ({ name, scores }) =>
          scores.violations > 0 && (
            <Notice tone="bad">
              The schedule of {name} breaks the rules {count(scores.violations, "time")}. Do not rely on its scores.
            </Notice>
          ),
      )}
      {refused > 0 && (
        <Notice tone="warn">
          {count(refused, "job")} could never run as submitted, and {refused === 1 ? "counts" : "count"} in no figure.
        </Notice>
      )}
    </header>
  );
}

/** Losses are listed as plainly as gains. */
function Changes({ from, to }: { from: Contender; to: Contender }) {
  const found = differences(to, from);
  const section = (title: string, tone: string, gain: boolean) => {
    const lines = found.filter((difference) => difference.gain === gain);
    return (
      lines.length > 0 && (
        <div class="changes">
          <h3 class={tone}>{title}</h3>
          {lines.map(({ measure, ours, theirs }) => (
            <p>
              <span>{measure.name}</span>
              <span class="nowrap">
                <span class="muted">{theirs === undefined ? "not recorded" : written(measure, theirs)} →</span>{" "}
                <strong>{written(measure, ours)}</strong>
              </span>
            </p>
          ))}
        </div>
      )
    );
  };
  return (
    <>
      {section("▲ Better", "good", true)}
      {section("▼ Worse", "bad", false)}
      {found.length === 0 && <p class="muted">No score differs by much.</p>}
    </>
  );
}

export function Verdict({ lead, rival }: { lead: Contender; rival: Contender }) {
  const title = `From ${rival.name === RECORDED ? "what happened" : rival.name} to ${lead.name}`;
  return (
    <Card title={title} note={POLICY_MEANINGS[rival.name]}>
      <Changes from={rival} to={lead} />
    </Card>
  );
}

export function WithoutSaves({ report: { without_saves: result }, lead }: { report: Report; lead: Contender }) {
  if (!result) return null;
  const every = duration(result.every);
  const note = `How ${lead.name}'s own scores change if every second job of over ${every}, ${decimal(result.jobs)} in all, ignores the stop signal and saves only after each ${every} of work, where ${lead.name} cannot see it.`;
  return (
    <Card title="If half the long jobs do not save on a signal" note={note}>
      <Changes from={lead} to={{ ...lead, scores: result.scores }} />
    </Card>
  );
}

export function ContenderName({ contender }: { contender: Contender }) {
  return (
    <span class="nowrap">
      <Swatch colour={contender.colour} />
      {contender.name}
    </span>
  );
}
