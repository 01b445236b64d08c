import { useMemo, useState } from "preact/hooks";
import { DemandChart } from "../charts/DemandChart";
import { scenarioCalendar } from "../text/calendar";
import { count, duration } from "../text/format";
import { layOut } from "../timeline/layout";
import { Timeline } from "../timeline/Timeline";
import type { Viewport } from "../timeline/viewport";
import { Card, Choices } from "../ui/parts";
import { historyOf, type Policy, type Report } from "./data";

export function DemandCharts({ report: { scenario, policies } }: { report: Report }) {
  const ceiling = Math.max(scenario.gpus, ...policies.flatMap(({ demand }) => demand.asked));
  return (
    <Card
      title="Demand against capacity"
      note="GPUs that waiting and running jobs asked for, and those that they held."
    >
      <div class="columns">
        {policies.map(({ name, demand }) => {
          const times = demand.asked.map((_, step) => (step + 0.5) * demand.step);
          const capacity = times.map(() => scenario.gpus);
          return (
            <div>
              <h3>{name}</h3>
              <DemandChart
                demand={{ ...demand, times, capacity }}
                calendar={scenarioCalendar}
                height={13}
                ceiling={ceiling}
              />
            </div>
          );
        })}
      </div>
    </Card>
  );
}

export function SampleTimeline({ report: { scenario, policies }, lead }: { report: Report; lead: Policy }) {
  const [policy, setPolicy] = useState(lead);
  const [view, setView] = useState<Viewport>();
  const [focus, setFocus] = useState("");
  const sample = policy.timeline;
  const layout = useMemo(() => layOut(historyOf(sample)), [sample]);
  if (layout.rows === 0 || sample.to <= sample.from) return null;

  const which = sample.nodes.length < scenario.nodes ? `The first ${count(layout.rows, "GPU")}` : "Every GPU";
  const since = sample.from > 0 ? "after the warm-up" : "from the start";
  const options = policies.map((value) => ({ value, name: value.name }));
  return (
    <Card
      title="What each GPU did"
      note={`${which}, a row for each, for ${duration(sample.to - sample.from)} ${since}.`}
      actions={policies.length > 1 && <Choices label="Policy" options={options} value={policy} onChange={setPolicy} />}
    >
      <Timeline
        layout={layout}
        budgets={scenario.budgets}
        calendar={scenarioCalendar}
        now={Infinity}
        bounds={sample}
        view={view ?? { time: sample, rows: { from: 0, to: layout.rows } }}
        onView={setView}
        focus={focus}
        onFocus={setFocus}
        pageScrolls
      />
    </Card>
  );
}
