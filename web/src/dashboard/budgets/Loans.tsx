import { DAY, percent, timestamp } from "../../text/format";
import { Card, Table } from "../../ui/parts";
import type { Budget, Loan } from "../api/budgets";
import { getAll, send } from "../api/client";
import { serverNow, useLive } from "../api/live";
import { Field, FormDialog, Opens, Selection } from "../shell/FormDialog";
import { BudgetLink, Clock } from "../shell/page";
import { Revert } from "./Changes";

function inAWeek(): string {
  const local = serverNow() + 7 * DAY - new Date().getTimezoneOffset() * 60;
  return timestamp(local).slice(0, 16);
}

export function Lend(props: { budgets: Budget[]; chosen: string; cluster: string | undefined }) {
  const { budgets, chosen, cluster } = props;
  const paths = (some: Budget[]) => some.map(({ budget }) => budget);
  const lenders = paths(budgets.filter((budget) => budget.may_manage));
  if (lenders.length === 0 || budgets.length < 2) return null;
  return (
    <Opens label="Lend">
      {(onClose) => (
        <FormDialog
          title="Lend share"
          note="It returns by itself."
          action="Lend it"
          onClose={onClose}
          onSubmit={(entered) => {
            const until = new Date(entered("until")).toISOString();
            const [from, to, share, reason] = ["from", "to", "share", "reason"].map(entered);
            return send("POST", "budgets/loans", { from, to, share, until, reason, cluster });
          }}
        >
          <Selection label="From" name="from" options={lenders} preferred={chosen} />
          <Selection label="To" name="to" options={paths(budgets)} />
          <Field
            label="How much"
            name="share"
            hint="Counted as the lender's share is: 5% of its 30% leaves it 25%."
            required
          />
          <Field
            label="Until"
            name="until"
            type="datetime-local"
            defaultValue={inAWeek()}
            max="9999-12-31T00:00"
            required
          />
          <Field label="Reason" name="reason" required />
        </FormDialog>
      )}
    </Opens>
  );
}

export function Loans() {
  const loans = useLive("loans", (signal) => getAll<Loan>("budgets/loans", {}, signal), 3).value;
  if (!loans?.length) return null;
  return (
    <Card title="Loans">
      <Table headings={["From", "To", "#Of the cluster", "Returns", "By", "Reason", ""]}>
        {loans.map((loan) => (
          <tr key={loan.id}>
            <td>
              <BudgetLink path={loan.from} />
            </td>
            <td>
              <BudgetLink path={loan.to} />
            </td>
            <td class="number">{percent(loan.fraction)}</td>
            <td>
              <Clock at={loan.until} />
            </td>
            <td>{loan.person}</td>
            <td class="prose">{loan.reason}</td>
            <td class="number">
              {loan.may_end && <Revert id={loan.change} label="End now" title={`End the loan to ${loan.to}`} />}
            </td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
