import assert from "node:assert/strict";
import { test } from "node:test";
import { OTHER, paletteFor } from "../src/charts/palette";

const projects = (programme: string) => [programme, ...[1, 2, 3, 4, 5].map((project) => `${programme}/p${project}`)];
const LAB = [...projects("language"), ...projects("vision")];

test("projects take their programme's colour when there are too many to tell apart", () => {
  const { groups, colourOf } = paletteFor(LAB);
  assert.deepEqual(
    groups.map(({ path }) => path),
    ["language", "vision"],
  );
  assert.equal(colourOf("vision/p3"), colourOf("vision"));
});

test("within one programme, each project has a colour of its own and the rest are grey", () => {
  const { groups, colourOf } = paletteFor([...LAB, "vision-2"], "vision");
  assert.equal(new Set(groups.map(({ colour }) => colour)).size, 5);
  assert.deepEqual([colourOf("language/p1"), colourOf("vision-2")], [OTHER, OTHER]);
});
