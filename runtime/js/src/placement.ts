/** From the pixels that the graphs saw to the photo's. They differ for a photo that was turned upright. */

import type { Size } from "./photo.js";
import type { Box, Point } from "./result.js";

export class Placement {
  constructor(
    private readonly size: Size,
    private readonly isTurned: boolean,
  ) {}

  point([x, y]: Point): Point {
    return this.isTurned ? [this.size.width - 1 - x, this.size.height - 1 - y] : [x, y];
  }

  box([left, top, side]: Box): Box {
    return this.isTurned
      ? [this.size.width - left - side, this.size.height - top - side, side]
      : [left, top, side];
  }

  plane(data: Uint8Array): Uint8Array {
    return this.isTurned ? data.slice().reverse() : data;
  }
}
