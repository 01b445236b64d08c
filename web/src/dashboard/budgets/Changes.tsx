import { Badge, Card, Empty, Table } from "../../ui/parts";
import type { Change, Difference } from "../api/budgets";
import { type Page, send, withQuery } from "../api/client";
import { useGet } from "../api/live";
import { Field, FormDialog, Opens } from "../shell/FormDialog";
import { Clock, Loaded } from "../shell/page";

const LISTED_CHANGES = 10;
const LISTED_DIFFERENCES = 5;

export function Revert({ id, label, title }: { id: number; label: string; title: string }) {
  return (
    <Opens label={label} spoken={title} look="small">
      {(onClose) => (
        <FormDialog
          title={title}
          action={label}
          onSubmit={(entered) => send("POST", `budgets/history/${id}/revert`, { reason: entered("reason") })}
          onClose={onClose}
        >
          <Field label="Reason" name="reason" required />
        </FormDialog>
      )}
    </Opens>
  );
}

export function Differences({ differences }: { differences: Difference[] }) {
  const lines = differences.map(({ text }) => <p>{text}</p>);
  if (lines.length <= LISTED_DIFFERENCES) return <div>{lines}</div>;
  return (
    <details>
      <summary>{lines.length} differences</summary>
      {lines}
    </details>
  );
}

function ChangeTable({ changes }: { changes: Change[] }) {
  if (changes.length === 0) return <Empty title="No changes yet" />;
  return (
    <Table headings={["When", "Who", "What", "Reason", ""]}>
      {changes.map((change) => (
        <tr key={change.id}>
          <td>
            <Clock at={change.made_at} />
          </td>
          <td>{change.person ?? <span class="muted">the server</span>}</td>
          <td class="prose">
            <Differences differences={change.differences} />
          </td>
          <td class="prose">{change.reason}</td>
          <td class="number">
            {change.reverted_by !== null && <Badge tone="muted">reverted</Badge>}
            {change.may_revert && <Revert id={change.id} label="Revert" title={`Revert change ${change.id}`} />}
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function Changes({ budget }: { budget: string }) {
  const live = useGet<Page<Change>>(withQuery("budgets/history", { budget, limit: LISTED_CHANGES }), 3);
  const note = live.value?.next && (
    <>
      The latest changes. <code>bursar budget history</code> has them all.
    </>
  );
  return (
    <Card title={budget ? `History of ${budget}` : "History"} note={note}>
      <Loaded live={live}>{({ items }) => <ChangeTable changes={items} />}</Loaded>
    </Card>
  );
}
