// What keys and the wheel do to the view.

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

/** `across` and `down` place the pointer in the plot, from 0 to 1. Left of it are the nodes' names. */
export function wheelMove(event: WheelEvent, across: number, down: number): Move {
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  const [deltaX, deltaY] = [event.deltaX * pixels, event.deltaY * pixels];
  // With Shift, some browsers report the wheel as sideways.
  if (event.shiftKey || across < 0) return (view) => zoomRows(view, Math.exp((deltaY || deltaX) / 400), down);
  if (Math.abs(deltaX) > Math.abs(deltaY)) return (view) => pan(view, deltaX / 1000, 0);
  return (view) => zoomTime(view, Math.exp(deltaY / 400), across);
}
