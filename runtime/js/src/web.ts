/** A browser's part: fetching a bundle and decoding a photo. Both work in a worker. */

import { imageDimensionsFromStream } from "image-dimensions";

import type { ReadFile } from "./bundle.js";
import { PhotoError } from "./errors.js";
import { type Orientation, placeRows, uprightSize } from "./orientation.js";
import type { Decoder, Halvings, Photo, Size } from "./photo.js";
import { takeOrientation } from "./webp.js";

const MAX_PIXELS = 150_000_000;
const HEADER_BYTES = 2 ** 22;
const STRIP_ROWS = 128;

/**
 * Reads a bundle from its folder's URL. By default it asks the server whether each cached file is current, or
 * a new manifest could meet an old graph. `cache: "reload"` also replaces a cached file that arrived damaged.
 */
export function fromUrl(
  folder: string | URL,
  { cache = "no-cache" }: { cache?: RequestCache } = {},
): ReadFile {
  return async (name) => {
    const response = await fetch(`${String(folder).replace(/\/$/, "")}/${name}`, { cache });
    if (!response.ok) throw new Error(`${response.url} gave HTTP ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  };
}

/** Decodes what the browser can show, as it shows it: upright, in sRGB, and on black. */
export function fromFile(file: Blob, source = file instanceof File ? file.name : "<blob>"): Decoder {
  return async (halvings) => {
    const stored = await imageDimensionsFromStream(file.slice(0, HEADER_BYTES).stream());
    if (stored && stored.width * stored.height > MAX_PIXELS) {
      throw new PhotoError(
        `${source} is ${stored.width} x ${stored.height} pixels, over the limit of ` +
          `${MAX_PIXELS / 1e6} megapixels. Give a smaller copy.`,
      );
    }
    try {
      if (stored?.type === "webp") return { ...(await decodeWebp(file, halvings)), source };
      const scaled = stored?.type === "jpeg" && (await decodeScaled(file, stored, halvings));
      return { ...(scaled || (await decodeWhole(file, halvings))), source };
    } catch (cause) {
      throw new PhotoError(
        `${source} is cut off, damaged, or of a kind that this browser cannot decode. Give a whole JPEG or PNG photo.`,
        { cause },
      );
    }
  };
}

/**
 * Chromium can have libjpeg shrink while it decodes, as Python does. That gives Python's pixels, and never
 * holds the full-size picture. Null where there is nothing to shrink, or the browser does not do so.
 */
async function decodeScaled(file: Blob, stored: Size, halvings: Halvings): Promise<Photo | null> {
  const size = halvings(stored).at(-1);
  if (!size || typeof ImageDecoder === "undefined") return null;
  // Chromium reads only the area. A browser that obeys the shape gives a square, which shows below; asked
  // for the stored shape, it could squash a turned photo unnoticed.
  const side = Math.ceil(Math.sqrt(size.width * size.height));
  const data = await file.arrayBuffer();
  const wanted = { desiredWidth: side, desiredHeight: side };
  const decoder = new ImageDecoder({ data, transfer: [data], type: "image/jpeg", ...wanted });
  let frame: VideoFrame | undefined;
  try {
    frame = (await decoder.decode()).image;
    const orientation = orientationOf(frame);
    if (!orientation || frame.codedWidth !== size.width || frame.codedHeight !== size.height) return null;
    return { ...(await uprightPixels(frame, orientation)), fullSize: uprightSize(stored, orientation) };
  } finally {
    frame?.close();
    decoder.close();
  }
}

/** A live camera's frame, such as `new VideoFrame(video)`, upright and in sRGB. The caller closes the frame. */
export async function fromFrame(frame: VideoFrame): Promise<Photo> {
  const shown = { width: frame.displayWidth, height: frame.displayHeight };
  const [orientation, stored] = [orientationOf(frame), frame.visibleRect!];
  const upright = orientation && uprightSize(stored, orientation);
  // Not every browser states the rotation or converts to RGBA, and not every camera has square pixels.
  const canCopy =
    upright?.width === shown.width &&
    upright.height === shown.height &&
    frame.format !== null &&
    frame.allocationSize({ format: "RGBA" }) === 4 * shown.width * shown.height;
  return canCopy ? uprightPixels(frame, orientation!) : pixelsOf(draw(frame, shown, shown));
}

function orientationOf({ rotation, flip = false }: VideoFrame & Partial<Orientation>): Orientation | null {
  return rotation === undefined ? null : { rotation, flip };
}

/** In strips. Through a canvas, three more copies of the picture would be held at once. */
async function uprightPixels(frame: VideoFrame, orientation: Orientation): Promise<Photo> {
  const { x, y: top, width, height } = frame.visibleRect!;
  const size = { width, height };
  const [data, strip] = [new Uint8Array(3 * width * height), new Uint8Array(4 * width * STRIP_ROWS)];
  for (let y = 0; y < height; y += STRIP_ROWS) {
    const rect = { x, y: top + y, width, height: Math.min(STRIP_ROWS, height - y) };
    await frame.copyTo(strip, { rect, format: "RGBA", colorSpace: "srgb" });
    placeRows(strip.subarray(0, 4 * width * rect.height), y, size, orientation, data);
  }
  return { data, ...uprightSize(size, orientation) };
}

async function decodeWebp(webp: Blob, halvings: Halvings): Promise<Photo> {
  const { file, orientation } = await takeOrientation(webp);
  if (!orientation) return decodeWhole(file, halvings);
  const turn = (size: Size) => uprightSize(size, orientation);
  const stored = await decodeWhole(file, (size) => halvings(turn(size)).map(turn));
  const data = new Uint8Array(3 * stored.width * stored.height);
  placeRows(stored.data, 0, stored, orientation, data);
  return { data, ...turn(stored), fullSize: turn(stored.fullSize!) };
}

async function decodeWhole(file: Blob, halvings: Halvings): Promise<Photo> {
  const bitmap = await createImageBitmap(file);
  try {
    const fullSize = { width: bitmap.width, height: bitmap.height };
    // At exactly a half, bilinear smoothing is the mean of four pixels. A larger step would skip some.
    const halve = (picture: ImageBitmap | OffscreenCanvas, size: Size) =>
      draw(picture, size, { width: picture.width / 2, height: picture.height / 2 });
    const [first, ...rest] = halvings(fullSize);
    let context = first ? halve(bitmap, first) : draw(bitmap, fullSize, fullSize);
    for (const size of rest) context = halve(context.canvas, size);
    return { ...pixelsOf(context), fullSize };
  } finally {
    bitmap.close();
  }
}

function draw(picture: CanvasImageSource, canvas: Size, drawn: Size): OffscreenCanvasRenderingContext2D {
  const options = { alpha: false, willReadFrequently: true };
  const context = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", options)!;
  context.drawImage(picture, 0, 0, drawn.width, drawn.height);
  return context;
}

function pixelsOf(context: OffscreenCanvasRenderingContext2D): Photo {
  const { data, width, height } = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  context.canvas.width = context.canvas.height = 0; // frees it now, and not at the next collection
  return { data, width, height };
}
