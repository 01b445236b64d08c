// Zooms the real timeline over a week of 1,024 GPUs, one turn of the wheel in each frame. See bench/timeline-frames.

import "../src/style/shared.css";

import { render } from "preact";
import { useState } from "preact/hooks";
import { scenarioCalendar } from "../src/text/calendar";
import { DAY, HOUR } from "../src/text/format";
import { type Layout, layOut } from "../src/timeline/layout";
import type { History, Run } from "../src/timeline/model";
import { Painter } from "../src/timeline/painter";
import { Timeline } from "../src/timeline/Timeline";
import type { Viewport } from "../src/timeline/viewport";

const WEEK = { from: 0, to: 7 * DAY };
const BUDGETS = ["language", "robotics", "science", "vision"];

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

function backToBack(node: string, gpusPerNode: number, runs: Run[]): void {
  for (let start = 0; start < WEEK.to;) {
    const end = start + 60 - 2.85 * HOUR * Math.log(random());
    const [job, funded] = [`${runs.length}`, random() < 0.8];
    runs.push({
      ...{ job, name: `train-${job}`, person: "ana", nodes: [node], nodeCount: 1, gpusPerNode, start, end, funded },
      budget: BUDGETS[Math.floor(random() * BUDGETS.length)] ?? "",
      protectedUntil: start + (funded ? 2 * HOUR : 0),
      preempted: random() < 0.2 ? end : null,
      outcome: "completed",
    });
    start = end;
  }
}

function busyWeek(): History {
  const nodes = Array.from({ length: 128 }, (_, index) => ({ name: `n${index}`, gpus: 8 }));
  const runs: Run[] = [];
  for (const { name } of nodes) for (const gpus of [4, 2, 1, 1]) backToBack(name, gpus, runs);
  return { nodes, runs, bookings: [], outages: [] };
}

function Week({ layout }: { layout: Layout }) {
  const [view, setView] = useState<Viewport>();
  const whole = { time: WEEK, rows: { from: 0, to: layout.rows } };
  const fixed = { layout, budgets: BUDGETS, calendar: scenarioCalendar, now: Infinity, bounds: WEEK, focus: "" };
  return (
    <div style={{ display: "flex", height: "100vh" }}>
      <Timeline {...fixed} view={view ?? whole} onView={setView} onFocus={() => undefined} />
    </div>
  );
}

async function frameTimes(count: number, eachFrame: (frame: number) => void): Promise<number[]> {
  const times: number[] = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < count; frame++) {
    eachFrame(frame);
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
}

/** Every time is in milliseconds. */
async function measure(frames: number) {
  const history = busyWeek();
  const began = performance.now();
  const layout = layOut(history);
  const layingOut = performance.now() - began;
  render(<Week layout={layout} />, document.body);
  await frameTimes(10, () => undefined); // The first paint is no part of resting.
  const idle = await frameTimes(frames / 4, () => undefined);

  const painting: number[] = [];
  const paint = Reflect.get(Painter.prototype, "paint");
  Painter.prototype.paint = function (scene) {
    const start = performance.now();
    paint.call(this, scene);
    painting.push(performance.now() - start);
  };
  const pointer = { clientX: innerWidth / 2, clientY: innerHeight / 2 };
  const zooming = await frameTimes(frames, (frame) => {
    const turn = { ...pointer, deltaY: frame < frames / 2 ? -20 : 20, shiftKey: frame % 2 === 1 };
    document.querySelector("canvas")?.dispatchEvent(new WheelEvent("wheel", turn));
  });
  return { gpus: layout.rows, runs: history.runs.length, layingOut, idle, zooming, painting };
}

Object.assign(window, { measure });
