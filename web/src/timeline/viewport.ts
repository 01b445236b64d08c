/** A stretch of times or of rows. */
export interface Span {
  from: number;
  to: number;
}

export interface Viewport {
  time: Span;
  rows: Span;
}

export const lengthOf = (span: Span) => span.to - span.from;

/** Slides `span` until it lies inside `bounds`, and shortens it only if it must. */
export function confined(span: Span, bounds: Span): Span {
  const length = Math.min(lengthOf(span), lengthOf(bounds));
  const from = Math.max(bounds.from, Math.min(span.from, bounds.to - length));
  return { from, to: from + length };
}

/** Moves by a fraction of its own length. */
export function panned(span: Span, fraction: number): Span {
  const shift = fraction * lengthOf(span);
  return { from: span.from + shift, to: span.to + shift };
}

/** Multiplies its length by `factor`, and keeps in place the point that lies `anchor` (0 to 1) along it. */
export function zoomed(span: Span, factor: number, anchor: number, shortest: number): Span {
  const length = Math.max(shortest, factor * lengthOf(span));
  const from = span.from + anchor * (lengthOf(span) - length);
  return { from, to: from + length };
}

export function zoomTime(view: Viewport, factor: number, anchor = 0.5): Viewport {
  return { ...view, time: zoomed(view.time, factor, anchor, 10) };
}

export function zoomRows(view: Viewport, factor: number, anchor = 0.5): Viewport {
  return { ...view, rows: zoomed(view.rows, factor, anchor, 4) };
}

export function pan(view: Viewport, across: number, down: number): Viewport {
  return { time: panned(view.time, across), rows: panned(view.rows, down) };
}
