import "../style/shared.css";
import "../style/report.css";

import { duration } from "../text/format";
import { mount } from "../ui/mount";
import { Logo } from "../ui/parts";
import { ThemeSwitch } from "../ui/theme";
import { AllScores, Answer, EachBudget } from "./Comparison";
import type { Report, Scenario } from "./data";
import { contendersOf, QUESTIONS } from "./measures";
import { DemandCharts, SampleTimeline } from "./OverTime";
import { Headline, Verdict } from "./Summary";

function Method({ scenario }: { scenario: Scenario }) {
  return (
    <footer class="note">
      <h3>How to read this</h3>
      <p>
        These figures are simulated: each policy was given the same jobs, nodes and faults, and none was told how long a
        job would take. People do not change what they submit in answer to the policy, as real ones would.{" "}
        {scenario.warmup > 0 && `The first ${duration(scenario.warmup)} are a warm-up, left out of the scores. `}A job
        that gave up, or had not started by the end, counts the time that it waited. A funded job is charged to its
        budget and protected for its minimum runtime; a free job runs only on idle GPUs.{" "}
        {scenario.recorded && "Only the waits “as it happened” are real: they come from the imported history."}
      </p>
    </footer>
  );
}

function ReportPage({ report }: { report: Report }) {
  const contenders = contendersOf(report);
  const place = Math.max(
    0,
    report.policies.findIndex(({ name }) => name === "bursar"),
  );
  const [policy, lead] = [report.policies[place], contenders[place]];
  if (!policy || !lead) return null;
  const rivals = contenders.filter((contender) => contender !== lead);
  return (
    <main class="report stack">
      <div class="heading">
        <Logo />
        <ThemeSwitch />
      </div>
      <Headline report={report} lead={policy} />
      {rivals.length > 0 && (
        <div class={rivals.length === 3 ? "columns thirds" : "columns"}>
          {rivals.map((rival) => (
            <Verdict lead={lead} rival={rival} />
          ))}
        </div>
      )}
      <div class="columns">
        {QUESTIONS.map((question) => (
          <Answer question={question} contenders={contenders} />
        ))}
      </div>
      <DemandCharts report={report} />
      <SampleTimeline report={report} lead={policy} />
      <EachBudget contenders={contenders} />
      <AllScores contenders={contenders} />
      <Method scenario={report.scenario} />
    </main>
  );
}

const report = JSON.parse(document.getElementById("data")?.textContent ?? "") as Report;
document.title = `${report.scenario.title} · bursar report`;
mount(<ReportPage report={report} />);
