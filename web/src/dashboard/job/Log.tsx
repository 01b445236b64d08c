import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Card, Empty } from "../../ui/parts";
import { type ApiError, asApiError, follow } from "../api/client";
import type { Job } from "../api/jobs";
import { pause, useWhileVisible } from "../api/live";
import { Loaded } from "../shell/page";
import { plainText } from "./plainText";

const KEPT = 128 * 1024;

/** The end of a job's log, as it grows. */
function useLog(id: number): { value?: string; error?: ApiError } {
  const [log, setLog] = useState<{ value?: string; error?: ApiError }>({});
  useWhileVisible(`${id}`, async (signal) => {
    for (;;) {
      let text = "";
      let drawn: number | undefined;
      const receive = (more: string) => {
        text = (text + more).slice(-KEPT);
        drawn ??= window.setTimeout(() => {
          drawn = undefined;
          setLog({ value: text });
        }, 100);
      };
      const error = await follow(`jobs/${id}/logs?follow&tail=${KEPT}`, signal, receive).catch(asApiError);
      if (!error || signal.aborted) return;
      setLog((last) => ({ ...last, error }));
      await pause(3);
    }
  });
  return log;
}

function LogText({ text }: { text: string }) {
  const view = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  const plain = useMemo(() => plainText(text), [text]);
  useLayoutEffect(() => {
    if (atEnd.current) view.current?.scrollTo(0, view.current.scrollHeight);
  }, [plain]);
  const onScroll = ({ currentTarget: pre }: { currentTarget: HTMLElement }) => {
    atEnd.current = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 30;
  };
  return (
    <pre ref={view} class="log" tabIndex={0} onScroll={onScroll}>
      {plain}
    </pre>
  );
}

function OwnLog({ job }: { job: Job }) {
  const nothing =
    job.run_count === 0 && !job.ended_at ? "Its output appears here once it starts." : "It has written nothing.";
  return (
    <Loaded live={useLog(job.id)}>
      {(text) => (text ? <LogText text={text} /> : <Empty title="No output">{nothing}</Empty>)}
    </Loaded>
  );
}

export function Log({ job, mayRead }: { job: Job; mayRead: boolean }) {
  const note = (
    <>
      The end of it, across all runs. <code>bursar logs {job.id}</code> has the whole.
    </>
  );
  return (
    <Card title="Log" note={mayRead && note}>
      {mayRead ? (
        <OwnLog job={job} />
      ) : (
        <Empty title="This log is private">Only {job.person} and administrators can read it.</Empty>
      )}
    </Card>
  );
}
