/** What a host hands over: upright pixels, perhaps shrunk, and the size that they had. */

import { PhotoError, UsageError } from "./errors.js";
import { floats, type Tensors } from "./tensors.js";

export interface Size {
  width: number;
  height: number;
}

/** A canvas's `ImageData` is one. */
export interface Photo extends Size {
  /** RGB or RGBA, row after row from the top, after EXIF rotation. Alpha is ignored. */
  data: Uint8Array | Uint8ClampedArray;
  /** The upright size before shrinking. Results are in these pixels. */
  fullSize?: Size;
  /** Names the photo in results and errors. */
  source?: string;
}

/**
 * Decodes a file to an upright `Photo`, halved in turn to each size that `halvings` gives for its full size.
 * It is called again when the field of view turns out to be small in the frame.
 */
export type Decoder = (halvings: Halvings) => Promise<Photo>;
export type Halvings = (fullSize: Size) => Size[];
export type PhotoSource = Photo | Decoder;

// The same limits as Python's, so that both see the same pixels.
const FACTORS = [2, 4, 8];
const MAX_DECODED_PIXELS = 40_000_000;
const LEAST_FIELD_SHARE = 0.85;

/** By 2, 4 or 8, never below the working size. Once `fieldPx` is known, the field keeps about that size too. */
export function halvings({ width, height }: Size, workingSizePx: number, fieldPx = Infinity): Size[] {
  const frameAllows = (factor: number) => Math.min(width, height) / factor >= workingSizePx;
  const fieldAllows = (factor: number) => fieldPx / factor >= LEAST_FIELD_SHARE * workingSizePx;
  const memoryNeeds = (factor: number) => width * height > MAX_DECODED_PIXELS * (factor / 2) ** 2;
  return FACTORS.filter((factor) => frameAllows(factor) && (fieldAllows(factor) || memoryNeeds(factor))).map(
    (factor) => ({ width: Math.ceil(width / factor), height: Math.ceil(height / factor) }),
  );
}

const ORIENTATIONS = ["upright", "inverted"] as const;

export interface OrientationOption {
  /** `inverted` is a photo turned 180 degrees, as a clip-on lens gives it. */
  orientation?: (typeof ORIENTATIONS)[number];
}

export function isInverted({ orientation = "upright" }: OrientationOption): boolean {
  if (!ORIENTATIONS.includes(orientation)) {
    throw new UsageError(`orientation is ${orientation}. Give one of: ${ORIENTATIONS.join(", ")}.`);
  }
  return orientation === "inverted";
}

export function sourceOf(photo: Photo): string {
  return photo.source ?? "<pixels>";
}

/** The graphs' `photo` and `photo_size`. With `isTurned`, the photo is turned by 180 degrees. */
export function photoInputs(photo: Photo, isTurned: boolean, mayBeGrey = false): Tensors {
  const given: unknown = (photo as Photo | undefined)?.data;
  if (!(given instanceof Uint8Array || given instanceof Uint8ClampedArray)) {
    throw new PhotoError(
      "The photo is not decoded pixels. Give {data, width, height} with a byte for each colour, " +
        "or a decoder such as fromFile(file).",
    );
  }
  const { data, width, height } = photo;
  const full = photo.fullSize ?? photo;
  const refuse = (problem: string) => new PhotoError(`${sourceOf(photo)} ${problem}`);
  if (![width, height, full.width, full.height].every((side) => Number.isInteger(side) && side > 0)) {
    throw refuse("has a width or height that is not a whole number above 0. Give its size in pixels.");
  }
  const channels = data.length / (width * height);
  if (channels !== 3 && channels !== 4 && !(mayBeGrey && channels === 1)) {
    throw refuse(
      `has ${data.length} bytes for ${width} x ${height} pixels. Give 3 (RGB) or 4 (RGBA) a pixel.`,
    );
  }
  // Shrinking rounds each side by up to a pixel.
  if (Math.abs(width * full.height - height * full.width) > full.width + full.height) {
    throw refuse(
      `is ${width} x ${height}, which is not ${full.width} x ${full.height} shrunk. ` +
        "Give `fullSize` as the photo is displayed, after EXIF rotation.",
    );
  }
  // Always a copy: the caller may reuse its frame, and React Native's binding ignores a view's offset.
  const rgb = channels === 3 && !isTurned ? new Uint8Array(data) : copyColours(data, channels, isTurned);
  return new Map([
    ["photo", { type: "uint8", data: rgb, dims: [height, width, 3] }],
    ["photo_size", floats([full.width, full.height])],
  ]);
}

function copyColours(pixels: Photo["data"], channels: number, backwards: boolean): Uint8Array {
  const rgb = new Uint8Array((pixels.length / channels) * 3);
  const step = backwards ? -channels : channels;
  const [green, blue] = channels === 1 ? [0, 0] : [1, 2];
  for (let from = backwards ? pixels.length - channels : 0, to = 0; to < rgb.length; from += step, to += 3) {
    rgb[to] = pixels[from] ?? 0;
    rgb[to + 1] = pixels[from + green] ?? 0;
    rgb[to + 2] = pixels[from + blue] ?? 0;
  }
  return rgb;
}
