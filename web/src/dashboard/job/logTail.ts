// Reads the end of a job's log, and from then on what has been added to it.

import { request } from "../api/client";
import { withoutRedraws } from "./plainText";

const KIB = 1024;
const KEPT = 128 * KIB;
/** A progress bar can fill megabytes with one line, so the first read goes further back until it has some lines. */
const TAILS = [256 * KIB, 2048 * KIB, 16384 * KIB];

export interface LogTail {
  text: string;
  /** The log's size when it was read. */
  end: number;
  /** Holds a character that the last read cut in two. */
  decoder: TextDecoder;
}

/** Nothing, if more than `most` bytes come. */
async function read(path: string, signal: AbortSignal, last: LogTail, most: number) {
  const response = await request(path, { signal });
  const begin = Number(response.headers.get("Bursar-Log-Offset"));
  const reader = response.body?.getReader();
  const pieces = [last.text];
  let end = begin;
  for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
    end += part.value.length;
    pieces.push(last.decoder.decode(part.value, { stream: true }));
    if (end - begin <= most) continue;
    await reader?.cancel();
    return undefined;
  }
  const text = end === begin ? last.text : withoutRedraws(pieces.join("")).slice(-KEPT);
  return { text, begin, end, decoder: last.decoder };
}

export async function loadLog(job: number, signal: AbortSignal, last?: LogTail): Promise<LogTail> {
  // What outruns the page is skipped, by reading the end afresh.
  const extended = last && (await read(`jobs/${job}/logs?offset=${last.end}`, signal, last, 4096 * KIB));
  if (extended) return extended;
  const empty = () => ({ text: "", end: 0, decoder: new TextDecoder() });
  let longest: LogTail = empty();
  for (const bytes of TAILS) {
    const tail = await read(`jobs/${job}/logs?tail=${bytes}`, signal, empty(), Infinity);
    longest = tail ?? longest;
    if (tail?.begin === 0 || longest.text.length > KEPT / 4) break;
  }
  return longest;
}
