import assert from "node:assert/strict";
import { test } from "node:test";

import { goldenPhoto, Screener, toDict } from "edgeretina";
import * as ort from "onnxruntime-web";

import { halvings } from "../dist/src/photo.js";
import { blank, manifest, read } from "./fixtures.js";

ort.env.wasm.numThreads = 1;

/** The real runtime, which shows what it is asked to do and lets a test plant a fault. */
const spy = { models: [], open: 0, runs: 0, plant: null };
const runtime = {
  Tensor: ort.Tensor,
  InferenceSession: {
    async create(model, options) {
      const session = await ort.InferenceSession.create(model, options);
      spy.models.push(Buffer.from(model));
      spy.open += 1;
      return {
        async run(feed) {
          spy.runs += 1;
          const outputs = await session.run(feed);
          spy.plant?.(outputs);
          return outputs;
        },
        release: () => session.release().then(() => (spy.open -= 1)),
      };
    },
  },
};

function plant(t, fault) {
  spy.plant = fault;
  t.after(() => (spy.plant = null));
}

const screener = await Screener.open(runtime, read);
const photo = goldenPhoto(screener.bundle);
const whole = await screener.screen(photo, { eye: "left", micronsPerPx: 10 });
const QUALITY = { tasks: ["quality"] };

test("the bundle passes its golden case", async () => {
  const checked = (await screener.selfTest()).map(({ tensor }) => tensor);
  assert.ok(checked.includes("disease_logits") && checked.includes("vessel_fraction"));
});

test("the self-test fails on a device whose network is wrong", async (t) => {
  plant(t, ({ vessel_logits }) => vessel_logits?.data.fill(-5));
  await assert.rejects(screener.selfTest(), { name: "BackendError", message: /vessel_fraction is off by/ });
});

test("the self-test fails on a device that never flags, or whose CRAE is 30% too high", async (t) => {
  plant(t, ({ flags }) => flags?.data.fill(0));
  await assert.rejects(screener.selfTest(), { name: "BackendError", message: /flags is off by/ });
  spy.plant = ({ measurement_values }) => measurement_values && (measurement_values.data[0] *= 1.3);
  await assert.rejects(screener.selfTest(), { message: /measurement_values is off by/ });
});

test("the self-test fails on thresholds that are not the bundle's", async (t) => {
  const { settings } = screener.bundle.manifest;
  const { thresholds } = settings;
  const wrong = await Screener.open(runtime, read);
  t.after(() => wrong.close());
  wrong.bundle.manifest.settings.thresholds = thresholds.map((each) => each + 0.1);
  await assert.rejects(wrong.selfTest(), { message: /thresholds is off by/ });
});

test("a network's NaN is an error, and the next photo is screened", async (t) => {
  plant(t, ({ verdict_maps }) => verdict_maps?.data.fill(NaN, 3, 4));
  await assert.rejects(screener.screen(photo), {
    name: "PhotoError",
    message: /survey network.*not a number/,
  });
  spy.plant = null;
  assert.equal((await screener.screen(photo, QUALITY)).quality.score, whole.quality.score);
});

test("int8 zero points reach ONNX Runtime as uint8, and the checked bytes stay as they are", () => {
  const stored = Buffer.from("\x10\x03B\x0frelu_zero_point", "latin1");
  const holding = (models) => models.filter((model) => Buffer.from(model).includes(stored)).length;
  assert.equal(holding([...screener.bundle.files.values()]) > 0, manifest.precision === "int8");
  assert.equal(holding(spy.models), 0);
});

test("the masks agree with the numbers that describe them", () => {
  const { vessels, disc, evidence } = whole.masks;
  assert.equal(vessels.side, manifest.working_size_px);
  assert.deepEqual(vessels.box, whole.field_box);
  assert.deepEqual(new Set(vessels.data), new Set([0, 1, 2]));
  assert.ok(
    Math.abs(vessels.data.filter(Boolean).length / vessels.side ** 2 - whole.vessels.fraction) < 1e-6,
  );
  assert.ok(vessels.data.every((label, index) => !label || vessels.soft[1][index] > 127 === (label === 2)));

  const inside = [...disc.data.keys()].filter((index) => disc.data[index]);
  const mean = (of) => inside.reduce((sum, index) => sum + of(index) + 0.5, 0) / inside.length;
  const [left, top, side] = disc.box;
  const x = left + (mean((index) => index % disc.side) * side) / disc.side - 0.5;
  const y = top + (mean((index) => Math.floor(index / disc.side)) * side) / disc.side - 0.5;
  assert.ok(Math.hypot(x - whole.disc.center[0], y - whole.disc.center[1]) < 2);
  assert.deepEqual(Object.keys(evidence), manifest.labels.diseases);
});

test("toDict is JSON without the masks, and shows what was stated", () => {
  const dict = toDict(whole);
  assert.deepEqual(JSON.parse(JSON.stringify(dict)), dict);
  assert.deepEqual([...Object.keys(dict), "masks", "declared"], Object.keys(whole));
  assert.equal(dict.eye, "left");
  const { value, microns } = dict.measurements.crve;
  assert.ok(Math.abs(microns - value * dict.disc.diameter_px * 10) < 0.01 && microns > 0);
});

test("RGBA, and RGB in a view of a larger buffer, give one result", async () => {
  const rgba = new Uint8ClampedArray((photo.data.length / 3) * 4).fill(255);
  photo.data.forEach((value, index) => (rgba[index + Math.floor(index / 3)] = value));
  const padded = new Uint8Array(photo.data.length + 7);
  padded.set(photo.data, 7);
  const results = [rgba, padded.subarray(7)].map((data) => screener.screen({ ...photo, data }, QUALITY));
  for (const result of await Promise.all(results)) assert.deepEqual(result.quality, whole.quality);
});

test("a frame may be reused as soon as it is handed over", async () => {
  const data = new Uint8Array(photo.data);
  const screening = screener.screen({ ...photo, data }, QUALITY);
  data.fill(0);
  assert.deepEqual((await screening).quality, whole.quality);
});

test("an inverted photo gives the upright answers in its own pixels", async () => {
  const last = photo.data.length - 3;
  const data = photo.data.map((_, at) => photo.data[last - at + 2 * (at % 3)]);
  const turned = await screener.screen(
    { ...photo, data },
    { orientation: "inverted", eye: "left", micronsPerPx: 10 },
  );
  for (const key of ["diseases", "measurements", "eye_seen", "explanation"])
    assert.deepEqual(turned[key], whole[key]);
  assert.deepEqual(turned.fovea, [photo.width - 1 - whole.fovea[0], photo.height - 1 - whole.fovea[1]]);
  assert.deepEqual(turned.masks.vessels.data.toReversed(), whole.masks.vessels.data);
  const [left, top, side] = whole.masks.disc.box;
  assert.deepEqual(turned.masks.disc.box, [photo.width - left - side, photo.height - top - side, side]);
});

test("coordinates are in the pixels of the full-size photo", async () => {
  const fullSize = { width: 4 * photo.width, height: 4 * photo.height };
  const result = await screener.screen({ ...photo, fullSize }, QUALITY);
  assert.equal(result.width, fullSize.width);
  assert.deepEqual(
    result.field_box,
    whole.field_box.map((value) => 4 * value),
  );
});

test("a task runs only its graphs, and clears nobody", async () => {
  const before = spy.runs;
  const { outcome, diseases, vessels, disc, fovea, measurements } = await screener.screen(photo, QUALITY);
  assert.equal(spy.runs - before, manifest.tasks.quality.length);
  assert.ok([null, "retake"].includes(outcome));
  assert.deepEqual([diseases, vessels, disc, fovea, measurements], [{}, null, null, null, {}]);
});

test("a photo of no retina has no findings, and a reason for each measurement", async (t) => {
  plant(t, ({ verdict_maps: maps }) => maps?.data.fill(20, 0, maps.size / maps.dims[1]));
  const result = await screener.screen(blank(300, 300));
  assert.equal(result.outcome, "not_fundus");
  assert.deepEqual([result.diseases, result.vessels, result.disc, result.fovea], [{}, null, null, null]);
  assert.equal(result.quality.advice[0], manifest.labels.advice.not_fundus);
  assert.deepEqual(result.measurements.avr, {
    value: null,
    unit: "ratio",
    reason: "not_fundus",
    microns: null,
  });
});

test("halving stops at the working size, at three, and where the field would get too small", () => {
  const widths = (width, height, fieldPx) =>
    halvings({ width, height }, 768, fieldPx).map((size) => size.width);
  assert.deepEqual(widths(2000, 1535), []);
  assert.deepEqual(widths(2001, 1536), [1001]);
  assert.deepEqual(widths(4096, 3072), [2048, 1024]);
  assert.deepEqual(widths(16000, 13000), [8000, 4000, 2000]);
  assert.deepEqual(widths(4096, 3072, 1400), [2048]);
  assert.deepEqual(widths(4096, 3072, 1300), []);
  assert.deepEqual(widths(8000, 6000, 500), [4000]); // 48 megapixels are too many to hold
});

test("a field that is small in its frame is decoded again, finer", async () => {
  const fullSize = { width: 1600, height: 1600 };
  const decoded = [];
  const result = await screener.screen(async (sizes) => {
    const { width } = sizes(fullSize).at(-1) ?? fullSize;
    const data = new Uint8Array(3 * width * width);
    for (let row = width / 4; row < (3 * width) / 4; row++) {
      for (let x = width / 4; x < (3 * width) / 4; x++) data.set([150, 70, 30], 3 * (row * width + x));
    }
    decoded.push(width);
    return { data, width, height: width, fullSize };
  }, QUALITY);
  assert.deepEqual(decoded, [800, 1600]);
  assert.ok(Math.abs(result.field_box[2] - 800) < 4);
});

const row = (outcome, eye, eye_seen = eye) => ({ ...toDict(whole), outcome, eye, eye_seen });
for (const [photos, outcome, rule] of [
  [[row("no_finding", "left"), row("no_finding", "right")], "no_finding", "both eyes are cleared"],
  [[row("no_finding", "left"), row("refer", "right")], "refer", "one eye is referred"],
  [[row("no_finding", "left")], "retake", "one eye has no photo"],
  [[row("no_finding", "left"), row("no_finding", "right", "left")], "retake", "one eye was taken twice"],
  [[row("no_finding", "left"), row(null, "right")], "retake", "one eye's diseases were not looked for"],
]) {
  test(`a patient is ${outcome} when ${rule}`, async () => {
    const patient = await screener.judgePatient(photos);
    assert.equal(patient.outcome, outcome);
    assert.equal(patient.left, photos[0]);
    assert.equal(patient.right, photos[1] ?? null);
  });
}

test("a patient's photos get the eye that they were given for", async () => {
  const patient = await screener.screenPatient(null, [photo]);
  assert.deepEqual([patient.left, patient.right.eye], [null, "right"]);
  assert.notEqual(patient.outcome, "no_finding");
  assert.deepEqual(patient.diseases, whole.diseases);
  assert.deepEqual(Object.keys(toDict(patient)), [
    "outcome",
    "explanation",
    "limited_to",
    "urgent",
    "diseases",
    "left",
    "right",
  ]);
  assert.ok(!("masks" in toDict(patient).right));
});

test("`refer` chooses the diseases that refer", async () => {
  const narrow = await Screener.open(runtime, read, { refer: ["glaucoma"] });
  const { tensors } = await narrow.trace(blank(8, 8), QUALITY);
  await narrow.close();
  assert.deepEqual(
    [...tensors.get("refers").data],
    manifest.labels.diseases.map((name) => +(name === "glaucoma")),
  );
});

for (const [name, message, call] of [
  ["PhotoError", /not decoded pixels/, () => screener.screen(new Blob([]))],
  ["PhotoError", /not decoded pixels/, () => screener.screen(undefined)],
  ["PhotoError", /above 0/, () => screener.screen(blank(0, 0))],
  ["PhotoError", /12 bytes for 3 x 2/, () => screener.screen({ ...blank(2, 2), width: 3 })],
  ["PhotoError", /EXIF/, () => screener.screen({ ...blank(30, 40), fullSize: { width: 80, height: 60 } })],
  ["UsageError", /no task "vesels"/, () => screener.screen(photo, { tasks: ["vesels"] })],
  ["UsageError", /No task/, () => screener.screen(photo, { tasks: [] })],
  ["UsageError", /eye is OD/, () => screener.screen(photo, { eye: "OD" })],
  ["UsageError", /orientation is up/, () => screener.screen(photo, { orientation: "up" })],
  ["UsageError", /micronsPerPx is NaN/, () => screener.screen(photo, { micronsPerPx: NaN })],
  ["UsageError", /is 0.008.*millimetres/, () => screener.screen(photo, { micronsPerPx: 0.008 })],
  ["UsageError", /is 8000.*0.5 to 200/, () => screener.screenPatient(photo, null, { micronsPerPx: 8000 })],
  ["UsageError", /No photo/, () => screener.screenPatient(null, [])],
  ["UsageError", /outcome is fine/, () => screener.judgePatient([row("fine", "left")])],
  ["UsageError", /refer is/, () => Screener.open(runtime, read, { refer: ["normal"] })],
]) {
  test(`wrong input is a ${name}: ${message.source}`, () => assert.rejects(call, { name, message }));
}

test("close waits for the photo in hand, then frees every session", async () => {
  const screening = screener.screen(photo, QUALITY);
  assert.ok(spy.open > 0);
  await screener.close();
  assert.equal(spy.open, 0);
  assert.deepEqual((await screening).quality, whole.quality);
  await assert.rejects(screener.screen(photo), { name: "UsageError", message: /closed/ });
});

test("load() opens each task's graphs once, reports its progress, and runs none", async () => {
  const loading = await Screener.open(runtime, read);
  const [before, shares] = [{ ...spy }, []];
  await loading.load((share) => shares.push(share));
  await loading.load();
  const { size } = new Set(Object.values(manifest.tasks).flat());
  assert.deepEqual([spy.open - before.open, spy.runs - before.runs], [size, 0]);
  assert.deepEqual([shares.length, shares.at(-1)], [size, 1]);
  await loading.close();
});
