/**
 * npm run bench -- [--photos N] [PHOTO...]
 *
 * The example app in Chromium, on one WebAssembly thread: time from a chosen file to a drawn result, memory,
 * growth and download size. With no PHOTO it uses the sample photo as a 12-megapixel JPEG. Memory is the
 * resident size of the page's process, which holds its worker too; it is read from /proc, so this needs Linux.
 */

import { mkdtempDisposableSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";

import { choose, drawPhoto, launch, PACKAGE, PHONE, serve, settled } from "./chromium.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { photos: { type: "string", default: "200" } },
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
await using browser = await launch();
const given = positionals.map((path) => resolve(process.env.INIT_CWD ?? ".", path));
const photos = given.length ? given : [await writeSample(server.url, folder.path)];
const session = await browser.newBrowserCDPSession();
const page = await browser.newPage(PHONE);
const empty = await memory(session);
await page.goto(server.url);
if ((await settled(page)) !== "ready") throw new Error(await page.locator("#meaning").innerText());
const startMs = await page.evaluate(() => performance.now());
const ready = await memory(session);

const milliseconds = [];
const readings = [];
for (let index = 0; index < count; index++) {
  const state = await choose(page, photos[index % photos.length]);
  if (state === "error" || state === "not_fundus")
    throw new Error(`Only a whole screening is timed; got ${state}.`);
  milliseconds.push(await page.evaluate(() => performance.getEntriesByName("screen")[0].duration));
  readings.push(await memory(session));
}

const last = readings.at(-1);
const quarters = [0, 1, 2, 3].map((at) => readings.slice((at * count) / 4, ((at + 1) * count) / 4));
const { precision } = JSON.parse(readFileSync(join(SITE, "bundle/manifest.json")));
print("Chromium, bundle, photos", `${browser.version()}, ${precision}, ${count} from ${photos.length} files`);
print("start, with the self-test", `${startMs.toFixed(0)} ms`);
print(
  "photo: median, 95th percentile",
  [0.5, 0.95].map((at) => `${quantile(milliseconds, at).toFixed(0)} ms`).join(", "),
);
print(
  "photo: processor time, all threads",
  `${((1000 * (last.cpuTime - ready.cpuTime)) / count).toFixed(0)} ms`,
);
print(
  "memory: empty page, ready, peak",
  [empty.own, ready.own, last.peak].map((size) => `${size.toFixed(0)} MB`).join(", "),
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
print("memory: the browser's code, not counted", `${last.shared.toFixed(0)} MB`);
printDownload();
