import assert from "node:assert/strict";
import { test } from "node:test";
import { type Contender, differences, type Measure, winners } from "../src/report/measures";

function contender(name: string, occupancy: number, debugWait: number, preemptions = 0): Contender {
  const debug = { count: 1, p50: debugWait, p90: debugWait, p99: debugWait, max: debugWait };
  const waits = {
    debug: null,
    debug_with_sweeps: debug,
    funded: null,
    gang: null,
    debug_started_within: 0,
    cut_off: 0,
  };
  return { name, colour: "", scores: { occupancy, waits, funded_preemptions: preemptions } };
}

test("the summary names losses as well as gains, and leaves out what hardly differs", () => {
  const found = differences(contender("bursar", 0.97, 10, 4095), contender("fairshare", 0.99, 30));
  const named = found.map(({ measure, gain }) => [measure.name, gain]);
  assert.deepEqual(named, [
    ["Occupancy", false],
    ["Preemptions of funded jobs", false],
    ["Debug wait, 9 in 10", true],
    ["Debug wait, median", true],
  ]);
  assert.deepEqual(differences(contender("bursar", 0.989, 10), contender("fairshare", 0.99, 12)), []);
});

test("scores that read the same share the win, and a draw has no winner", () => {
  const occupancy: Measure = { name: "", of: (scores) => scores.occupancy, unit: "ratio", better: "higher" };
  const all = [contender("a", 0.9901, 0), contender("b", 0.9899, 0), contender("c", 0.5, 0)];
  assert.deepEqual(winners(occupancy, all), all.slice(0, 2));
  assert.deepEqual(winners(occupancy, all.slice(0, 2)), []);
});
