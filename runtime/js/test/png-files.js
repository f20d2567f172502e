/** Writes PNG files as a phone does, with each of the five filters in turn. */

import { crc32, deflateSync } from "node:zlib";

const words = (...values) => Buffer.from(Int32Array.from(values).buffer).swap32();
const fixed = (values) => words(...values.map((value) => Math.round(value * 2 ** 16)));
const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part, "latin1")));

export const chunk = (type, content) =>
  join(words(content.length), type, content, words(crc32(join(type, content))));

/** `samples` are the bytes of the rows, which have `colourType` and `bits`. */
export function png({ samples, width, height, colourType = 2, bits = 8, extra = "" }) {
  const rowBytes = samples.length / height;
  const at = (x, y) => (x < 0 || y < 0 ? 0 : samples[y * rowBytes + x]);
  const rows = Buffer.alloc(samples.length + height);
  for (let y = 0, to = 0; y < height; y++) {
    rows[to++] = y % 5;
    for (let x = 0; x < rowBytes; x++) {
      const near = [at(x - rowBytes / width, y), at(x, y - 1), at(x - rowBytes / width, y - 1)];
      const gap = (value) => Math.abs(near[0] + near[1] - near[2] - value);
      const nearest = near.reduce((best, value) => (gap(value) < gap(best) ? value : best));
      rows[to++] = at(x, y) - [0, near[0], near[1], (near[0] + near[1]) >> 1, nearest][y % 5];
    }
  }
  const packed = deflateSync(rows, { level: 1 });
  return join(
    "\x89PNG\r\n\x1a\n",
    chunk("IHDR", join(words(width, height), [bits, colourType, 0, 0, 0])),
    extra,
    chunk("IDAT", packed.subarray(0, 7)),
    chunk("IDAT", packed.subarray(7)),
    chunk("IEND", ""),
  );
}

// The published primaries, as XYZ under D50.
export const DISPLAY_P3 = {
  r: [0.51512, 0.2412, -0.00105],
  g: [0.29198, 0.69225, 0.04189],
  b: [0.1571, 0.06657, 0.78407],
};
export const SRGB = {
  r: [0.43607, 0.22249, 0.01392],
  g: [0.38515, 0.71687, 0.09708],
  b: [0.14307, 0.06061, 0.7141],
};
const SRGB_CURVE = join(
  "para",
  words(0, 3 << 16),
  fixed([2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045]),
);
export const LINEAR_TABLE = join("curv", words(0, 2, 0xffff));

export function profile(primaries, curve = SRGB_CURVE) {
  const tags = Object.entries(primaries).flatMap(([name, xyz]) => [
    [`${name}XYZ`, join("XYZ ", words(0), fixed(xyz))],
    [`${name}TRC`, curve],
  ]);
  let end = 132 + 12 * tags.length;
  const table = tags.map(([name, { length }]) => join(name, words((end += length) - length, length)));
  const icc = join(Buffer.alloc(128), words(tags.length), ...table, ...tags.map(([, content]) => content));
  return chunk("iCCP", join("name\0\0", deflateSync(icc)));
}
