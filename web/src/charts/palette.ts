// Few colours can be told apart, so a budget takes the colour of its group: the deepest level of the tree that fits.

/** So many are told apart at a glance. The rest are for a lab with more budgets than that at its top. */
const CLEAR_COLOURS = 8;
const COLOURS = 24;
export const OTHER = "series-other";

function seriesColour(index: number): string {
  return `series-${(index % COLOURS) + 1}`;
}

export function isWithin(path: string, ancestor: string): boolean {
  return ancestor === "" || path === ancestor || path.startsWith(`${ancestor}/`);
}

export function depthOf(path: string): number {
  return path === "" ? 0 : path.split("/").length;
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export interface Palette {
  groups: { path: string; colour: string }[];
  colourOf: (path: string) => string;
}

/** Colours for the budgets within `focus`. All others are grey. */
export function paletteFor(paths: Iterable<string>, focus = ""): Palette {
  const inside = [...new Set(paths)].filter((path) => isWithin(path, focus));
  const cut = (path: string, depth: number) => path.split("/").slice(0, depth).join("/");
  const groupsAt = (depth: number) => {
    const groups = [...new Set(inside.map((path) => cut(path, depth)))];
    const parents = new Set(groups.map(parentOf));
    return groups.filter((group) => !parents.has(group)).sort();
  };

  const deepest = inside.reduce((most, path) => Math.max(most, depthOf(path)), 0);
  let depth = depthOf(focus) + 1;
  while (depth < deepest && groupsAt(depth + 1).length <= CLEAR_COLOURS) depth++;

  const groups = groupsAt(depth).map((path, index) => ({ path, colour: seriesColour(index) }));
  const colours = new Map(groups.map(({ path, colour }) => [path, colour]));
  return { groups, colourOf: (path) => colours.get(cut(path, depth)) ?? OTHER };
}
