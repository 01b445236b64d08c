import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

// Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
const SIGHT = {
  full: [1, 0, 0, 0, 1, 0, 0, 0, 1],
  protanopia: [0.152286, 1.052583, -0.204868, 0.114503, 0.786281, 0.099216, -0.003882, -0.048116, 1.051998],
  deuteranopia: [0.367322, 0.860646, -0.227968, 0.280085, 0.672501, 0.047413, -0.01182, 0.04294, 0.968881],
  tritanopia: [1.255528, -0.076749, -0.178779, -0.078411, 0.930809, 0.147602, 0.004733, 0.691367, 0.3039],
};
const TO_XYZ = [0.4339, 0.3762, 0.1899, 0.2126, 0.7152, 0.0722, 0.0177, 0.1095, 0.8728]; // Relative to white.

const tokensIn = (css: string) =>
  new Map([...css.matchAll(/--([\w-]+): (#\w{6})/g)].map(([, name = "", colour = ""]) => [name, colour]));
const css = readFileSync("src/style/tokens.css", "utf8");
const THEMES = { light: tokensIn(css.slice(0, css.indexOf("@media"))), dark: tokensIn(css) };

function linear(colour = ""): number[] {
  const levels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16) / 255);
  return levels.map((level) => (level < 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4));
}

function through(matrix: number[], colour: number[]): number[] {
  const row = (at: number) => colour.reduce((sum, level, index) => sum + level * (matrix[at + index] ?? 0), 0);
  return [0, 3, 6].map((at) => Math.max(0, Math.min(1, row(at))));
}

function cielab(colour: number[]): number[] {
  const [x = 0, y = 0, z = 0] = through(TO_XYZ, colour).map(Math.cbrt);
  return [116 * y - 16, 500 * (x - y), 200 * (y - z)];
}

for (const [theme, tokens] of Object.entries(THEMES)) {
  test(`the ${theme} theme's series stay apart under each colour blindness, and the first eight far apart`, () => {
    for (const [sight, matrix] of Object.entries(SIGHT)) {
      const seen = Array.from({ length: 24 }, (_, at) =>
        cielab(through(matrix, linear(tokens.get(`series-${at + 1}`)))),
      );
      seen.forEach((one, index) => {
        for (const other of seen.slice(0, index)) {
          const distance = Math.hypot(...one.map((level, axis) => level - (other[axis] ?? 0)));
          assert.ok(
            distance >= (index < 8 ? 13 : 8.5),
            `with ${sight}, series ${index + 1} is ${distance} from an earlier one`,
          );
        }
      });
    }
  });

  test(`the ${theme} theme's text has a contrast of 4.5 or more`, () => {
    const brightness = (name: string) => 0.05 + (through(TO_XYZ, linear(tokens.get(name)))[1] ?? 0);
    for (const text of ["ink", "muted", "accent", "good", "warn", "bad"]) {
      for (const ground of ["page", "surface", "sunken"]) {
        const ratio = brightness(text) / brightness(ground);
        assert.ok(Math.max(ratio, 1 / ratio) >= 4.5, `${text} on ${ground}`);
      }
    }
  });
}
