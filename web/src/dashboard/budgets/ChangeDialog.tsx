// Every change to the budgets is tried first, and can be saved only while what it would do is on the screen.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Difference, Proposal } from "../api/budgets";
import { ApiError, asApiError, send } from "../api/client";
import { useAnswer } from "../api/live";
import { Checkbox, type Entered, Field, FormDialog } from "../shell/FormDialog";
import { Refusal, Words } from "../shell/page";
import { Replay } from "./Replay";

export function Differences({ differences }: { differences: Difference[] }) {
  return (
    <ul class="differences">
      {differences.map(({ text }) => (
        <li>
          <Words text={text} />
        </li>
      ))}
    </ul>
  );
}

export function Rebalance() {
  return <Checkbox name="rebalance" label="Make room by shrinking the other shares in proportion" />;
}

interface Props {
  title: string;
  note?: ComponentChildren;
  action: string;
  method: string;
  path: string;
  /** The request's body, or nothing while the form lacks something. */
  change: (entered: Entered) => object | undefined;
  /** The seconds of history to replay under it, for a what-if. */
  replay?: number;
  needsNoReason?: boolean;
  onSaved?: () => void;
  children?: ComponentChildren;
}

export function ChangeDialog({ method, path, change, replay, needsNoReason, onSaved, children, ...dialog }: Props) {
  const [entered, setEntered] = useState<Entered>();
  const [attempt, setAttempt] = useState(0);
  const body = entered && change(entered);
  const tried = useAnswer<Proposal>(method, path, body && JSON.stringify({ ...body, dry_run: true }), attempt);
  const proposal = tried.value;

  const save = async (form: Entered) => {
    const reason = form("reason") || undefined;
    try {
      await send(method, path, { ...body, reason, latest_change: proposal?.latest_change });
    } catch (thrown) {
      setAttempt(attempt + 1);
      const error = asApiError(thrown);
      throw error.message.includes("changed the budgets meanwhile")
        ? new ApiError(error.status, "Someone changed the budgets meanwhile. This is what yours would do now.")
        : error;
    }
    onSaved?.();
  };
  return (
    <FormDialog {...dialog} waiting={!proposal} onEntry={(latest) => setEntered(() => latest)} onSubmit={save}>
      {children}
      <div class="preview stack" aria-live="polite">
        {body && !proposal && !tried.error && <p class="muted">Working out what this changes…</p>}
        {tried.error && <Refusal tone="warn" text={tried.error.message} />}
        {proposal && (
          <div>
            <h3>{proposal.differences.length > 0 ? "What this changes" : "This changes nothing"}</h3>
            <Differences differences={proposal.differences} />
          </div>
        )}
        {proposal?.warnings.map((text) => (
          <Refusal tone="warn" text={text} />
        ))}
        {body && proposal && replay && <Replay change={body} period={replay} />}
      </div>
      <Field
        label={needsNoReason ? "Note, if any" : "Reason"}
        name="reason"
        hint="Everyone can read it in the history."
        required={!needsNoReason}
      />
    </FormDialog>
  );
}
