// A log is written for a terminal. This keeps what one would be left showing, as plain text.

/* eslint-disable no-control-regex -- Control characters are the subject here. */
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|[0-~])/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f]/g;
/* eslint-enable no-control-regex */

/** Drops colours, and all but the last state of a progress bar that redraws its line. */
export function plainText(log: string): string {
  const lines = log.replace(ESCAPES, "").split("\n");
  return lines.map((line) => (line.split("\r").findLast(Boolean) ?? "").replace(CONTROLS, "")).join("\n");
}
