// The timeline's canvas, and what a pointer, fingers and keys do on it.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Palette } from "../charts/palette";
import type { Calendar } from "../text/calendar";
import { count } from "../text/format";
import { Tooltip } from "../ui/parts";
import { useSize } from "../ui/size";
import { useStore } from "../ui/store";
import { theme } from "../ui/theme";
import { dragMove, KEY_MOVES, type Move, type Point, wheelMove } from "./gestures";
import { Description, findAgain, findAt, findLatestOf, findNext, type Found, isInView, jobOf } from "./inspect";
import type { Layout } from "./layout";
import { Painter, plotArea } from "./painter";
import { lengthOf, type Viewport } from "./viewport";

export interface StageProps {
  layout: Layout;
  calendar: Calendar;
  now: number;
  view: Viewport;
  /** Called with nothing to go back to the first view. */
  onView: (view?: Viewport) => void;
  /** A job whose runs are outlined, and at which the keyboard begins. */
  marked?: string;
  onOpen?: (job: string) => void;
  /** On a page that scrolls, the wheel zooms only with Ctrl or Shift, and a finger always scrolls. */
  pageScrolls?: boolean;
}

/** What the keyboard or a tap has chosen. It outlasts moves of the view and changes of the layout. */
interface Choice {
  found: Found;
  shown: boolean;
  byTap?: boolean;
}

interface Drag {
  view: Viewport;
  began: Point[];
  moved: boolean;
}

/** Pixels that a click or a tap may slip by. */
const SLIP = 6;

export function Stage(props: StageProps & { palette: Palette; move: (change?: Move) => void }) {
  const { layout, view, now, calendar, palette, move } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = useSize(canvas);
  const currentTheme = useStore(theme);
  const area = useMemo(() => plotArea(size), [size]);
  const [painter, setPainter] = useState<Painter>();
  const [hovered, setHovered] = useState<{ found: Found; at: Point }>();
  const [choice, setChoice] = useState<Choice | undefined>(() => {
    const found = props.marked === undefined ? undefined : findLatestOf(layout, props.marked);
    return found && { found, shown: true };
  });
  const pointers = useRef(new Map<number, Point>());
  const drag = useRef<Drag>();
  const beginsChosen = useRef(choice !== undefined);
  useLayoutEffect(() => {
    if (beginsChosen.current) canvas.current?.focus({ preventScroll: true });
  }, []);

  const cornerOf = ({ bar }: Found): Point => ({
    across: Math.max(0, bar.start - view.time.from) / lengthOf(view.time),
    down: Math.max(0, bar.row + bar.rows / 2 - view.rows.from) / lengthOf(view.rows),
  });
  const chosen = useMemo(() => choice && findAgain(layout, choice.found), [layout, choice]);
  const showsChoice = chosen && choice?.shown && isInView(chosen.bar, view);
  const described = hovered ?? (showsChoice ? { found: chosen, at: cornerOf(chosen) } : undefined);
  const describedJob = jobOf(described?.found);
  const marked = describedJob ?? props.marked;

  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d", { alpha: false });
    if (context && size.width > 0) setPainter(new Painter(context, size, palette));
  }, [size, palette, currentTheme]);

  useLayoutEffect(() => {
    painter?.paint({ layout, view, now, calendar, marked });
  }, [painter, layout, view, now, calendar, marked]);

  const pointOf = (event: MouseEvent): Point => ({
    across: (event.offsetX - area.left) / area.width,
    down: (event.offsetY - area.top) / area.height,
  });
  const foundAt = ({ across, down }: Point) => {
    if (across < 0 || down < 0) return undefined;
    return findAt(
      layout,
      view.time.from + across * lengthOf(view.time),
      view.rows.from + down * lengthOf(view.rows),
      now,
    );
  };
  const open = (job?: string) => job !== undefined && props.onOpen?.(job);
  const hideChoice = () => choice?.shown && setChoice({ ...choice, shown: false });

  /** A finger more or less begins the gesture again, from where the view has got to. */
  const restartDrag = (moved: boolean) => {
    drag.current = pointers.current.size > 0 ? { view, began: [...pointers.current.values()], moved } : undefined;
  };
  const onPointerDown = (event: PointerEvent) => {
    if (event.button !== 0) return;
    pointers.current.set(event.pointerId, pointOf(event));
    restartDrag(pointers.current.size > 1);
    canvas.current?.setPointerCapture(event.pointerId);
  };
  const onPointerMove = (event: PointerEvent) => {
    const [at, gesture] = [pointOf(event), drag.current];
    if (!gesture || !pointers.current.has(event.pointerId)) {
      const found = foundAt(at);
      setHovered(found && { found, at });
      return;
    }
    pointers.current.set(event.pointerId, at);
    const [from = at] = gesture.began;
    gesture.moved ||= Math.hypot((at.across - from.across) * area.width, (at.down - from.down) * area.height) > SLIP;
    if (!gesture.moved) return;
    setHovered(undefined);
    hideChoice();
    move(() => dragMove(gesture.began, [...pointers.current.values()])(gesture.view));
  };
  const onPointerCancel = (event: PointerEvent) => {
    pointers.current.delete(event.pointerId);
    restartDrag(true);
  };
  const onPointerUp = (event: PointerEvent) => {
    if (drag.current?.moved === false) {
      const found = foundAt(pointOf(event));
      if (event.pointerType === "touch") setChoice(found && { found, shown: true, byTap: true });
      else open(jobOf(found));
    }
    onPointerCancel(event);
  };
  // The click that follows a tap would land on the button that the tap has just brought up.
  const onTouchEnd = (event: TouchEvent) => event.cancelable && event.preventDefault();
  const onWheel = (event: WheelEvent) => {
    if (props.pageScrolls && !event.ctrlKey && !event.metaKey && !event.shiftKey) return;
    event.preventDefault();
    const { across, down } = pointOf(event);
    setHovered(undefined);
    move(wheelMove(event, across, down));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.metaKey || (event.ctrlKey && !event.altKey)) return; // Ctrl with Alt is AltGr, which types [ and ].
    const change = KEY_MOVES[event.key];
    const step = { n: 1, p: -1 }[event.key];
    const next = step && findNext(layout, view, chosen ?? choice?.found, step);
    if (change) move(change);
    else if (next) setChoice({ found: next, shown: true });
    else if (event.key === "Enter") open(describedJob);
    else if (event.key === "Escape") hideChoice();
    else if (event.key === "0") props.onView();
    else return;
    setHovered(undefined);
    event.preventDefault();
  };

  const movesAmongRows = !props.pageScrolls && lengthOf(view.rows) < layout.rows;
  return (
    <div class="stage">
      <canvas
        ref={canvas}
        class={hovered && describedJob !== undefined && props.onOpen ? "over-run" : ""}
        style={{ touchAction: movesAmongRows ? "none" : "pan-y" }}
        role="application"
        aria-label={`Timeline of ${count(layout.rows, "GPU")}. Press n and p to step through the runs in view.`}
        tabIndex={0}
        {...{ onPointerDown, onPointerMove, onPointerUp, onPointerCancel, onTouchEnd, onWheel, onKeyDown }}
        onPointerLeave={() => setHovered(undefined)}
        onBlur={() => !choice?.byTap && hideChoice()}
      />
      <div aria-live="polite">
        {described && (
          <Tooltip
            x={area.left + described.at.across * area.width}
            y={area.top + Math.min(1, described.at.down) * area.height}
            within={size}
          >
            <Description found={described.found} calendar={calendar} now={now} />
            {!hovered && choice?.byTap && describedJob !== undefined && props.onOpen && (
              <button onClick={() => open(describedJob)}>Open the job</button>
            )}
          </Tooltip>
        )}
      </div>
    </div>
  );
}
