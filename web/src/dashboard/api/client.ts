// The dashboard's only way to the server. The token travels in a header, which no other site can make a browser send.

import { savedStore, Store } from "../../ui/store";

export class ApiError extends Error {
  constructor(
    /** Zero when there was no answer. */
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

export type Query = Record<string, string | number | undefined>;

/** Null when signed out, and behind a sign-on proxy. */
export const sessionToken = savedStore("bursar.session");

/** Counts this page's own changes, which are shown at once. */
export const writes = new Store(0);

/** Counts the times that the server has refused the caller's identity. */
export const refusals = new Store(0);

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value === undefined || value === "" ? [] : [[name, String(value)]],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString().replaceAll("%2F", "/")}` : path;
}

async function problemIn(response: Response): Promise<ApiError> {
  const problem = (await response.json().catch(() => ({}))) as { detail?: string };
  return new ApiError(response.status, problem.detail ?? `the server answered ${response.status}`);
}

/** Paths are relative, so that a proxy may serve the dashboard under a prefix. */
async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.body ? { "Content-Type": "application/json" } : {});
  if (sessionToken.value) headers.set("Authorization", `Bearer ${sessionToken.value}`);
  const response = await fetch(`v1/${path}`, { ...init, headers, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "the server cannot be reached");
  });
  if (response.status === 401) refusals.set(refusals.value + 1);
  if (!response.ok) throw await problemIn(response);
  return response;
}

export async function get<Answer>(path: string, signal?: AbortSignal): Promise<Answer> {
  return (await (await request(path, { signal })).json()) as Answer;
}

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

/** Every item of a paged listing. */
export async function getAll<Item>(path: string, query: Query, signal: AbortSignal): Promise<Item[]> {
  const items: Item[] = [];
  let after: string | undefined;
  do {
    const page = await get<Page<Item>>(withQuery(path, { ...query, limit: 1000, after }), signal);
    items.push(...page.items);
    after = page.next ?? undefined;
  } while (after !== undefined);
  return items;
}

export async function send<Answer>(method: string, path: string, body?: object): Promise<Answer> {
  const response = await request(path, { method, body: body && JSON.stringify(body) });
  writes.set(writes.value + 1);
  return (response.status === 204 ? undefined : await response.json()) as Answer;
}

/** A link cannot carry the token, so the file is fetched first. */
export async function download(path: string, name: string): Promise<void> {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Hands over a long answer as it arrives, and returns at its end. */
export async function follow(path: string, signal: AbortSignal, receive: (text: string) => void): Promise<void> {
  const reader = (await request(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  receive("");
  for (let part = await reader?.read(); part?.value !== undefined; part = await reader?.read()) receive(part.value);
}

export function asApiError(error: unknown): ApiError {
  return error instanceof ApiError ? error : new ApiError(0, "the server's answer was cut short");
}
