import "../style/shared.css";
import "../style/report.css";

import { mount } from "../ui/mount";
import { Logo } from "../ui/parts";
import { ThemeSwitch } from "../ui/theme";
import { Assumed } from "./Assumed";
import { AllScores, Answer, EachBudget } from "./Comparison";
import type { Report } from "./data";
import { contendersOf, QUESTIONS, RECORDED } from "./measures";
import { DemandCharts, SampleTimeline } from "./OverTime";
import { Headline, Verdict, WithoutSaves } from "./Summary";

function Method() {
  return (
    <footer class="note">
      <h3>How to read this</h3>
      <p>
        These figures are simulated: each policy was given the same jobs, nodes and faults, and none but slurm, by time
        limits, was told how long a job would take. A funded job is charged to its budget and protected for its minimum
        runtime; a free job runs only on idle GPUs. A card lists each score that moves by half a point, by a
        two-hundredth of a count, or by a fifth of a wait or an hour; a wait must move by 10 s. A budget is not called
        the worst-served if it was owed under a thousandth of the cluster and none of its jobs waited over 5 minutes.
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
  rivals.sort((left, right) => Number(right.name === RECORDED) - Number(left.name === RECORDED));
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
        <Assumed report={report} />
        <WithoutSaves report={report} lead={lead} />
      </div>
      <div class="columns">
        {QUESTIONS.map((question) => (
          <Answer question={question} contenders={contenders} />
        ))}
      </div>
      <DemandCharts report={report} />
      <SampleTimeline report={report} lead={policy} />
      <EachBudget contenders={contenders} />
      <AllScores contenders={contenders} />
      <Method />
    </main>
  );
}

const report = JSON.parse(document.getElementById("data")?.textContent ?? "") as Report;
document.title = `${report.scenario.title} · bursar report`;
mount(<ReportPage report={report} />);
