import { useState } from "preact/hooks";
import { duration, timestamp } from "../../text/format";
import { Card, Empty, Notice } from "../../ui/parts";
import type { Budget, Report } from "../api/budgets";
import { asApiError, download, getAll, withQuery } from "../api/client";
import { type Live, serverNow, useLive } from "../api/live";
import type { Context } from "../api/server";
import { Opens } from "../shell/FormDialog";
import { Loaded, PageHeading, Sentence } from "../shell/page";
import { PeriodChoice, usePast, usePeriod } from "../shell/period";
import { useQuery } from "../shell/route";
import { AccountChart } from "./AccountChart";
import { Changes } from "./Changes";
import { Lend, Loans } from "./Loans";
import { Ask, Requests } from "./Requests";
import { editsIn, Review } from "./Review";
import { StandingCard } from "./Standing";
import { type Drafts, Tree } from "./Tree";

export function useBudgets(cluster: string): Live<Budget[]> {
  return useLive("budgets", (signal) => getAll<Budget>("budgets", { cluster }, signal));
}

function Shares({ budgets, chosen, caller, status, cluster }: Context & { budgets: Budget[]; chosen: string }) {
  const period = usePeriod(status);
  const [drafts, setDrafts] = useState<Drafts>();
  const report = usePast<Report>("report", { cluster: cluster.name, by: "budget" }, period);

  const only = status.clusters.length > 1 ? cluster.name : undefined;
  const edits = drafts ? editsIn(drafts, budgets, only) : [];
  const stopEditing = () => setDrafts(undefined);
  const actions = drafts ? (
    <>
      <button onClick={stopEditing}>Discard</button>
      <Opens label="See the what-if" look="primary" disabled={edits.length === 0}>
        {(onClose) => <Review edits={edits} period={period} onSaved={stopEditing} onClose={onClose} />}
      </Opens>
    </>
  ) : (
    <>
      <Ask budgets={budgets} chosen={chosen} cluster={only} />
      <Lend budgets={budgets} chosen={chosen} cluster={only} />
      {budgets.some((budget) => budget.may_edit) && <button onClick={() => setDrafts(new Map())}>Edit shares</button>}
    </>
  );
  const note = drafts
    ? "Nothing changes until you have seen the what-if and saved."
    : `Standings are over the last ${duration(cluster.window_seconds)}. Lower goes first.`;
  return (
    <Card title="Shares and standings" note={note} actions={!caller.read_only && actions}>
      <Tree budgets={budgets} report={report.value} drafts={drafts} onDrafts={setDrafts} />
    </Card>
  );
}

function Contents({ budgets, ...context }: Context & { budgets: Budget[] }) {
  const path = useQuery().budget;
  const period = usePeriod(context.status);
  const chosen = budgets.find(({ budget }) => budget === path);
  if (budgets.length === 0) {
    return (
      <section class="card">
        <Empty title="No budgets yet">
          Each person gets an equal one on first use. To set your own, run <code>bursar budget apply budgets.csv</code>.
        </Empty>
      </section>
    );
  }
  return (
    <>
      <Requests budgets={budgets} />
      <div class="split">
        <div class="stack">
          <Shares {...context} budgets={budgets} chosen={chosen?.budget ?? ""} />
          <Loans />
        </div>
        <div class="stack aside">
          <AccountChart budget={chosen?.budget ?? ""} cluster={context.cluster.name} period={period} />
          {chosen && <StandingCard budget={chosen} />}
        </div>
      </div>
      <Changes budget={chosen?.budget ?? ""} />
    </>
  );
}

function ReportDownload({ status, cluster }: Context) {
  const period = usePeriod(status);
  const [failure, setFailure] = useState("");
  const save = () => {
    const query = { cluster: cluster.name, by: "budget", from: timestamp(serverNow() - period), format: "csv" };
    setFailure("");
    download(withQuery("report", query), "report.csv").catch((error: unknown) => setFailure(asApiError(error).message));
  };
  return (
    <>
      {failure && (
        <Notice tone="bad">
          <Sentence text={failure} />
        </Notice>
      )}
      <button onClick={save}>Download CSV</button>
    </>
  );
}

export function BudgetsPage(context: Context) {
  return (
    <>
      <PageHeading title="Budgets" note="Who was promised what, and what they got.">
        <ReportDownload {...context} />
        <PeriodChoice status={context.status} />
      </PageHeading>
      <Loaded live={useBudgets(context.cluster.name)}>
        {(budgets) => <Contents {...context} budgets={budgets} />}
      </Loaded>
    </>
  );
}
