/**
 * Decodes the PNG files that Android and iOS write, for React Native, which has no other way to raw pixels.
 * Unlike the PNG libraries, it obeys the colour profile, and lets the app run between its steps.
 */

import { Unzlib, unzlibSync } from "fflate";

import { toAscii } from "./bytes.js";
import { type ConvertRow, toSrgb } from "./icc.js";
import type { Photo } from "./photo.js";

/** Is awaited after each small step. To let other work run, it returns a promise. */
export type Pause = () => Promise<void> | undefined;
type Chunks = (type: string) => Uint8Array[];

const SIGNATURE = "\x89PNG\r\n\x1a\n";
const SAMPLES: Record<number, number> = { 0: 1, 2: 3, 4: 2, 6: 4 }; // of a pixel, by colour type
const STEP_BYTES = 4096; // black inflates a thousandfold

/** RGB in sRGB, on black. Throws if the file is damaged, interlaced or has a palette. */
export async function decodePng(file: Uint8Array, pause: Pause): Promise<Photo> {
  const chunks = chunksOf(file);
  const { width, height, samples, sampleBytes } = headerOf(chunks);
  const convert = samples < 3 ? null : conversionOf(chunks);
  const rowBytes = 1 + width * samples * sampleBytes;
  const rows = await inflate(chunks("IDAT"), height * rowBytes, pause);
  const data = new Uint8Array(3 * width * height);
  let above: Uint8Array = new Uint8Array(rowBytes - 1);
  for (let y = 0; y < height; y++) {
    const row = rows.subarray(y * rowBytes + 1, (y + 1) * rowBytes);
    const rgb = data.subarray(3 * width * y, 3 * width * (y + 1));
    unfilter(rows[y * rowBytes]!, row, above, samples * sampleBytes);
    copyColours(row, rgb, samples, sampleBytes);
    convert?.(rgb);
    above = row;
    await pause();
  }
  return { data, width, height };
}

function chunksOf(file: Uint8Array): Chunks {
  if (toAscii(file.subarray(0, 8)) !== SIGNATURE) throw new Error("it is not a PNG file");
  const found: { type: string; content: Uint8Array }[] = [];
  for (let at = 8; at + 8 <= file.length;) {
    const end = at + 8 + wordAt(file, at);
    found.push({ type: toAscii(file.subarray(at + 4, at + 8)), content: file.subarray(at + 8, end) });
    at = end + 4;
  }
  if (found.at(-1)?.type !== "IEND") throw new Error("it is cut off");
  return (type) => found.filter((chunk) => chunk.type === type).map(({ content }) => content);
}

function wordAt(bytes: Uint8Array, at: number): number {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length).getUint32(at);
}

function headerOf(chunks: Chunks) {
  const [header = new Uint8Array()] = chunks("IHDR");
  const [bits = 0, colourType = -1, , , isInterlaced] = header.subarray(8);
  const samples = SAMPLES[colourType];
  if (!samples || bits < 8 || isInterlaced) throw new Error("it is interlaced, or has a palette or few bits");
  return { width: wordAt(header, 0), height: wordAt(header, 4), samples, sampleBytes: bits / 8 };
}

function conversionOf(chunks: Chunks): ConvertRow | null {
  const [[profile], [codes]] = [chunks("iCCP"), chunks("cICP")];
  // After the profile's name and a byte for its compression.
  if (profile) return toSrgb(unzlibSync(profile.subarray(profile.indexOf(0) + 2)));
  // ITU-T H.273's numbers for the primaries and the curve of sRGB.
  if (codes && (codes[0] !== 1 || codes[1] !== 13)) throw new Error("it is not sRGB, and has no profile");
  return null;
}

async function inflate(parts: Uint8Array[], length: number, pause: Pause): Promise<Uint8Array> {
  const whole = new Uint8Array(length);
  let filled = 0;
  const stream = new Unzlib((piece) => {
    whole.set(piece, filled);
    filled += piece.length;
  });
  for (const part of parts) {
    for (let at = 0; at < part.length; at += STEP_BYTES) {
      stream.push(part.subarray(at, at + STEP_BYTES));
      await pause();
    }
  }
  stream.push(new Uint8Array(), true);
  if (filled !== length) throw new Error("some of its rows are missing");
  return whole;
}

/**
 * Adds to each byte the guess that was taken from it: the byte to its left, that above, or a mix.
 * Hermes interprets these loops, so they call nothing.
 */
function unfilter(filter: number, row: Uint8Array, above: Uint8Array, pixelBytes: number): void {
  if (filter > 4) throw new Error("it is damaged");
  const { length } = row;
  for (let first = 0; filter && first < pixelBytes; first++) {
    for (let at = first, left = 0, corner = 0; at < length; at += pixelBytes) {
      const up = above[at]!;
      let guess = left;
      if (filter === 4) {
        const toLeft = up > corner ? up - corner : corner - up;
        const toUp = left > corner ? left - corner : corner - left;
        const both = left + up - corner - corner;
        const toCorner = both < 0 ? -both : both;
        if (toLeft > toUp || toLeft > toCorner) guess = toUp <= toCorner ? up : corner;
        corner = up;
      } else if (filter > 1) guess = filter === 2 ? up : (left + up) >> 1;
      row[at] = left = (row[at]! + guess) & 255;
    }
  }
}

/** Of 16 bits, the high byte comes first. */
function copyColours(row: Uint8Array, rgb: Uint8Array, samples: number, sampleBytes: number): void {
  const [pixelBytes, step] = [samples * sampleBytes, samples < 3 ? 0 : sampleBytes];
  const alpha = samples % 2 ? 0 : pixelBytes - sampleBytes;
  for (let from = 0, to = 0, end = rgb.length; to < end; from += pixelBytes, to += 3) {
    rgb[to] = row[from]!;
    rgb[to + 1] = row[from + step]!;
    rgb[to + 2] = row[from + step + step]!;
    if (alpha && row[from + alpha] !== 255) {
      for (let at = to; at < to + 3; at++) rgb[at] = (rgb[at]! * row[from + alpha]! + 127) / 255;
    }
  }
}
