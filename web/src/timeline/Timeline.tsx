import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Palette, paletteFor } from "../charts/palette";
import type { Calendar } from "../text/calendar";
import { count } from "../text/format";
import { Tooltip } from "../ui/parts";
import { useSize } from "../ui/size";
import { useStore } from "../ui/store";
import { theme } from "../ui/theme";
import { KEY_MOVES, type Move, wheelMove } from "./gestures";
import { Description, findAt, findNext, type Found, jobOf } from "./inspect";
import type { Layout } from "./layout";
import { BudgetLegend, ShadeLegend } from "./Legend";
import { Painter, plotArea } from "./painter";
import { confined, lengthOf, pan, type Span, type Viewport } from "./viewport";

interface Props {
  layout: Layout;
  /** Every budget that may appear, so that colours stay the same as runs come and go. */
  budgets: string[];
  calendar: Calendar;
  now: number;
  /** How far the reader may scroll. */
  bounds: Span;
  view: Viewport;
  /** Called with nothing to go back to the first view. */
  onView: (view?: Viewport) => void;
  focus: string;
  onFocus: (budget: string) => void;
  marked?: string;
  onOpen?: (job: string) => void;
  /** On a page that scrolls, the wheel zooms only with Ctrl or Shift. */
  pageScrolls?: boolean;
}

const ZOOM_BUTTONS = [
  ["Time", "-", "+"],
  ["GPUs", "[", "]"],
] as const;

export function Timeline(props: Props) {
  const { layout, budgets, bounds, focus, onFocus, onView } = props;
  const palette = useMemo(() => paletteFor(budgets, focus), [budgets, focus]);
  const confine = ({ time, rows }: Viewport) => ({
    time: confined(time, bounds),
    rows: confined(rows, { from: 0, to: layout.rows }),
  });
  const view = confine(props.view);
  const move = (change?: Move) => change && onView(confine(change(view)));
  return (
    <div class="timeline">
      <div class="heading">
        <BudgetLegend {...{ palette, focus, onFocus }} />
        <div class="row note">
          {ZOOM_BUTTONS.map(([axis, wider, closer]) => (
            <>
              {axis}
              <span class="choices">
                <button aria-label={`${axis}: zoom out`} onClick={() => move(KEY_MOVES[wider])}>
                  −
                </button>
                <button aria-label={`${axis}: zoom in`} onClick={() => move(KEY_MOVES[closer])}>
                  +
                </button>
              </span>
            </>
          ))}
          <button class="small" onClick={() => onView()}>
            Reset
          </button>
        </div>
      </div>
      <Stage {...props} {...{ palette, view, move }} />
      <div class="heading">
        <ShadeLegend />
        <p class="note">
          Drag to move, {props.pageScrolls && "Ctrl and "}scroll to zoom. Keys: arrows, <kbd>+</kbd> <kbd>-</kbd>{" "}
          <kbd>[</kbd> <kbd>]</kbd>, and <kbd>n</kbd> for the next run.
        </p>
      </div>
    </div>
  );
}

function Stage(props: Props & { palette: Palette; move: (change?: Move) => void }) {
  const { layout, view, now, calendar, palette, move } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = useSize(canvas);
  const currentTheme = useStore(theme);
  const area = useMemo(() => plotArea(size), [size]);
  const [painter, setPainter] = useState<Painter>();
  const [pointed, setPointed] = useState<{ found: Found; x: number; y: number }>();
  const drag = useRef<{ x: number; y: number; view: Viewport; moved: boolean }>();
  const pointedJob = jobOf(pointed?.found);
  const marked = pointedJob ?? props.marked;

  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d", { alpha: false });
    if (context && size.width > 0) setPainter(new Painter(context, size, palette));
  }, [size, palette, currentTheme]);

  useLayoutEffect(() => {
    painter?.paint({ layout, view, now, calendar, marked });
  }, [painter, layout, view, now, calendar, marked]);

  const across = (event: MouseEvent) => (event.offsetX - area.left) / area.width;
  const down = (event: MouseEvent) => (event.offsetY - area.top) / area.height;
  const foundAt = (event: MouseEvent) => {
    if (across(event) < 0 || down(event) < 0) return undefined;
    const time = view.time.from + across(event) * lengthOf(view.time);
    return findAt(layout, time, view.rows.from + down(event) * lengthOf(view.rows), now);
  };
  const open = (job?: string) => job !== undefined && props.onOpen?.(job);
  const moveAway = (change: Move) => {
    setPointed(undefined);
    move(change);
  };
  const pointAt = (found?: Found) => {
    if (!found) return;
    const x = area.left + (Math.max(0, found.bar.start - view.time.from) / lengthOf(view.time)) * area.width;
    const y = area.top + (Math.max(0, found.bar.row - view.rows.from) / lengthOf(view.rows)) * area.height;
    setPointed({ found, x, y });
  };

  const onPointerDown = (event: PointerEvent) => {
    if (event.button !== 0) return;
    drag.current = { x: event.offsetX, y: event.offsetY, view, moved: false };
    canvas.current?.setPointerCapture(event.pointerId);
  };
  const onPointerMove = (event: PointerEvent) => {
    const began = drag.current;
    if (!began) {
      const found = foundAt(event);
      setPointed(found && { found, x: event.offsetX, y: event.offsetY });
      return;
    }
    const [left, up] = [began.x - event.offsetX, began.y - event.offsetY];
    began.moved ||= Math.hypot(left, up) > 4;
    if (began.moved) moveAway(() => pan(began.view, left / area.width, up / area.height));
  };
  const onPointerUp = (event: PointerEvent) => {
    if (drag.current?.moved === false) open(jobOf(foundAt(event)));
    drag.current = undefined;
  };
  const onWheel = (event: WheelEvent) => {
    if (props.pageScrolls && !event.ctrlKey && !event.metaKey && !event.shiftKey) return;
    event.preventDefault();
    moveAway(wheelMove(event, across(event), down(event)));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.metaKey || (event.ctrlKey && !event.altKey)) return; // Ctrl with Alt is AltGr, which types [ and ].
    const change = KEY_MOVES[event.key];
    const step = { n: 1, p: -1 }[event.key];
    if (change) moveAway(change);
    else if (step) pointAt(findNext(layout, view, pointed?.found, step));
    else if (event.key === "Enter") open(pointedJob);
    else if (event.key === "0") props.onView();
    else return;
    event.preventDefault();
  };
  const release = () => {
    drag.current = undefined;
    setPointed(undefined);
  };

  return (
    <div class="stage">
      <canvas
        ref={canvas}
        class={pointedJob !== undefined && props.onOpen ? "over-run" : ""}
        role="application"
        aria-label={`Timeline of ${count(layout.rows, "GPU")}. Press n and p to step through the runs in view.`}
        tabIndex={0}
        {...{ onPointerDown, onPointerMove, onPointerUp, onWheel, onKeyDown }}
        onPointerLeave={release}
        onBlur={release}
      />
      <div aria-live="polite">
        {pointed && (
          <Tooltip x={pointed.x} y={pointed.y} within={size}>
            <Description found={pointed.found} calendar={calendar} now={now} />
          </Tooltip>
        )}
      </div>
    </div>
  );
}
