import { count, decimal, duration, percent } from "../text/format";
import { Card, Notice, Swatch } from "../ui/parts";
import type { Policy, Report } from "./data";
import { type Contender, differences, RECORDED, written } from "./measures";

const POLICY_MEANINGS: Record<string, string> = {
  fairshare: "Under fairshare, whoever has used the least of their share goes first.",
  priority: "Under priority, each team has a cap, and funded jobs never give way to others.",
  quota: "Under quota, each team has its share of the GPUs to itself, and no more.",
  [RECORDED]: "The waits in the cluster's own records.",
};

export function Headline({ report, lead }: { report: Report; lead: Policy }) {
  const { scenario, policies } = report;
  const { delivered, occupancy, demand, waits } = lead.scores;
  const debug = waits.debug && (waits.debug.p90 === 0 ? "at once" : `within ${duration(waits.debug.p90)}`);
  return (
    <header class="headline">
      <p class="muted">Simulation of {scenario.title}</p>
      <h1>
        Under {lead.name}, budgets receive {percent(delivered)} of the GPU time they are owed, and {percent(occupancy)}{" "}
        of the cluster is in use.
      </h1>
      <p>
        {count(scenario.jobs, "job")} from {count(scenario.people, "person", "people")}, replayed on{" "}
        {count(scenario.gpus, "GPU")} for {duration(scenario.until)}. On average they ask for {decimal(demand, 1)} times
        the GPUs that there are. {debug && `Nine debug jobs in ten start ${debug}.`}
      </p>
      {policies.map(({ name, refused, scores }) => (
        <>
          {scores.violations > 0 && (
            <Notice tone="bad">
              The schedule of {name} breaks the rules {count(scores.violations, "time")}. Do not rely on its scores.
            </Notice>
          )}
          {refused > 0 && (
            <Notice tone="warn">
              Under {name}, {count(refused, "job")} could never run as submitted, and {refused === 1 ? "was" : "were"}{" "}
              refused.
            </Notice>
          )}
        </>
      ))}
    </header>
  );
}

/** Losses are listed as plainly as gains. */
export function Verdict({ lead, rival }: { lead: Contender; rival: Contender }) {
  const found = differences(lead, rival);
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
                <span class="muted">{written(measure, theirs)} →</span> <strong>{written(measure, ours)}</strong>
              </span>
            </p>
          ))}
        </div>
      )
    );
  };
  const title = `From ${rival.name === RECORDED ? "what happened" : rival.name} to ${lead.name}`;
  return (
    <Card title={title} note={POLICY_MEANINGS[rival.name]}>
      {section("▲ Better", "good", true)}
      {section("▼ Worse", "bad", false)}
      {found.length === 0 && <p class="muted">No main score differs by much.</p>}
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
