// Shows what new shares would have done to the lab's own history, before they are saved.

import { useEffect, useState } from "preact/hooks";
import { count, duration, gpuTime, percent, seconds } from "../../text/format";
import { Notice, Table } from "../../ui/parts";
import type { Budget, Proposal, ShareEdit, WhatIf } from "../api/budgets";
import { asApiError, send } from "../api/client";
import type { Live } from "../api/live";
import { Field, FormDialog } from "../shell/FormDialog";
import { Sentence } from "../shell/page";
import { Differences } from "./Changes";
import type { Drafts } from "./Tree";

/** With one cluster, a share is set for all clusters, as the commands set it. */
export function editsIn(drafts: Drafts, budgets: Budget[], cluster: string | undefined): ShareEdit[] {
  return budgets.flatMap(({ budget, share_as_set }) => {
    const share = drafts.get(budget)?.trim() ?? share_as_set;
    return share === share_as_set ? [] : [{ budget, share, cluster }];
  });
}

export function Rebalance({ checked, onChange }: { checked: boolean; onChange: (checked: boolean) => void }) {
  return (
    <label class="row">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.currentTarget.checked)} />
      Make room by shrinking the other shares in proportion
    </label>
  );
}

function Shift({ before, after }: { before: string; after: string }) {
  if (before === after) return <td class="number muted">{after}</td>;
  return (
    <td class="number">
      <span class="muted">{before} →</span> {after}
    </td>
  );
}

function Gain({ gpuSeconds }: { gpuSeconds: number }) {
  if (Math.abs(gpuSeconds) < 1) return <td class="number muted">no change</td>;
  return (
    <td class={gpuSeconds > 0 ? "number amount good" : "number amount bad"}>
      {gpuSeconds > 0 ? "▲ gains" : "▼ loses"} {gpuTime(Math.abs(gpuSeconds))}
    </td>
  );
}

function Replay({ whatIf }: { whatIf: WhatIf }) {
  const wait = (time: number | null) => (time === null ? "–" : duration(time));
  const moved = whatIf.budgets.filter(({ before, after }) => JSON.stringify(before) !== JSON.stringify(after));
  return (
    <div>
      <h3>What if these had been the shares?</h3>
      <p class="note">
        A replay of the last {duration(seconds(whatIf.to) - seconds(whatIf.from))}, with {count(whatIf.jobs, "job")}.{" "}
        {whatIf.notes.map((text) => (
          <>
            <Sentence text={text} />{" "}
          </>
        ))}
      </p>
      <Table headings={["Budget", "#Of the cluster", "#Received", "#Difference", "#Wait, 9 in 10"]}>
        {moved.map(({ budget, before, after }) => (
          <tr>
            <th scope="row">{budget}</th>
            <Shift before={percent(before.fraction)} after={percent(after.fraction)} />
            <td class="number amount">{gpuTime(after.received_gpu_seconds)}</td>
            <Gain gpuSeconds={after.received_gpu_seconds - before.received_gpu_seconds} />
            <Shift before={wait(before.wait_p90_seconds)} after={wait(after.wait_p90_seconds)} />
          </tr>
        ))}
      </Table>
    </div>
  );
}

/** Asks once, and again whenever `body` changes. Without a body it waits. */
function useAnswer<Answer>(method: string, path: string, body: object | undefined): Live<Answer> {
  const [state, setState] = useState<Live<Answer> & { question?: string }>({});
  const question = body && JSON.stringify(body);
  useEffect(() => {
    let wanted = true;
    if (!question) return;
    send<Answer>(method, path, JSON.parse(question) as object).then(
      (value) => wanted && setState({ question, value }),
      (thrown: unknown) => wanted && setState({ question, error: asApiError(thrown) }),
    );
    return () => {
      wanted = false;
    };
  }, [method, path, question]);
  return state.question === question ? state : {};
}

interface Props {
  edits: ShareEdit[];
  period: number;
  onSaved: () => void;
  onClose: () => void;
}

export function Review({ edits, period, onSaved, onClose }: Props) {
  const [budgets] = useState(edits);
  const [rebalance, setRebalance] = useState(false);
  const proposal = useAnswer<Proposal>("PATCH", "budgets", { budgets, rebalance, dry_run: true });
  const replay = proposal.value && { budgets, rebalance, replay_seconds: period };
  const whatIf = useAnswer<WhatIf>("POST", "budgets/whatif", replay);
  const error = proposal.error ?? whatIf.error;
  // With `latest_change`, the server refuses if someone else has changed the budgets since this review.
  const save = (reason: string) =>
    send("PATCH", "budgets", { budgets, rebalance, reason, latest_change: proposal.value?.latest_change });
  return (
    <FormDialog
      title="Change shares"
      note="A change counts from the moment that it is saved, and can be reverted."
      action="Save"
      waiting={!whatIf.value && !whatIf.error}
      onSubmit={(entered) => save(entered("reason")).then(onSaved)}
      onClose={onClose}
    >
      {budgets.some(({ share }) => share.endsWith("%")) && <Rebalance checked={rebalance} onChange={setRebalance} />}
      <div class="what-if stack" aria-live="polite">
        {proposal.value && <Differences differences={proposal.value.differences} />}
        {whatIf.value && <Replay whatIf={whatIf.value} />}
        {error && (
          <Notice tone="warn">
            <Sentence text={error.message} />
          </Notice>
        )}
        {!whatIf.value && !error && <p class="muted">Replaying the last {duration(period)} under the new shares…</p>}
      </div>
      <Field label="Reason" name="reason" hint="Everyone can read it in the history." required />
    </FormDialog>
  );
}
