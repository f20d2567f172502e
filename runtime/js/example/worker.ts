/** All decoding and inference, off the page's thread. */

import { expose, transfer } from "comlink";
import {
  type Decoder,
  goldenPhoto,
  type Output,
  type Photo,
  type ResultDict,
  Screener,
  type ScreenOptions,
  toDict,
} from "edgeretina";
import { fromFile, fromUrl } from "edgeretina/web";
import * as ort from "onnxruntime-web/wasm";

import { drawOverlay, drawPhoto } from "./overlay.js";

export interface Screened {
  result: ResultDict;
  declared: Output[];
  /** Drawn here, since the pixels and masks would be tens of megabytes to copy to the page. */
  photo: ImageBitmap;
  overlay: ImageBitmap;
}

ort.env.wasm.numThreads = 1;
let screener: Screener;

const service = {
  async open(bundleUrl: string): Promise<void> {
    const opened = await Screener.open(ort, fromUrl(bundleUrl));
    await opened.selfTest(); // which also loads every graph, so the first photo is as quick as the rest
    screener = opened;
  },

  /** With no file, the bundle's own sample. */
  async screen(file: File | null, options: ScreenOptions): Promise<Screened> {
    let photo: Photo = { ...goldenPhoto(screener.bundle), source: "Sample photo" };
    const decode: Decoder | null = file && (async (halvings) => (photo = await fromFile(file)(halvings)));
    const result = await screener.screen(decode ?? photo, options);
    const drawn = { photo: drawPhoto(photo, result), overlay: drawOverlay(result) };
    return transfer({ result: toDict(result), declared: result.declared, ...drawn }, Object.values(drawn));
  },
};

export type Service = typeof service;
expose(service);
