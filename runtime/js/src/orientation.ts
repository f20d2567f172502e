/** Turning decoded rows upright, where a browser's decoder leaves that undone. */

import type { Size } from "./photo.js";

/** As a `VideoFrame` states it: turn clockwise by `rotation` degrees, then mirror left to right if `flip`. */
export interface Orientation {
  rotation: number;
  flip: boolean;
}

export function uprightSize({ width, height }: Size, { rotation }: Orientation): Size {
  return rotation % 180 === 0 ? { width, height } : { width: height, height: width };
}

/** Copies whole RGBA rows of a stored picture, from row `top` on, to their places in the upright RGB picture. */
export function placeRows(
  rows: Uint8Array | Uint8ClampedArray,
  top: number,
  stored: Size,
  orientation: Orientation,
  upright: Uint8Array,
): void {
  const { width, height } = uprightSize(stored, orientation);
  const placeOf = (x: number, y: number) => {
    const [column, row] = {
      0: [x, y],
      90: [width - 1 - y, x],
      180: [width - 1 - x, height - 1 - y],
      270: [y, height - 1 - x],
    }[orientation.rotation] as [number, number];
    return 3 * (row * width + (orientation.flip ? width - 1 - column : column));
  };
  const step = placeOf(1, 0) - placeOf(0, 0);
  for (let from = 0, y = top; from < rows.length; y++) {
    for (let to = placeOf(0, y), end = from + 4 * stored.width; from < end; from += 4, to += step) {
      upright[to] = rows[from]!;
      upright[to + 1] = rows[from + 1]!;
      upright[to + 2] = rows[from + 2]!;
    }
  }
}
