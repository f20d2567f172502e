/**
 * npm run bench -- [--photos N] [--camera VIDEO.y4m] [--record-network] [--r50] [PHOTO...]
 *
 * The example app in Chromium, on one WebAssembly thread, from a first visit: time from a chosen file to a saved
 * and drawn result, memory, growth and download size. With no PHOTO it uses the sample photo as a 12-megapixel
 * JPEG. Each patient gets two photos. Memory is the resident size of the page's process, which holds its workers
 * too; it is read from /proc, so this needs Linux.
 *
 * --camera          then aims the live camera for ten seconds at each eye, with this video as the camera
 * --record-network  leaves Playwright's network recorder on, whose copies of downloads then count as the page's
 * --r50             for benchmarks/browser.py: prints "R50?" after each photo, and reads its milliseconds
 */

import { mkdtempDisposableSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";

import {
  cameraFlags,
  choose,
  drawPhoto,
  launch,
  newPatient,
  PACKAGE,
  PHONE,
  screened,
  serve,
  settled,
} from "./chromium.js";
import { launchUnrecorded } from "./unrecorded.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    photos: { type: "string", default: "200" },
    camera: { type: "string" },
    "record-network": { type: "boolean" },
    r50: { type: "boolean" },
  },
});
const count = Number(values.photos);
if (!(Number.isInteger(count) && count >= 4))
  throw new Error(`--photos is ${values.photos}. Give 4 or more.`);
const SITE = join(PACKAGE, "example/dist");
const quantile = (list, share) => list.toSorted((a, b) => a - b)[Math.floor(share * (list.length - 1))];
const print = (name, value) => console.log(name.padEnd(44) + value);

function printDownload() {
  const files = readdirSync(SITE, { recursive: true }).filter((name) => statSync(join(SITE, name)).isFile());
  const partOf = (name) =>
    name.startsWith("bundle") ? "bundle" : name.endsWith(".wasm") ? "ONNX Runtime" : "app";
  const sizes = files.map((name) => {
    const content = readFileSync(join(SITE, name));
    return { part: partOf(name), raw: content.length, gzip: gzipSync(content).length };
  });
  for (const part of ["bundle", "ONNX Runtime", "app", "all"]) {
    const chosen = sizes.filter((size) => part === "all" || size.part === part);
    const megabytes = (kind) => (chosen.reduce((sum, size) => sum + size[kind], 0) / 1e6).toFixed(1);
    print(`download, ${part}`, `${megabytes("raw")} MB, ${megabytes("gzip")} MB with gzip`);
  }
}

/** Of the largest renderer, in MB. `own` leaves out the browser's code, which all its processes share. */
async function memory(session) {
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const renderers = processInfo
    .filter(({ type }) => type === "renderer")
    .map(({ id, cpuTime }) => {
      const status = readFileSync(`/proc/${id}/status`, "utf8");
      const read = (field) => (Number(status.match(new RegExp(`${field}:\\s+(\\d+)`))[1]) * 1024) / 1e6;
      const shared = read("RssFile");
      return { own: read("VmRSS") - shared, peak: read("VmHWM") - shared, shared, cpuTime };
    });
  return renderers.toSorted((a, b) => b.own - a.own)[0];
}

/** In a browser of its own, so that making it does not count as the app's memory. */
async function writeSample(url, folder) {
  await using browser = await launch();
  const page = await browser.newPage();
  await page.goto(new URL("bundle/manifest.json", url).href);
  await page.evaluate(() => history.replaceState(null, "", "/"));
  const { name, buffer } = await drawPhoto(page, { width: 4032, height: 3024 });
  writeFileSync(join(folder, name), buffer);
  return join(folder, name);
}

using folder = mkdtempDisposableSync(join(tmpdir(), "edgeretina-"));
await using server = await serve(SITE);
const fromCaller = (path) => resolve(process.env.INIT_CWD ?? ".", path);
const given = positionals.map(fromCaller);
const photos = given.length ? given : [await writeSample(server.url, folder.path)];
const flags = values.camera ? cameraFlags(fromCaller(values.camera)) : [];
await using browser = await (values["record-network"]
  ? launch(flags)
  : launchUnrecorded(join(folder.path, "profile"), flags));
const session = await browser.newBrowserCDPSession();
const page = await browser.newPage(PHONE);
const empty = await memory(session);
await page.goto(server.url);
if ((await settled(page)) !== "ready") throw new Error(await page.locator("#cause").textContent());
const startMs = await page.evaluate(() => performance.now());
const ready = await memory(session);

using lines = values.r50 ? createInterface({ input: process.stdin }) : null;
const answers = lines?.[Symbol.asyncIterator]();
const [milliseconds, r50s, readings] = [[], [], []];
for (let index = 0; index < count; index++) {
  const eye = index % 2 ? "left" : "right";
  if (eye === "right") await newPatient(page, `Patient ${index / 2}`);
  const before = await memory(session);
  await choose(page, photos[index % photos.length], eye);
  const after = await memory(session);
  readings.push({ ...after, cpuMs: 1000 * (after.cpuTime - before.cpuTime) });
  milliseconds.push(await page.evaluate(() => performance.getEntriesByName("screen")[0].duration));
  if ((await page.locator(`#${eye} .photo:not(.not_fundus)`).count()) !== 1)
    throw new Error(`Only a whole screening is timed, and ${photos[index % photos.length]} had none.`);
  if (answers) {
    console.log("R50?");
    r50s.push(Number((await answers.next()).value));
  }
}

const last = readings.at(-1);
// Not the last reading's: the browser's code, which is taken off, grows after an early peak.
const peak = Math.max(...[ready, ...readings].map((reading) => reading.peak));
const quarters = [0, 1, 2, 3].map((at) => readings.slice((at * count) / 4, ((at + 1) * count) / 4));
const { precision } = JSON.parse(readFileSync(join(SITE, "bundle/manifest.json")));
print("Chromium, bundle, photos", `${browser.version()}, ${precision}, ${count} from ${photos.length} files`);
print("start, with the self-test", `${startMs.toFixed(0)} ms`);
print(
  "photo: median, 95th percentile",
  [0.5, 0.95].map((at) => `${quantile(milliseconds, at).toFixed(0)} ms`).join(", "),
);
const cpuMs = quantile(
  readings.map((each) => each.cpuMs),
  0.5,
);
print("photo: processor time, all threads", `${cpuMs.toFixed(0)} ms`);
if (values.r50) {
  const r50 = quantile(r50s, 0.5);
  print("R50, in processor time", `${r50.toFixed(0)} ms`);
  print(
    "photo: median, processor time, in R50",
    [quantile(milliseconds, 0.5), cpuMs].map((ms) => (ms / r50).toFixed(1)).join(", "),
  );
}
print(
  "memory: empty page, ready, peak",
  [empty.own, ready.own, peak].map((size) => `${size.toFixed(0)} MB`).join(", "),
);
print(
  "memory: median of each quarter of the run",
  quarters
    .map(
      (part) =>
        `${quantile(
          part.map(({ own }) => own),
          0.5,
        ).toFixed(0)} MB`,
    )
    .join(", "),
);
print("memory: peak while starting", `${ready.peak.toFixed(0)} MB`);
if (values.camera) {
  await newPatient(page, "Live");
  for (const eye of ["right", "left"]) {
    await page.locator(`#${eye} .live`).click();
    await page.waitForTimeout(10_000);
    await screened(page, () => page.locator("#shutter").click());
  }
  print(
    "memory: peak, after the live camera too",
    `${Math.max(peak, (await memory(session)).peak).toFixed(0)} MB`,
  );
}
print("memory: the browser's code, not counted", `${last.shared.toFixed(0)} MB`);
printDownload();
