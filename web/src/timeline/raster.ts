// Runs are written straight into pixels. A week of a large cluster has tens of thousands of them, most smaller than
// a pixel, and a canvas call for each would cost far more than filling the picture once.

/** A colour as a canvas stores it on a little-endian machine. */
export type Pixel = number;

/** `amount` of one "#rrggbb" colour over another. */
export function blend(colour: string, background: string, amount: number): Pixel {
  const channel = (at: number) => {
    const level = (hex: string) => parseInt(hex.slice(at, at + 2), 16);
    return Math.round(level(colour) * amount + level(background) * (1 - amount));
  };
  return (255 << 24) | (channel(5) << 16) | (channel(3) << 8) | channel(1);
}

export function isDark(pixel: Pixel): boolean {
  const light = (shift: number) => (((pixel >> shift) & 255) / 255) ** 2.2;
  return 0.21 * light(0) + 0.72 * light(8) + 0.07 * light(16) < 0.2; // Where black and white read equally well.
}

/** Shapes are in whole pixels, and may lie outside the picture. */
export class Raster {
  readonly image: ImageData;
  private readonly pixels: Int32Array;

  constructor(
    readonly width: number,
    readonly height: number,
  ) {
    this.image = new ImageData(width, height);
    this.pixels = new Int32Array(this.image.data.buffer);
  }

  at(x: number, y: number): Pixel {
    return this.pixels[Math.floor(y) * this.width + Math.floor(x)] ?? 0;
  }

  fill(left: number, top: number, right: number, bottom: number, pixel: Pixel): void {
    const { pixels, width } = this;
    const from = Math.max(0, left);
    const length = Math.min(width, right) - from;
    if (length <= 0) return;
    for (let y = Math.max(0, top), last = Math.min(this.height, bottom); y < last; y++) {
      const start = y * width + from;
      if (length > 24) pixels.fill(pixel, start, start + length);
      else for (let at = start; at < start + length; at++) pixels[at] = pixel; // Quicker than a call, when short.
    }
  }

  /** Diagonal lines, `spacing` apart, that rise to the right when `slope` is 1. */
  hatch(left: number, top: number, right: number, bottom: number, pixel: Pixel, spacing: number, slope = 1): void {
    const { pixels, width } = this;
    const from = Math.max(0, left);
    const to = Math.min(width, right);
    for (let y = Math.max(0, top), last = Math.min(this.height, bottom); y < last; y++) {
      const first = from + ((spacing - ((from + slope * y) % spacing)) % spacing);
      for (let x = first; x < to; x += spacing) pixels[y * width + x] = pixel;
    }
  }
}
