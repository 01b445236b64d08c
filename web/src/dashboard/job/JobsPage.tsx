import { duration, seconds } from "../../text/format";
import { Choices, Empty, Table } from "../../ui/parts";
import { asApiError, get, type Page, withQuery } from "../api/client";
import type { Job } from "../api/jobs";
import { serverNow, useLive } from "../api/live";
import type { Context } from "../api/server";
import { BudgetLink, Clock, JobLink, Loaded, PageHeading } from "../shell/page";
import { linkTo, setQuery, useQuery } from "../shell/route";
import { FindJob, JobFilters, protectionOf, sizeOf, StateBadge } from "./parts";

const STATES = [
  { value: "", name: "All" },
  { value: "queued", name: "Queued" },
  { value: "running,stopping", name: "Running" },
  { value: "completed,failed,cancelled", name: "Ended" },
  { value: "failed", name: "Failed" },
];

function Progress({ job: { run, ended_at, submitted_at } }: { job: Job }) {
  if (ended_at)
    return (
      <>
        ended <Clock at={ended_at} />
      </>
    );
  if (!run)
    return (
      <>
        submitted <Clock at={submitted_at} />
      </>
    );
  const until = run.protected_until;
  return until && seconds(until) > serverNow() ? (
    <>
      protected until <Clock at={until} />
    </>
  ) : (
    <>preemptible</>
  );
}

function JobTable({ jobs }: { jobs: Job[] }) {
  return (
    <Table
      folds
      headings={["Job", "State", "Person", "Budget", "#Size", "#Min. runtime", "#Runs", "#Has run for", "Latest"]}
    >
      {jobs.map((job) => (
        <tr key={job.id}>
          <th scope="row">
            <JobLink id={job.id} name={job.name} index={job.array?.index} />
          </th>
          <td>
            <StateBadge job={job} />
          </td>
          <td>{job.person}</td>
          <td>
            <BudgetLink path={job.budget} />
          </td>
          <td class="number">{sizeOf(job)}</td>
          <td class="number">{protectionOf(job)}</td>
          <td class="number">{job.run_count}</td>
          <td class="number">{job.run_count > 0 ? duration(job.runtime_seconds) : "–"}</td>
          <td class="muted">
            <span>
              <Progress job={job} />
            </span>
          </td>
        </tr>
      ))}
    </Table>
  );
}

/** A number may be an id as well as part of a name, and the job with that id comes first. */
async function findJobs(path: string, text: string, signal: AbortSignal): Promise<Page<Job>> {
  const page = await get<Page<Job>>(path, signal);
  if (!/^([\w.-]+:)?\d{1,15}$/.test(text)) return page;
  const exact = await get<Job>(`jobs/${text}`, signal).catch((error: unknown) => {
    if (![400, 404].includes(asApiError(error).status)) throw error;
  });
  return exact ? { ...page, items: [exact, ...page.items.filter(({ id }) => id !== exact.id)] } : page;
}

export function JobsPage({ caller }: Context) {
  const query = useQuery();
  const { state = "", person, budget, array, find = "", after } = query;
  const sought = find.includes("=") ? { label: find } : { name: find };
  const path = withQuery("jobs", {
    all: "true",
    order: "newest",
    limit: 50,
    state,
    person,
    budget,
    array,
    after,
    ...sought,
  });
  const live = useLive(path, (signal) => findJobs(path, after ? "" : find, signal));
  return (
    <>
      <PageHeading
        title="Jobs"
        note={array ? `Those of array ${array}, the newest first.` : "On every cluster, the newest first."}
      >
        <FindJob />
        <JobFilters caller={caller} />
        <Choices
          label="State"
          options={STATES}
          value={state}
          onChange={(chosen) => setQuery({ state: chosen, after: undefined })}
        />
      </PageHeading>
      <section class="card">
        <Loaded live={live}>
          {({ items, next }) => (
            <>
              {items.length > 0 ? (
                <JobTable jobs={items} />
              ) : state || person || budget || array || find ? (
                <Empty title="No job matches">
                  See <a href={linkTo("jobs")}>all jobs</a>.
                </Empty>
              ) : (
                <Empty title="No jobs yet">
                  Start one with <code>bursar submit -- python train.py</code>.
                </Empty>
              )}
              {next !== null && <a href={linkTo("jobs", { ...query, after: next })}>Older jobs →</a>}
            </>
          )}
        </Loaded>
      </section>
    </>
  );
}
