// What is the caller's own: their default budget, notifications, checkpoint folders and tokens.

import { words } from "../../text/format";
import { Card, Empty, Table } from "../../ui/parts";
import { getAll, send } from "../api/client";
import { useGet, useLive } from "../api/live";
import type { Answers, Schemas } from "../api/openapi";
import type { Context } from "../api/server";
import { useBudgets } from "../budgets/BudgetsPage";
import { pathsOf } from "../budgets/Loans";
import { type Entered, FormDialog, Opens, Selection } from "../shell/FormDialog";
import { BudgetLink, Clock, Loaded, PageHeading } from "../shell/page";
import { Checkpoints } from "./Checkpoints";
import { Notifications } from "./Notifications";

const NO_DEFAULT = "No default";

function DefaultBudget({ cluster }: { cluster: string }) {
  const live = useGet<Answers["getDefaultBudget"]>("budgets/default", 3);
  const own = pathsOf(useBudgets(cluster).value?.filter((budget) => budget.may_spend) ?? []);
  const choose = (entered: Entered) =>
    send("PUT", "budgets/default", { budget: entered("budget") === NO_DEFAULT ? null : entered("budget") });
  const change = (
    <Opens label="Choose" disabled={own.length === 0}>
      <FormDialog title="Choose your default budget" action="Save" onSubmit={choose}>
        <Selection label="Budget" name="budget" options={[...own, NO_DEFAULT]} preferred={live.value?.budget ?? ""} />
      </FormDialog>
    </Opens>
  );
  return (
    <Card title="Default budget" note="What your jobs spend when they name none." actions={change}>
      <Loaded live={live}>{({ budget }) => <p>{budget ? <BudgetLink path={budget} /> : "You have none."}</p>}</Loaded>
    </Card>
  );
}

function TokenTable({ tokens }: { tokens: Schemas["Token"][] }) {
  if (tokens.length === 0) return <Empty title="There are none" />;
  return (
    <Table folds headings={["Token", "Person", "Kind", "Made", "Expires", ""]}>
      {tokens.map(({ id, name, person, ...token }) => (
        <tr key={id}>
          <th scope="row" class="prose">
            {name || id}
          </th>
          <td>{person}</td>
          <td>{token.read_only ? `${words(token.kind)}, read-only` : words(token.kind)}</td>
          <td>
            <Clock at={token.created_at} />
          </td>
          <td>
            <Clock at={token.expires_at} />
          </td>
          <td class="number">
            <Opens label="Revoke" spoken={`Revoke ${name || id}`} look="small">
              <FormDialog
                title={`Revoke ${name || id}?`}
                note={`Whatever acts as ${person} with it, or with a token that was made with it, is signed out.`}
                action="Revoke it"
                onSubmit={() => send("DELETE", `tokens/${encodeURIComponent(id)}`)}
              />
            </Opens>
          </td>
        </tr>
      ))}
    </Table>
  );
}

function Tokens() {
  const live = useLive("tokens", (signal) => getAll<Schemas["Token"]>("tokens", {}, signal), 3);
  const note = (
    <>
      Make one with <code>bursar token create</code>: one that was made here would end with this session.
    </>
  );
  return (
    <Card title="Tokens and sessions" note={note}>
      <Loaded live={live}>{(tokens) => <TokenTable tokens={tokens} />}</Loaded>
    </Card>
  );
}

export function SettingsPage({ caller, cluster }: Context) {
  if (caller.read_only) return <Empty title="A read-only session has no settings" />;
  return (
    <>
      <PageHeading title="Settings" note={`Those of ${caller.person}.`} />
      <DefaultBudget cluster={cluster.name} />
      <Notifications />
      <Checkpoints />
      <Tokens />
    </>
  );
}
