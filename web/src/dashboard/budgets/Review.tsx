// Shows what new shares would have done to the lab's own history, before they are saved.

import { useEffect, useState } from "preact/hooks";
import { count, duration, gpuTime, percent, seconds } from "../../text/format";
import { Notice, Table } from "../../ui/parts";
import type { Budget, ShareEdit, WhatIf } from "../api/budgets";
import { asApiError, send } from "../api/client";
import type { Live } from "../api/live";
import { Field, FormDialog } from "../shell/FormDialog";
import { Sentence } from "../shell/page";
import type { Drafts } from "./Tree";

/** With one cluster, a share is set for all clusters, as the commands set it. */
export function editsIn(drafts: Drafts, budgets: Budget[], cluster: string | undefined): ShareEdit[] {
  return budgets.flatMap(({ budget, share_as_set }) => {
    const share = drafts.get(budget)?.trim() ?? share_as_set;
    return share === share_as_set ? [] : [{ budget, share, cluster }];
  });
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
    <td class={gpuSeconds > 0 ? "number good" : "number bad"}>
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
        A simulated replay of the last {duration(seconds(whatIf.to) - seconds(whatIf.from))}, with{" "}
        {count(whatIf.jobs, "job")}.{" "}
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
            <td class="number">{gpuTime(after.received_gpu_seconds)}</td>
            <Gain gpuSeconds={after.received_gpu_seconds - before.received_gpu_seconds} />
            <Shift before={wait(before.wait_p90_seconds)} after={wait(after.wait_p90_seconds)} />
          </tr>
        ))}
      </Table>
    </div>
  );
}

export function Review(props: { edits: ShareEdit[]; period: number; onSaved: () => void; onClose: () => void }) {
  const { period, onSaved, onClose } = props;
  const [budgets] = useState(props.edits); // What was reviewed is what is saved, whatever arrives meanwhile.
  const [{ value, error }, setWhatIf] = useState<Live<WhatIf>>({});
  useEffect(() => {
    send<WhatIf>("POST", "budgets/whatif", { budgets, replay_seconds: period }).then(
      (answer) => setWhatIf({ value: answer }),
      (thrown: unknown) => setWhatIf({ error: asApiError(thrown) }),
    );
  }, [budgets, period]);
  return (
    <FormDialog
      title="Change shares"
      note="A change counts from the moment that it is saved, and can be reverted."
      action="Save"
      onSubmit={(entered) => send("PATCH", "budgets", { budgets, reason: entered("reason") }).then(onSaved)}
      onClose={onClose}
    >
      <div class="what-if stack" aria-live="polite">
        {value && (
          <div>
            {value.differences.map(({ text }) => (
              <p>{text}</p>
            ))}
          </div>
        )}
        {value && <Replay whatIf={value} />}
        {error && (
          <Notice tone="warn">
            <Sentence text={error.message} />
          </Notice>
        )}
        {!value && !error && <p class="muted">Replaying the last {duration(period)} under the new shares…</p>}
      </div>
      <Field label="Reason" name="reason" hint="Everyone can read it in the history." required />
    </FormDialog>
  );
}
