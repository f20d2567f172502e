/** All decoding, inference and drawing, off the page's thread. */

import { expose } from "comlink";
import {
  type Eye,
  type Guidance,
  Viewfinder,
  goldenPhoto,
  type Mask,
  type Photo,
  type Result,
  type ResultDict,
  Screener,
  toDict,
} from "edgeretina";
import { fromFile, fromFrame, fromUrl } from "edgeretina/web";
import * as ort from "onnxruntime-web/wasm";

import { collectSoon } from "./memory.js";
import { drawOverlay, drawPhoto, thumbnailOf } from "./overlay.js";
import type { ScreenedPhoto, Verdict } from "./records.js";
import { isJudged } from "./wording.js";

const LOADING_SHARE = 0.8; // of the progress bar; the rest is the self-test

ort.env.wasm.numThreads = 1;
let screener: Screener;
let viewfinder: Viewfinder;

/** Now, and not at the next collection. */
const free = ({ data }: Photo) => void (data.buffer as ArrayBuffer).transfer(0);
const orientationOf = (inverted: boolean) => (inverted ? "inverted" : "upright");

/**
 * The first run, and then loading the other graphs, each make Chromium optimise ONNX Runtime's huge Cast function,
 * which takes 100 MB on another thread. Nothing tells when that ends, so this waits in proportion to the step.
 * Without the waits, that memory comes on top of the self-test's.
 */
async function paced(step: () => Promise<unknown>): Promise<void> {
  const started = performance.now();
  await step();
  await new Promise((resolve) => setTimeout(resolve, (performance.now() - started) / 2));
}

async function toRecord(photo: Photo, result: Result, inverted: boolean): Promise<ScreenedPhoto> {
  const counted = result.declared.filter(({ counts }) => counts);
  const [picture, overlay] = await Promise.all([
    drawPhoto(photo, result),
    isJudged(result) ? drawOverlay(result) : null,
  ]);
  collectSoon();
  return {
    time: Date.now(),
    result: toDict(result),
    declared: result.declared,
    counts: Object.fromEntries(counted.map(({ name }) => [name, (result.outputs[name] as Mask).counts])),
    inverted,
    picture,
    overlay,
  };
}

const service = {
  async open(bundleUrl: string, onProgress: (share: number) => void): Promise<void> {
    const opened = await Screener.open(ort, fromUrl(bundleUrl, { cache: "reload" }));
    await paced(() => opened.screen(goldenPhoto(opened.bundle), { tasks: ["quality"] }));
    await paced(() => opened.load((share) => onProgress(LOADING_SHARE * share)));
    await opened.selfTest();
    screener = opened;
  },

  async screenFile(file: File, eye: Eye, inverted: boolean): Promise<ScreenedPhoto> {
    let photo: Photo | undefined;
    const result = await screener.screen(async (halvings) => (photo = await fromFile(file)(halvings)), {
      eye,
      orientation: orientationOf(inverted),
    });
    const record = await toRecord(photo!, result, inverted);
    free(photo!);
    return record;
  },

  /** The bundle's own photo, as the eye that it shows. */
  async screenSample(): Promise<ScreenedPhoto> {
    const photo = { ...goldenPhoto(screener.bundle), source: "Sample photo" };
    const result = await screener.screen(photo);
    return toRecord(photo, { ...result, eye: result.eye ?? "right" }, false);
  },

  resetViewfinder(): void {
    if (viewfinder?.best) free(viewfinder.best);
    viewfinder = new Viewfinder(screener);
  },

  /** `best` is the frame's thumbnail, if it is the best so far. */
  async guide(frame: VideoFrame, inverted: boolean): Promise<{ guidance: Guidance; best: ImageData | null }> {
    const pixels = await fromFrame(frame).finally(() => frame.close());
    const before = viewfinder.best;
    const feeding = viewfinder.feed(pixels, { orientation: orientationOf(inverted) });
    free(pixels); // the viewfinder has its own copy by now
    const guidance = await feeding;
    const best = viewfinder.best === before ? null : thumbnailOf(viewfinder.best!);
    if (best && before) free(before);
    return { guidance, best };
  },

  async screenBestFrame(eye: Eye, inverted: boolean): Promise<ScreenedPhoto> {
    const photo = { ...viewfinder.best!, source: "Live camera" };
    viewfinder.reset();
    const result = await screener.screen(photo, { eye, orientation: orientationOf(inverted) });
    return toRecord(photo, result, inverted).finally(() => free(photo));
  },

  async judge(results: ResultDict[]): Promise<Verdict> {
    const { outcome, explanation, limited_to, urgent, diseases } = await screener.judgePatient(results);
    return { outcome, explanation, limited_to, urgent, diseases };
  },
};

export type Service = typeof service;
expose(service);
