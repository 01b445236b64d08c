import { useEffect, useState } from "preact/hooks";
import { count, duration } from "../../text/format";
import { Badge, type Tone } from "../../ui/parts";
import type { Job, JobState } from "../api/jobs";
import type { Caller } from "../api/server";
import { setQuery, useQuery } from "../shell/route";

const STATE_TONES: Record<JobState, Tone> = {
  queued: "muted",
  running: "accent",
  stopping: "warn",
  completed: "good",
  failed: "bad",
  cancelled: "muted",
};

export function StateBadge({ state }: { state: JobState }) {
  return <Badge tone={STATE_TONES[state]}>{state}</Badge>;
}

export function sizeOf(job: Pick<Job, "nodes" | "max_nodes" | "gpus">): string {
  if (job.max_nodes) return `${job.nodes}–${job.max_nodes} × ${count(job.gpus, "GPU")}`;
  return job.nodes > 1 ? `${job.nodes} × ${count(job.gpus, "GPU")}` : count(job.gpus, "GPU");
}

export function protectionOf(job: Pick<Job, "funded" | "min_runtime_seconds">): string {
  return job.funded ? duration(job.min_runtime_seconds) : "free";
}

function Filter({ name, label }: { name: string; label: string }) {
  const applied = useQuery()[name] ?? "";
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped(applied), [applied]);
  return (
    <input
      type="search"
      size={16}
      aria-label={label}
      placeholder={label}
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
      onChange={(event) => setQuery({ [name]: event.currentTarget.value.trim(), after: undefined })}
    />
  );
}

/** Narrows a list of jobs, through the address. */
export function JobFilters({ caller }: { caller: Caller }) {
  const onlyMine = useQuery().person === caller.person;
  return (
    <>
      <Filter name="budget" label="Budget" />
      <Filter name="person" label="Person" />
      <button onClick={() => setQuery({ person: onlyMine ? undefined : caller.person, after: undefined })}>
        {onlyMine ? "Everyone's" : "Only mine"}
      </button>
    </>
  );
}
