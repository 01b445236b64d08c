import { useState } from "preact/hooks";
import { parentOf } from "../../charts/palette";
import { Card, Table } from "../../ui/parts";
import type { Budget, ShareRequest } from "../api/budgets";
import { getAll, send } from "../api/client";
import { useLive } from "../api/live";
import { type Entered, Field, FormDialog, Opens, Selection } from "../shell/FormDialog";
import { Relative } from "../shell/page";
import { editsIn, Rebalance } from "./Review";
import { type Drafts, ShareInput } from "./Tree";

export function Ask(props: { budgets: Budget[]; chosen: string; cluster: string | undefined }) {
  const { budgets, chosen, cluster } = props;
  const own = budgets.filter((budget) => !budget.may_edit && (budget.may_spend || budget.may_manage));
  if (own.length === 0) return null;
  const ask = (entered: Entered) => {
    const [budget, share, reason] = ["budget", "share", "reason"].map(entered);
    return send("POST", "budgets/requests", { budget, share, reason, cluster });
  };
  return (
    <Opens label="Request a share">
      {(onClose) => (
        <FormDialog
          title="Request a share"
          note="A manager above the budget decides."
          action="Send"
          onSubmit={ask}
          onClose={onClose}
        >
          <Selection label="Budget" name="budget" options={own.map(({ budget }) => budget)} preferred={chosen} />
          <Field label="Its new share" name="share" required />
          <Field label="Reason" name="reason" required />
        </FormDialog>
      )}
    </Opens>
  );
}

interface Decision {
  request: ShareRequest;
  onClose: () => void;
}

/** Percentages may have no room for the request, so its siblings can give some up in the same change. */
function Approve({ request, budgets, onClose }: Decision & { budgets: Budget[] }) {
  const [drafts, onDrafts] = useState<Drafts>(new Map());
  const [rebalance, setRebalance] = useState(false);
  const isSibling = ({ budget }: Budget) => budget !== request.budget && parentOf(budget) === parentOf(request.budget);
  const siblings = budgets.filter((budget) => !request.from && budget.share_kind === "percent" && isSibling(budget));
  const approve = (entered: Entered) =>
    send("POST", `budgets/requests/${request.id}/approve`, {
      reason: entered("reason") || undefined,
      budgets: editsIn(drafts, siblings, request.cluster ?? undefined),
      rebalance,
    });
  return (
    <FormDialog
      title="Approve this request"
      note={`${request.person} asks for ${request.text}.`}
      action="Approve it"
      onSubmit={approve}
      onClose={onClose}
    >
      {siblings.length > 0 && (
        <div class="field">
          If the total would pass 100%, lower these:
          {siblings.map((budget) => (
            <div class="heading muted" key={budget.budget}>
              {budget.budget} <ShareInput {...{ budget, drafts, onDrafts }} />
            </div>
          ))}
          <Rebalance checked={rebalance} onChange={setRebalance} />
        </div>
      )}
      <Field label="Note, if any" name="reason" />
    </FormDialog>
  );
}

function Deny({ request, onClose }: Decision) {
  const deny = (entered: Entered) => send("POST", `budgets/requests/${request.id}/deny`, { reason: entered("reason") });
  return (
    <FormDialog
      title="Deny this request"
      note={`${request.person} asks for ${request.text}.`}
      action="Deny it"
      onSubmit={deny}
      onClose={onClose}
    >
      <Field label="Reason" name="reason" required />
    </FormDialog>
  );
}

export function Requests({ budgets }: { budgets: Budget[] }) {
  const requests = useLive("requests", (signal) => getAll<ShareRequest>("budgets/requests", {}, signal), 3).value;
  if (!requests?.length) return null;
  return (
    <Card title="Open requests">
      <Table headings={["Asked", "By", "For", "Reason", ""]}>
        {requests.map((request) => (
          <tr key={request.id}>
            <td>
              <Relative at={request.made_at} />
            </td>
            <td>{request.person}</td>
            <td class="prose">{request.text}</td>
            <td class="prose">{request.reason}</td>
            <td class="number">
              {request.may_decide && (
                <>
                  <Opens label="Deny" look="small">
                    {(onClose) => <Deny {...{ request, onClose }} />}
                  </Opens>{" "}
                  <Opens label="Approve" look="small primary">
                    {(onClose) => <Approve {...{ request, budgets, onClose }} />}
                  </Opens>
                </>
              )}
            </td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
