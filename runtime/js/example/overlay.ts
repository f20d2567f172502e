/** The photo, cut to its field of view, and the findings as a second picture to lay over it. */

import type { Mask, Output, Photo, Point, Result } from "edgeretina";

const SIDE_PX = 768;
const THUMBNAIL_PX = 160;
const OUTLINE_PX = 4;
const OPACITY = { fill: 0.85, tint: 0.5, outline: 1 };

// Made once, since a browser is slow to collect canvases and their pixels.
const newContext = () =>
  new OffscreenCanvas(SIDE_PX, SIDE_PX).getContext("2d", { willReadFrequently: true })!;
const [picture, layer] = [newContext(), newContext()];
const image = new ImageData(SIDE_PX, SIDE_PX);
const words = new Uint32Array(image.data.buffer);
const wordOf = (colour: number[]) => new Uint32Array(Uint8Array.of(...colour, 255).buffer)[0]!;

/** Samples the photo here. A canvas would first need two more copies of all of it. */
export function drawPhoto({ data, width, height }: Photo, result: Result): Promise<Blob> {
  const [left, top, side] = result.field_box;
  const [channels, shrunk, out] = [data.length / (width * height), width / result.width, image.data];
  const placeOf = (start: number, index: number) => (start + ((index + 0.5) * side) / SIDE_PX) * shrunk - 0.5;
  const [xs, down] = [Float32Array.from({ length: SIDE_PX }, (_, x) => placeOf(left, x)), width * channels];
  words.fill(wordOf([0, 0, 0]));
  for (let row = 0; row < SIDE_PX; row++) {
    const y = placeOf(top, row);
    if (y < 0 || y >= height - 1) continue;
    for (let column = 0; column < SIDE_PX; column++) {
      const x = xs[column]!;
      if (x < 0 || x >= width - 1) continue;
      const dx = x - (x | 0);
      const dy = y - (y | 0);
      let from = (y | 0) * down + (x | 0) * channels;
      for (let to = 4 * (row * SIDE_PX + column), end = to + 3; to < end; from++, to++) {
        const upper = data[from]! + dx * (data[from + channels]! - data[from]!);
        const lower = data[from + down]! + dx * (data[from + down + channels]! - data[from + down]!);
        out[to] = upper + dy * (lower - upper);
      }
    }
  }
  picture.putImageData(image, 0, 0);
  return picture.canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
}

/** Not by drawing the video's frame on a canvas: Chromium would keep a full-size copy of every frame drawn. */
export function thumbnailOf({ data, width, height }: Photo): ImageData {
  const [channels, step] = [data.length / (width * height), Math.max(width, height) / THUMBNAIL_PX];
  const small = new ImageData(Math.round(width / step), Math.round(height / step));
  small.data.fill(255);
  for (let y = 0; y < small.height; y++) {
    for (let x = 0; x < small.width; x++) {
      const from = channels * (Math.floor(y * step) * width + Math.floor(x * step));
      small.data.set(data.subarray(from, from + 3), 4 * (y * small.width + x));
    }
  }
  return small;
}

/** Each mask and point that the bundle gives colours for. */
export function drawOverlay(result: Result): Promise<Blob> {
  const [left, top, fieldPx] = result.field_box;
  picture.reset();
  picture.scale(SIDE_PX / fieldPx, SIDE_PX / fieldPx);
  picture.translate(-left, -top);
  for (const output of result.declared.filter(({ colours }) => colours.length > 0)) {
    const value = result.outputs[output.name];
    picture.globalAlpha = output.type === "mask" ? OPACITY[output.style] : 1;
    if (output.type === "mask") drawMask(value as Mask, output, fieldPx);
    if (output.type === "point") drawPoint(value as Point, output, fieldPx);
  }
  return picture.canvas.convertToBlob();
}

function drawMask({ data, side, box }: Mask, { colours, style }: Output, fieldPx: number): void {
  const palette = Uint32Array.of(0, ...colours.map(wordOf));
  const labels =
    style === "outline" ? outlines(data, side, (OUTLINE_PX * side * fieldPx) / (SIDE_PX * box[2])) : data;
  const pixels = side <= SIDE_PX ? image : new ImageData(side, side);
  const [out, stride] = [new Uint32Array(pixels.data.buffer).fill(0), pixels.width];
  for (let y = 0; y < side; y++) {
    for (let x = 0; x < side; x++) out[y * stride + x] = palette[labels[y * side + x]!]!;
  }
  if (layer.canvas.width < side) layer.canvas.width = layer.canvas.height = side;
  layer.putImageData(pixels, 0, 0);
  picture.drawImage(layer.canvas, 0, 0, side, side, box[0], box[1], box[2], box[2]);
}

/** Keeps the pixels that have a lower label within `widthPx`, as a cup has the rim around it. */
function outlines(labels: Uint8Array, side: number, widthPx: number): Uint8Array {
  const reach = Math.ceil(widthPx);
  const labelAt = (x: number, y: number) => (x >= 0 && x < side ? (labels[y * side + x] ?? 0) : 0);
  return labels.map((label, index) => {
    if (label === 0) return 0;
    const [x, y] = [index % side, Math.floor(index / side)];
    const lowest = Math.min(
      labelAt(x - reach, y),
      labelAt(x + reach, y),
      labelAt(x, y - reach),
      labelAt(x, y + reach),
    );
    return lowest < label ? label : 0;
  });
}

function drawPoint([x, y]: Point, { colours }: Output, fieldPx: number): void {
  Object.assign(picture, { strokeStyle: `rgb(${colours[0]!.join()})`, lineWidth: fieldPx / 250 });
  picture.beginPath();
  picture.arc(x + 0.5, y + 0.5, fieldPx / 40, 0, 2 * Math.PI);
  picture.stroke();
}
