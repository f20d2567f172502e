/** Stored pictures on the page. A browser would keep an image's decoded pixels long after it was removed. */

import { element } from "./dom.js";
import { collectSoon } from "./memory.js";

const canvases: HTMLCanvasElement[] = [];
const links: string[] = [];
const drawing: Promise<void>[] = [];

/** For the screen. One inside a closed `details` is decoded only when that opens. */
export function asCanvas(picture: Blob, label: string): HTMLElement {
  const canvas = element("canvas", { role: "img", ariaLabel: label, width: 0, height: 0 });
  canvases.push(canvas);
  const draw = async () => {
    const bitmap = await createImageBitmap(picture);
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    if (canvas.isConnected) canvas.getContext("bitmaprenderer")!.transferFromImageBitmap(bitmap);
    bitmap.close();
  };
  queueMicrotask(() => {
    const folded = canvas.closest("details");
    if (folded) folded.addEventListener("toggle", () => void draw(), { once: true });
    else drawing.push(draw());
  });
  return canvas;
}

/** For the sheet, which is not decoded until it is printed. */
export function asImage(picture: Blob, label: string): HTMLElement {
  links.push(URL.createObjectURL(picture));
  return element("img", { src: links.at(-1), alt: label });
}

export async function allDrawn(): Promise<void> {
  await Promise.resolve(); // after the tasks that asCanvas has queued
  await Promise.all(drawing.splice(0));
}

export function releasePictures(): void {
  for (const canvas of canvases.splice(0)) canvas.getContext("bitmaprenderer")!.transferFromImageBitmap(null);
  for (const link of links.splice(0)) URL.revokeObjectURL(link);
  collectSoon();
}
