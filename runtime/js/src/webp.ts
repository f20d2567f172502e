/** A WebP's EXIF orientation, which Chromium ignores. */

import { toAscii } from "./bytes.js";
import type { Orientation } from "./orientation.js";

const FIRST_CHUNK = 12;
const MOST_CHUNKS = 64; // a still picture has up to six
const MOST_EXIF_BYTES = 2 ** 16;
const ORIENTATION_TAG = 0x0112;
/** For the tag's values from 2 on. 1 is upright. */
const ORIENTATIONS = [
  { rotation: 0, flip: true },
  { rotation: 180, flip: false },
  { rotation: 180, flip: true },
  { rotation: 90, flip: true },
  { rotation: 90, flip: false },
  { rotation: 270, flip: true },
  { rotation: 270, flip: false },
];

/** The orientation, and a file that no longer states it, so that no browser turns the picture a second time. */
export async function takeOrientation(file: Blob): Promise<{ file: Blob; orientation?: Orientation }> {
  const read = (start: number, length: number) => file.slice(start, start + length).arrayBuffer();
  for (let at = FIRST_CHUNK, count = 0; at + 8 <= file.size && count < MOST_CHUNKS; count++) {
    const header = await read(at, 8);
    const length = new DataView(header).getUint32(4, true);
    if (toAscii(new Uint8Array(header, 0, 4)) === "EXIF") {
      const orientation = orientationIn(await read(at + 8, Math.min(length, MOST_EXIF_BYTES)));
      // Decoders skip a chunk whose name they do not know.
      return { file: new Blob([file.slice(0, at), "SKIP", file.slice(at + 4)]), orientation };
    }
    at += 8 + length + (length % 2);
  }
  return { file };
}

function orientationIn(exif: ArrayBuffer): Orientation | undefined {
  try {
    // Some writers keep the prefix that EXIF has in a JPEG.
    const tiff = new DataView(exif, toAscii(new Uint8Array(exif, 0, 4)) === "Exif" ? 6 : 0);
    const isLittleEndian = tiff.getUint8(0) === "I".charCodeAt(0);
    const short = (at: number) => tiff.getUint16(at, isLittleEndian);
    const directory = tiff.getUint32(4, isLittleEndian);
    for (let index = 0; index < short(directory); index++) {
      const entry = directory + 2 + 12 * index;
      if (short(entry) === ORIENTATION_TAG) return ORIENTATIONS[short(entry + 8) - 2];
    }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error; // EXIF that is cut off states no orientation
  }
  return undefined;
}
