/** The photo, cut to its field of view, and the findings as a second picture to lay over it. */

import type { Box, Mask, Photo, Point, Result } from "edgeretina";

type Context = OffscreenCanvasRenderingContext2D;

const SIDE_PX = 768;
const picture = new OffscreenCanvas(SIDE_PX, SIDE_PX).getContext("2d", { willReadFrequently: true })!;
const scratch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })!;

export function drawPhoto({ data, width, height }: Photo, result: Result): ImageBitmap {
  const isRgba = data.length === 4 * width * height;
  const image = isRgba
    ? new ImageData(data as Uint8ClampedArray<ArrayBuffer>, width, height)
    : withAlpha(data, width, height);
  const context = onPhoto(result.field_box);
  drawPixels(context, image, [0, 0, result.width, result.height]);
  return context.canvas.transferToImageBitmap();
}

/** Each mask and point that the bundle gives colours for. */
export function drawOverlay(result: Result): ImageBitmap {
  const context = onPhoto(result.field_box);
  const fieldPx = result.field_box[2];
  for (const { name, type, style, colours } of result.declared) {
    if (type === "mask")
      drawMask(context, result.outputs[name] as Mask, colours, style === "fill" ? 0.85 : 0.5);
    if (type !== "point" || !colours[0]) continue;
    const [x, y] = result.outputs[name] as Point;
    Object.assign(context, {
      globalAlpha: 1,
      strokeStyle: `rgb(${colours[0].join()})`,
      lineWidth: fieldPx / 250,
    });
    context.beginPath();
    context.arc(x + 0.5, y + 0.5, fieldPx / 40, 0, 2 * Math.PI);
    context.stroke();
  }
  return context.canvas.transferToImageBitmap();
}

/** A blank canvas that shows `box`, and on which one draws in the photo's pixels. */
function onPhoto([left, top, side]: Box): Context {
  picture.reset();
  picture.scale(SIDE_PX / side, SIDE_PX / side);
  picture.translate(-left, -top);
  return picture;
}

/** `colours` are those of the labels from 1. */
function drawMask(context: Context, mask: Mask, colours: number[][], opacity: number): void {
  const bytes = colours.map((colour) => [...colour, 255]);
  const image = new ImageData(mask.side, mask.side);
  mask.data.forEach((label, index) => label && image.data.set(bytes[label - 1]!, 4 * index));
  const [left, top, side] = mask.box;
  context.globalAlpha = opacity;
  drawPixels(context, image, [left, top, side, side]);
}

function withAlpha(rgb: Photo["data"], width: number, height: number): ImageData {
  const image = new ImageData(width, height);
  image.data.fill(255);
  rgb.forEach((value, index) => (image.data[index + Math.floor(index / 3)] = value));
  return image;
}

function drawPixels(context: Context, image: ImageData, place: [number, number, number, number]): void {
  Object.assign(scratch.canvas, { width: image.width, height: image.height });
  scratch.putImageData(image, 0, 0);
  context.drawImage(scratch.canvas, ...place);
  scratch.canvas.width = 1; // frees it now, and not at the next collection
}
