/** Files and a video for the example app's tests, made from the bundle's golden photos. */

import { writeFileSync } from "node:fs";

import { openBundle } from "../dist/src/bundle.js";
import { goldenPhotos } from "../dist/src/golden.js";
import { read } from "./fixtures.js";

export const [healthy, diseased] = goldenPhotos(await openBundle(read)).map(({ photo }) => photo);

/** A picture of the same size, whose samples come from `sample(pixelAt, x, y, channel)`. */
export function redrawn({ data, width, height }, sample) {
  const pixelAt = (x, y, channel) => (x < 0 || x >= width ? 0 : (data[3 * (y * width + x) + channel] ?? 0));
  const drawn = data.map((_, at) =>
    sample(pixelAt, Math.floor(at / 3) % width, Math.floor(at / 3 / width), at % 3),
  );
  return { data: drawn, width, height };
}

/** As a BMP, the simplest file that a browser opens. The width must be a multiple of 4. */
export function asFile(name, { data, width, height }) {
  const header = Buffer.alloc(54);
  header.write("BM");
  // The file's size, 0, the pixels' offset, the header's size, the picture's, and one plane of 24 bits.
  [54 + data.length, 0, 54, 40, width, -height, 1 + (24 << 16)].forEach((value, at) =>
    header.writeInt32LE(value, 2 + 4 * at),
  );
  const bgr = data.map((_, at) => data[at + 2 - 2 * (at % 3)]);
  return { name, mimeType: "image/bmp", buffer: Buffer.concat([header, bgr]) };
}

/** A .y4m video of one frame a second, in BT.601's limited range. */
export function writeVideo(path, frames) {
  const { width, height } = frames[0];
  const plane = ({ data }, step, [offset, red, green, blue]) =>
    Uint8ClampedArray.from({ length: (width * height) / step ** 2 }, (_, index) => {
      const at = 3 * step * (Math.floor(index / (width / step)) * width + (index % (width / step)));
      return offset + red * data[at] + green * data[at + 1] + blue * data[at + 2];
    });
  const parts = frames.flatMap((frame) => [
    Buffer.from("FRAME\n"),
    plane(frame, 1, [16, 0.257, 0.504, 0.098]),
    plane(frame, 2, [128, -0.148, -0.291, 0.439]),
    plane(frame, 2, [128, 0.439, -0.368, -0.071]),
  ]);
  const header = Buffer.from(`YUV4MPEG2 W${width} H${height} F1:1 Ip A1:1 C420jpeg\n`);
  writeFileSync(path, Buffer.concat([header, ...parts.map((part) => Buffer.from(part))]));
}
