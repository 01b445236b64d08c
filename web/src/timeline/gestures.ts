// What keys, the wheel and fingers do to the view.

import { pan, type Viewport, zoomRows, zoomTime } from "./viewport";

export type Move = (view: Viewport) => Viewport;

export const KEY_MOVES: Record<string, Move> = {
  ArrowLeft: (view) => pan(view, -0.15, 0),
  ArrowRight: (view) => pan(view, 0.15, 0),
  ArrowUp: (view) => pan(view, 0, -0.15),
  ArrowDown: (view) => pan(view, 0, 0.15),
  "+": (view) => zoomTime(view, 0.6),
  "=": (view) => zoomTime(view, 0.6),
  "-": (view) => zoomTime(view, 1 / 0.6),
  "]": (view) => zoomRows(view, 0.5),
  "[": (view) => zoomRows(view, 2),
};

/** A place in the plot, from 0 to 1 each way. */
export interface Point {
  across: number;
  down: number;
}

/** Two fingers that are nearly level say nothing about the other direction. */
const LEAST_SPREAD = 0.12;

/** Keeps what lay under each finger under it. Each direction zooms by itself. */
export function dragMove(began: Point[], now: Point[]): Move {
  const middle = (points: Point[], axis: keyof Point) =>
    points.reduce((sum, point) => sum + point[axis], 0) / points.length;
  const spread = (points: Point[], axis: keyof Point) => Math.abs((points[0]?.[axis] ?? 0) - middle(points, axis)) * 2;
  const factor = (axis: keyof Point) =>
    spread(began, axis) < LEAST_SPREAD ? 1 : spread(began, axis) / Math.max(spread(now, axis), LEAST_SPREAD / 4);
  const shift = (axis: keyof Point) => middle(began, axis) - middle(now, axis);
  return (view) => {
    const inTime = zoomTime(view, factor("across"), middle(began, "across"));
    return pan(zoomRows(inTime, factor("down"), middle(began, "down")), shift("across"), shift("down"));
  };
}

/** `across` and `down` place the pointer in the plot, from 0 to 1. Left of it are the nodes' names. */
export function wheelMove(event: WheelEvent, across: number, down: number): Move {
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  const [deltaX, deltaY] = [event.deltaX * pixels, event.deltaY * pixels];
  // With Shift, some browsers report the wheel as sideways.
  if (event.shiftKey || across < 0) return (view) => zoomRows(view, Math.exp((deltaY || deltaX) / 400), down);
  if (Math.abs(deltaX) > Math.abs(deltaY)) return (view) => pan(view, deltaX / 1000, 0);
  return (view) => zoomTime(view, Math.exp(deltaY / 400), across);
}
