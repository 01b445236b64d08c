// What a job's owner, an administrator or a manager of its budget can do to it.

import type { ComponentChildren } from "preact";
import { HOUR, MINUTE } from "../../text/format";
import type { Budget } from "../api/budgets";
import { getAll, send } from "../api/client";
import type { Job } from "../api/jobs";
import { useLive } from "../api/live";
import type { Caller } from "../api/server";
import { Checkbox, type Entered, Field, FormDialog, Opens } from "../shell/FormDialog";
import { linkTo } from "../shell/route";

export function actsFor(caller: Caller, job: Job): boolean {
  return !caller.read_only && (caller.administrator || caller.person === job.person);
}

/** Exact, and as the server reads it. */
function durationToEdit(seconds: number | null): string {
  if (seconds === null) return "";
  if (seconds % HOUR === 0) return `${seconds / HOUR}h`;
  return seconds % MINUTE === 0 ? `${seconds / MINUTE}min` : `${seconds}s`;
}

function termsOf(job: Job) {
  return {
    time_limit_seconds: durationToEdit(job.time_limit_seconds),
    min_runtime_seconds: durationToEdit(job.min_runtime_seconds),
    name: job.name,
    budget: job.budget,
    priority: `${job.priority}`,
  };
}

/** Only what differs is sent, so the other jobs of an array keep the rest of theirs. */
function changedTerms(job: Job, entered: Entered): object {
  const changed = Object.entries(termsOf(job)).filter(([key, before]) => entered(key) && entered(key) !== before);
  return Object.fromEntries(
    changed.map(([key]): [string, string | number] => {
      const text = entered(key);
      if (key === "time_limit_seconds" && text.startsWith("+") && !job.ended_at)
        return ["extend_seconds", text.slice(1)];
      return [key, key === "priority" ? Number(text) : text];
    }),
  );
}

function Terms({ job }: { job: Job }) {
  const terms = termsOf(job);
  const field = (name: keyof typeof terms) => ({ name, defaultValue: terms[name] });
  const extension = job.ended_at || job.time_limit_seconds === null ? "" : " +12h adds to it.";
  return (
    <>
      <Field
        label="Time limit"
        {...field("time_limit_seconds")}
        hint={`For all its runs together, such as 2d.${extension}`}
      />
      {!job.run || job.ended_at ? (
        <>
          <Field
            label="Minimum runtime"
            {...field("min_runtime_seconds")}
            hint="Each run is protected this long. With 0 it is free."
          />
          <Field label="Budget" {...field("budget")} required />
          <Field label="Name" {...field("name")} />
          <Field label="Priority" {...field("priority")} type="number" hint="Higher goes first among your own jobs." />
        </>
      ) : null}
    </>
  );
}

interface Action {
  job: Job;
  label: string;
  title: string;
  note: string;
  action: string;
  onSubmit: (entered: Entered, whom: { array?: boolean }) => Promise<unknown>;
  children?: ComponentChildren;
}

function JobAction({ job, label, onSubmit, children, ...dialog }: Action) {
  return (
    <Opens label={label}>
      <FormDialog {...dialog} onSubmit={(entered) => onSubmit(entered, entered("array") ? { array: true } : {})}>
        {children}
        {job.array && <Checkbox name="array" label={`And every other job of array ${job.array.id}`} />}
      </FormDialog>
    </Opens>
  );
}

function Resubmit({ job }: { job: Job }) {
  const resubmit = async (entered: Entered, whom: object) => {
    const failed = entered("failed") ? { array: true, failed: true } : {};
    const body = { ...changedTerms(job, entered), ...whom, ...failed };
    location.assign(linkTo(`jobs/${(await send<Job>("POST", `jobs/${job.id}/resubmit`, body)).id}`));
  };
  return (
    <JobAction
      job={job}
      label="Resubmit"
      title={`Run job ${job.id} again`}
      note="The new job has the same command, environment and checkpoint folder."
      action="Resubmit it"
      onSubmit={resubmit}
    >
      <Terms job={job} />
      {job.array && <Checkbox name="failed" label={`Only the jobs of array ${job.array.id} that failed`} />}
    </JobAction>
  );
}

function PutFirst({ job }: { job: Job }) {
  const budgets = useLive(job.budget, (signal) => getAll<Budget>("budgets", { budget: job.budget }, signal), 30).value;
  if (!budgets?.some(({ budget, may_manage }) => budget === job.budget && may_manage)) return null;
  return (
    <JobAction
      job={job}
      label={job.first ? "No longer first" : "Put first"}
      title={job.first ? `Return job ${job.id} to its turn?` : `Put job ${job.id} first?`}
      note={`A job that is first goes ahead of the others of ${job.budget}, and may preempt those that are past their protection.`}
      action={job.first ? "Return it" : "Put it first"}
      onSubmit={(_, whom) => send("PATCH", `jobs/${job.id}`, { first: !job.first, ...whom })}
    />
  );
}

function OwnersActions({ job }: { job: Job }) {
  const { id } = job;
  const post = (verb: string) => (entered: Entered, whom: object) =>
    send("POST", `jobs/${id}/${verb}`, { ...whom, reason: entered("reason") || undefined });
  return (
    <>
      <JobAction
        job={job}
        label="Change"
        title={`Change job ${id}`}
        note={job.run ? "While it runs, only its time limit can change." : "It keeps its age in the queue."}
        action="Save"
        onSubmit={(entered, whom) => send("PATCH", `jobs/${id}`, { ...changedTerms(job, entered), ...whom })}
      >
        <Terms job={job} />
      </JobAction>
      {job.held_by || job.waiting?.cause === "restored" ? (
        <JobAction
          job={job}
          label="Release"
          title={`Release job ${id}?`}
          note={job.held_by ? "It waits its turn again." : "It may have run since the backup: look at its log first."}
          action="Release it"
          onSubmit={post("release")}
        />
      ) : (
        <JobAction
          job={job}
          label="Hold"
          title={`Hold job ${id}?`}
          note="It does not run until it is released. If it is running, it is stopped as by a preemption."
          action="Hold it"
          onSubmit={post("hold")}
        />
      )}
      <JobAction
        job={job}
        label="Cancel job"
        title={`Cancel job ${id}?`}
        note="It is signalled, given its grace, and not run again. Its checkpoints stay."
        action="Cancel the job"
        onSubmit={post("cancel")}
      >
        <Field label="Reason, if any" name="reason" />
      </JobAction>
    </>
  );
}

export function JobActions({ job, caller }: { job: Job; caller: Caller }) {
  if (caller.read_only) return null;
  if (job.ended_at) return caller.person === job.person ? <Resubmit job={job} /> : null;
  return (
    <>
      {job.state === "queued" && <PutFirst job={job} />}
      {actsFor(caller, job) && <OwnersActions job={job} />}
    </>
  );
}
