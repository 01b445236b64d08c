// A log is written for a terminal. This keeps what one would be left showing, as plain text.

/* eslint-disable no-control-regex -- Control characters are the subject here. */
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|[0-~])/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f]/g;
/* eslint-enable no-control-regex */

/** Keeps the last state of each line that a progress bar redraws, so that more of the log can be added to the result. */
export function withoutRedraws(log: string): string {
  const lastState = (line: string) => {
    const states = line.split("\r");
    const last = states.findLastIndex((state) => state.replace(ESCAPES, "") !== "");
    // The text may end inside an escape, which is not yet known to show nothing.
    const shown = states[last]?.includes("\x1b") ? Math.max(0, last - 1) : Math.max(0, last);
    return [...states.slice(shown, last + 1), ...states.slice(last + 1).slice(-1)].join("\r");
  };
  return log.split("\n").map(lastState).join("\n");
}

/** Drops colours, and all but the last state of a progress bar that redraws its line. */
export function plainText(log: string): string {
  const lines = log.replace(ESCAPES, "").split("\n");
  return lines.map((line) => (line.split("\r").findLast(Boolean) ?? "").replace(CONTROLS, "")).join("\n");
}
