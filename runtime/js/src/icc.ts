/** Converts pixels from an ICC profile of three curves and a matrix, such as Display P3, to sRGB. */

import { toAscii } from "./bytes.js";

/** Changes a row of RGB pixels in place. */
export type ConvertRow = (rgb: Uint8Array) => void;

// From a profile's connection space, which is XYZ under D50, to linear sRGB.
const XYZ_TO_SRGB = [
  [3.134136, -1.617386, -0.490662],
  [-0.978795, 1.916254, 0.033443],
  [0.071955, -0.228977, 1.405386],
] as const;
const STEPS = 16383; // of linear light; near black, one is a fifth of a level
const TAG_COUNT = 128;
const TAG_BYTES = 12;

/** Null if the profile is sRGB already. Throws for a profile of another kind, such as an HDR one. */
export function toSrgb(profile: Uint8Array): ConvertRow | null {
  const channels = ["r", "g", "b"].map((name) => {
    const [primary, curve] = [tagOf(profile, `${name}XYZ`), curveOf(tagOf(profile, `${name}TRC`))];
    const xyz = [8, 12, 16].map((at) => fixed(primary, at));
    // What each level of this channel adds to linear red, green and blue.
    return XYZ_TO_SRGB.map((row) => {
      const share = row.reduce((sum, weight, at) => sum + weight * xyz[at]!, 0);
      return Int32Array.from({ length: 256 }, (_, level) => Math.round(STEPS * share * curve(level / 255)));
    });
  });
  const levels = Uint8Array.from({ length: STEPS + 1 }, (_, step) => Math.round(255 * encode(step / STEPS)));

  const [rr, rg, rb, gr, gg, gb, br, bg, bb] = channels.flat(); // from, then to
  const convert: ConvertRow = (rgb) => {
    for (let at = 0, end = rgb.length; at < end; at += 3) {
      const r = rgb[at]!;
      const g = rgb[at + 1]!;
      const b = rgb[at + 2]!;
      const red = rr![r]! + gr![g]! + br![b]!;
      const green = rg![r]! + gg![g]! + bg![b]!;
      const blue = rb![r]! + gb![g]! + bb![b]!;
      rgb[at] = red < 0 ? 0 : red > STEPS ? 255 : levels[red]!;
      rgb[at + 1] = green < 0 ? 0 : green > STEPS ? 255 : levels[green]!;
      rgb[at + 2] = blue < 0 ? 0 : blue > STEPS ? 255 : levels[blue]!;
    }
  };
  const probes = [200, 90, 30, 30, 200, 90, 90, 30, 200, 10, 10, 10];
  const converted = Uint8Array.from(probes);
  convert(converted);
  return probes.every((level, at) => Math.abs(level - converted[at]!) <= 1) ? null : convert;
}

function encode(light: number): number {
  return light <= 0.0031308 ? 12.92 * light : 1.055 * light ** (1 / 2.4) - 0.055;
}

function tagOf(profile: Uint8Array, name: string): DataView {
  const view = new DataView(profile.buffer, profile.byteOffset, profile.length);
  for (let index = 0; index < view.getUint32(TAG_COUNT); index++) {
    const at = TAG_COUNT + 4 + TAG_BYTES * index;
    const start = view.getUint32(at + 4);
    if (toAscii(profile.subarray(at, at + 4)) === name) {
      return new DataView(profile.slice(start, start + view.getUint32(at + 8)).buffer);
    }
  }
  throw new Error(`its colour profile has no ${name}, so it cannot be converted to sRGB`);
}

function fixed(tag: DataView, at: number): number {
  return tag.getInt32(at) / 2 ** 16;
}

/** From a stored value to linear light, both from 0 to 1: ICC.1's `curveType` or `parametricCurveType`. */
function curveOf(tag: DataView): (value: number) => number {
  if (toAscii(new Uint8Array(tag.buffer, 0, 4)) === "curv") {
    const count = tag.getUint32(8);
    const entry = (index: number) => tag.getUint16(12 + 2 * Math.min(index, count - 1));
    if (count < 2) return (value) => value ** (count ? entry(0) / 256 : 1);
    return (value) => {
      const place = value * (count - 1);
      const below = Math.floor(place);
      return (entry(below) + (place - below) * (entry(below + 1) - entry(below))) / 65535;
    };
  }
  const kind = tag.getUint16(8);
  const length = [1, 3, 4, 5, 7][kind];
  if (!length) throw new Error("its colour profile has a curve of an unknown kind");
  const parameters = Array.from({ length }, (_, index) => fixed(tag, 12 + 4 * index));
  const [g = 1, a = 1, b = 0, c = 0, d = 0, e = 0, f = 0] = parameters;
  const power = (value: number) => Math.max(a * value + b, 0) ** g;
  return (value) => (kind < 3 ? power(value) + c : value >= d ? power(value) + e : c * value + f);
}
