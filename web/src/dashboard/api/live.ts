// Keeps pages up to date. One stream says when something has changed, and each page then asks again for what it shows.

import { useEffect, useRef, useState } from "preact/hooks";
import { seconds } from "../../text/format";
import { Store, useStore } from "../../ui/store";
import { type ApiError, asApiError, follow, get, writes } from "./client";
import type { Status } from "./server";

/** Time passes and standings move even when nothing happens. */
const QUIET_SECONDS = 5;
const RETRY_SECONDS = 2;
const SILENCE_SECONDS = 45;

export const connection = new Store<"connecting" | "live" | "lost">("connecting");

/** A browser has few connections for each server, so a hidden tab gives its own up. */
export const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

const changes = new Store(0);
let clockSkew = 0;
let serverStart = 0;

/** The time by the server's clock. */
export function serverNow(): number {
  return Date.now() / 1000 + clockSkew;
}

export function serverAge(): number {
  return serverNow() - serverStart;
}

export function setServerClock({ now, started_at }: Status): void {
  clockSkew = seconds(now) - Date.now() / 1000;
  serverStart = seconds(started_at);
}

export function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick((count) => count + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return serverNow();
}

/** Waits that long, or until `store` changes. */
export function pause(time: number, store?: Store<number>): Promise<void> {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      unwatch?.();
      resolve();
    };
    const timer = setTimeout(done, time * 1000);
    const unwatch = store?.watch(done);
  });
}

/** Runs `task` while the component is shown and its tab is visible, and afresh whenever `key` changes. */
export function useWhileVisible(key: string, task: (signal: AbortSignal) => Promise<void>): void {
  const shown = useStore(visible);
  const latest = useRef(task);
  latest.current = task;
  useEffect(() => {
    const controller = new AbortController();
    if (shown) void latest.current(controller.signal);
    return () => controller.abort();
  }, [key, shown]);
}

/** Returns when the stream breaks, or falls silent as it does when a network goes away. */
async function hearChanges(signal: AbortSignal): Promise<void> {
  const silence = new AbortController();
  let timer = 0;
  await follow("events", AbortSignal.any([signal, silence.signal]), (text) => {
    clearTimeout(timer);
    timer = window.setTimeout(() => silence.abort(), SILENCE_SECONDS * 1000);
    connection.set("live");
    if (text.includes("data:")) changes.set(changes.value + 1);
  });
}

export async function listen(signal: AbortSignal): Promise<void> {
  for (;;) {
    const began = performance.now();
    const endedWell = await hearChanges(signal).then(
      () => true,
      () => false,
    );
    if (signal.aborted) return;
    // The server ends every stream after a while, to check the caller again.
    if (endedWell && performance.now() - began > RETRY_SECONDS * 1000) continue;
    connection.set("lost");
    await pause(RETRY_SECONDS);
  }
}

/** After an error, `value` is the last one that arrived. */
export interface Live<Value> {
  value?: Value;
  error?: ApiError;
}

/**
 * Loads again after each change on the server, at most once in `every` seconds, and more rarely if loading is slow.
 * `load` is given its last result for the same `key`.
 */
export function useLive<Value>(
  key: string,
  load: (signal: AbortSignal, last?: Value) => Promise<Value>,
  every = 1,
): Live<Value> {
  const [state, setState] = useState<Live<Value> & { key?: string }>({});
  const latest = useRef({ load, every });
  latest.current = { load, every };

  useWhileVisible(key, async (signal) => {
    let value = state.key === key ? state.value : undefined;
    const isOver = () => signal.aborted;
    while (!isOver()) {
      const seen = { changes: changes.value, writes: writes.value, time: performance.now() };
      let error: ApiError | undefined;
      try {
        value = await latest.current.load(signal, value);
      } catch (thrown) {
        error = asApiError(thrown);
      }
      if (isOver()) return;
      setState({ key, value, error });
      const took = (performance.now() - seen.time) / 1000;
      if (writes.value === seen.writes) await pause(Math.max(latest.current.every, 3 * took), writes);
      if (writes.value === seen.writes && changes.value === seen.changes) await pause(QUIET_SECONDS, changes);
    }
  });
  return state.key === key ? state : {};
}

export function useGet<Value>(path: string, every?: number): Live<Value> {
  return useLive(path, (signal) => get<Value>(path, signal), every);
}
