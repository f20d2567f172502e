import assert from "node:assert/strict";
import { test } from "node:test";

import { goldenPhoto, Screener, Viewfinder } from "edgeretina";
import * as ort from "onnxruntime-web-1.24"; // React Native's, the oldest that this package runs on

import { blank, manifest, read, readWith, sealed } from "./fixtures.js";

ort.env.wasm.numThreads = 1;
const screener = await Screener.open(ort, read);
const photo = goldenPhoto(screener.bundle);
const { width, height } = photo;

/** A frame whose samples come from `sample(pixelAt, x, y, channel)`. */
function drawn(sample, channels = 3, Bytes = Uint8Array) {
  const pixelAt = (x, y, channel) =>
    x < 0 || x >= width || y < 0 || y >= height ? 0 : photo.data[3 * (y * width + x) + channel];
  const data = Bytes.from({ length: width * height * channels }, (_, at) => {
    const pixel = Math.floor(at / channels);
    return sample(pixelAt, pixel % width, Math.floor(pixel / width), at % channels);
  });
  return { data, width, height };
}

const doubled = drawn((at, x, y, channel) => (at(x - 1, y - 1, channel) + at(x + 1, y + 1, channel)) / 2);

test("a copy of the sharpest frame is kept, though the camera reuses its buffer at once", async () => {
  const viewfinder = new Viewfinder(screener);
  assert.equal((await viewfinder.feed(blank(64, 48))).ready, false);
  assert.equal(viewfinder.best, null);
  const data = Buffer.alloc(photo.data.length);
  const feeding = [doubled, photo, doubled].map((frame) => {
    data.set(frame.data);
    return viewfinder.feed({ data, width, height });
  });
  const [before, { sharpness, ...guidance }] = await Promise.all(feeding);
  assert.ok(sharpness > before.sharpness);
  assert.deepEqual(guidance, {
    ready: true,
    advice: "Hold still, and take the photo.",
    aim: null,
    grey: false,
  });
  assert.equal(Buffer.compare(viewfinder.best.data, photo.data), 0);
});

test("the aim points to where the retina has gone, and a canvas's pixels are kept as they came", async () => {
  const viewfinder = new Viewfinder(screener);
  const down = Math.round(0.3 * height);
  const frame = drawn(
    (at, x, y, channel) => (channel < 3 ? at(x, y - down, channel) : 255),
    4,
    Uint8ClampedArray,
  );
  const { ready, advice, aim } = await viewfinder.feed(frame);
  assert.deepEqual([ready, advice], [false, "Aim further down."]);
  assert.ok(Math.hypot(aim[0], aim[1] - 0.3) < 0.1);
  assert.ok(viewfinder.best.data instanceof Uint8ClampedArray);
  assert.equal(Buffer.compare(Buffer.from(viewfinder.best.data), Buffer.from(frame.data)), 0);
});

test("an inverted frame gets the upright picture's aim, and is kept as it came", async () => {
  const viewfinder = new Viewfinder(screener);
  const frame = drawn((at, x, y, channel) => at(width - 1 - x, Math.round(0.7 * height) - y, channel));
  assert.equal((await viewfinder.feed(frame, { orientation: "inverted" })).advice, "Aim further down.");
  assert.equal(Buffer.compare(viewfinder.best.data, frame.data), 0);
  await assert.rejects(viewfinder.feed(frame, { orientation: "sideways" }), { name: "UsageError" });
});

for (const channels of [1, 3]) {
  test(`a grey frame of ${channels} bytes a pixel guides, but is never screened`, async () => {
    const viewfinder = new Viewfinder(screener);
    const { ready, grey } = await viewfinder.feed(drawn((at, x, y) => at(x, y, 1), channels));
    assert.deepEqual([ready, grey], [true, true]);
    await assert.rejects(screener.screen(viewfinder.best), { name: "PhotoError" });
  });
}

test("reset also forgets a frame that is still being judged", async () => {
  const viewfinder = new Viewfinder(screener);
  const feeding = viewfinder.feed(photo);
  viewfinder.reset();
  assert.equal((await feeding).ready, true);
  assert.equal(viewfinder.best, null);
});

test("what is not a frame, and a bundle with no viewfinder, get clear errors", async () => {
  await assert.rejects(new Viewfinder(screener).feed(null), { name: "PhotoError" });
  await assert.rejects(new Viewfinder(screener).feed({ ...photo, width: 7 }), { name: "PhotoError" });
  const graphs = manifest.graphs.filter(({ name }) => !name.endsWith("_frame"));
  const older = await Screener.open(ort, readWith(sealed({ graphs })));
  assert.throws(() => new Viewfinder(older), { name: "BundleError", message: /no viewfinder/ });
});
