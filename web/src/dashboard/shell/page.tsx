import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { localCalendar, moment, timeOfDay } from "../../text/calendar";
import { capitalized, relative, seconds } from "../../text/format";
import { Empty, Notice } from "../../ui/parts";
import { type Live, useNow } from "../api/live";
import { linkTo } from "./route";

export function PageHeading(props: {
  title: string;
  badge?: ComponentChildren;
  note?: ComponentChildren;
  children?: ComponentChildren;
}) {
  useEffect(() => {
    document.title = `${props.title} · bursar`;
  }, [props.title]);
  return (
    <header class="heading">
      <div>
        <div class="row">
          <h1>{props.title}</h1>
          {props.badge}
        </div>
        {props.note && <p class="muted">{props.note}</p>}
      </div>
      <div class="row">{props.children}</div>
    </header>
  );
}

function withJobLinks(text: string): ComponentChildren {
  const parts = text.split(/(?<=\bjob )(\d+)\b/);
  return parts.map((part, index) => (index % 2 ? <a href={linkTo(`jobs/${part}`)}>{part}</a> : part));
}

/** One of the server's sentences, with its `commands` set as code. */
export function Sentence({ text, linksJobs }: { text: string; linksJobs?: boolean }) {
  const parts = (/[.!?]$/.test(text) ? text : `${text}.`).split("`");
  const prose = (part: string) => (linksJobs ? withJobLinks(part) : part);
  return <>{parts.map((part, index) => (index % 2 ? <code>{part}</code> : prose(index ? part : capitalized(part))))}</>;
}

/** Shows a live value, or why there is none. A lost connection has one notice for the whole page. */
export function Loaded<Value>({
  live,
  children,
}: {
  live: Live<Value>;
  children: (value: Value) => ComponentChildren;
}) {
  const { value, error } = live;
  if (value !== undefined) {
    return (
      <>
        {error && error.status !== 0 && (
          <Notice tone="warn">
            This may be out of date. <Sentence text={error.message} />
          </Notice>
        )}
        {children(value)}
      </>
    );
  }
  if (!error)
    return (
      <p class="empty muted loading" role="status">
        Loading…
      </p>
    );
  return (
    <Empty title={error.status === 404 ? "Not found" : "This could not be loaded"}>
      <Sentence text={error.message} />
    </Empty>
  );
}

/** A time of day, with its date unless that is today. */
export function Clock({ at }: { at: string }) {
  const [time, now] = [seconds(at), useNow()];
  const today = localCalendar.day(time) === localCalendar.day(now);
  return (
    <time class="nowrap" dateTime={at} title={relative(time, now)}>
      {today ? timeOfDay(localCalendar, time, true) : `${localCalendar.day(time)}, ${timeOfDay(localCalendar, time)}`}
    </time>
  );
}

export function Relative({ at }: { at: string }) {
  return (
    <time class="nowrap" dateTime={at} title={moment(localCalendar, seconds(at))}>
      {relative(seconds(at), useNow())}
    </time>
  );
}

export function JobLink({ id, name }: { id: number; name?: string }) {
  return (
    <a class="job-link" href={linkTo(`jobs/${id}`)} title={name}>
      <span class={name ? "muted" : undefined}>{id}</span> {name && <bdi>{name}</bdi>}
    </a>
  );
}

export function BudgetLink({ path }: { path: string }) {
  return (
    <a class="quiet" href={linkTo("budgets", { budget: path })}>
      {path}
    </a>
  );
}
