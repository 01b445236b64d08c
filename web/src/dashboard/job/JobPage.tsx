import { commandLine, duration, gpuTime, percent } from "../../text/format";
import { Card, Facts, Notice } from "../../ui/parts";
import { send, withQuery } from "../api/client";
import type { JobInFull } from "../api/jobs";
import { useGet } from "../api/live";
import type { GpuUse } from "../api/measures";
import type { Context } from "../api/server";
import { FormDialog, Opens } from "../shell/FormDialog";
import { BudgetLink, Clock, Loaded, PageHeading, Sentence } from "../shell/page";
import { linkTo } from "../shell/route";
import { Log } from "./Log";
import { sizeOf, StateBadge } from "./parts";
import { Runs } from "./Runs";

/** The answer repeats the warnings, which the page already has at its top. */
function Why({ job: { id, warnings } }: { job: JobInFull }) {
  return (
    <Card title="Why">
      <Loaded live={useGet<{ sentences: string[] }>(`jobs/${id}/why`, 2)}>
        {({ sentences }) =>
          sentences
            .filter((text) => !warnings.includes(text))
            .map((text) => (
              <p class="prose">
                <Sentence text={text} linksJobs />
              </p>
            ))
        }
      </Loaded>
    </Card>
  );
}

function Utilization({ job }: { job: JobInFull }) {
  const use = useGet<{ total: GpuUse }>(withQuery("utilization", { job: job.id, from: job.submitted_at }), 10).value;
  if (!use) return null;
  const { utilization, idle_gpu_seconds: idle } = use.total;
  return <>{utilization === null ? "not measured" : `${percent(utilization, 0)}, with ${gpuTime(idle ?? 0)} idle`}</>;
}

function Details({ job }: { job: JobInFull }) {
  return (
    <Card title="Details">
      <Facts
        facts={[
          [
            "Person",
            <a class="quiet" href={linkTo("jobs", { person: job.person })}>
              {job.person}
            </a>,
          ],
          ["Budget", <BudgetLink path={job.budget} />],
          ["Size", job.gpu_type ? `${sizeOf(job)}, ${job.gpu_type}` : sizeOf(job)],
          ["Minimum runtime", job.funded ? duration(job.min_runtime_seconds) : "none: it is free"],
          ["Grace", duration(job.grace_seconds)],
          ["Time limit", job.time_limit_seconds !== null && duration(job.time_limit_seconds)],
          ["Priority", job.priority !== 0 && job.priority],
          ["If preempted", !job.resume && "it is not resumed"],
          ["Submitted", <Clock at={job.submitted_at} />],
          ["Booked for", job.booking && <Clock at={job.booking.start_by} />],
          ["Ended", job.ended_at && <Clock at={job.ended_at} />],
          ["Utilization", job.run_count > 0 && job.total_gpus > 0 && <Utilization job={job} />],
        ]}
      />
      {!!job.command?.length && (
        <pre class="log command" aria-label="Command" tabIndex={0}>
          {commandLine(job.command)}
        </pre>
      )}
    </Card>
  );
}

function Cancel({ id }: { id: number }) {
  return (
    <Opens label="Cancel job">
      {(onClose) => (
        <FormDialog
          title={`Cancel job ${id}?`}
          note="It is signalled, given its grace, and not run again. Its checkpoints stay."
          action="Cancel the job"
          onSubmit={() => send("POST", `jobs/${id}/cancel`, {})}
          onClose={onClose}
        />
      )}
    </Opens>
  );
}

export function JobPage({ id, caller }: Context & { id: string }) {
  return (
    <Loaded live={useGet<JobInFull>(`jobs/${id}`)}>
      {(job) => {
        const isOwn = !caller.read_only && (caller.administrator || caller.person === job.person);
        return (
          <>
            <PageHeading title={job.name || `Job ${id}`} badge={<StateBadge state={job.state} />} note={`Job ${id}`}>
              {(job.run_count > 0 || job.booking) && (
                <a href={linkTo("timeline", { job: id, cluster: job.cluster ?? undefined })}>Show on the timeline</a>
              )}
              {isOwn && !job.ended_at && <Cancel id={job.id} />}
            </PageHeading>
            {job.warnings.map((text) => (
              <Notice tone="warn">
                <Sentence text={text} />
              </Notice>
            ))}
            <div class="split">
              <div class="stack">
                <Why job={job} />
                <Runs runs={job.runs} />
                <Log job={job} mayRead={isOwn} />
              </div>
              <div class="aside">
                <Details job={job} />
              </div>
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
