/**
 * node scripts/trace.js BUNDLE OUT
 *
 * Screens photo files in Chromium, for the Python tests and benchmarks to judge. Each line on stdin is JSON:
 * a `photo`'s path, its `options`, and whether its `tensors` are wanted, as raw files in OUT. Each gets one
 * line of JSON in answer, whose `patient` is judged from that photo and the one before.
 */

import { cpSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";

import { build } from "vite";

import { launch, PACKAGE, serve } from "./chromium.js";

const [bundle, out] = process.argv.slice(2).map((path) => resolve(path));
const site = join(out, "site");
await build({
  configFile: false,
  logLevel: "error",
  root: join(PACKAGE, "scripts/trace-page"),
  build: { outDir: site },
});
cpSync(bundle, join(site, "bundle"), { recursive: true });

// Playwright's own channel is too slow for 30 MB a photo.
const receive = async (request, response) => {
  writeFileSync(join(out, basename(request.url)), await buffer(request));
  response.end();
};
await using server = await serve(site, [
  { name: "tensors", configurePreviewServer: ({ middlewares }) => void middlewares.use("/tensors", receive) },
]);
await using browser = await launch();
const page = await browser.newPage();
await page.goto(server.url);
for await (const line of createInterface({ input: process.stdin })) {
  const { photo, ...wanted } = JSON.parse(line);
  await page.locator("input").setInputFiles(photo);
  console.log(JSON.stringify(await page.evaluate((asked) => globalThis.traceChosen(asked), wanted)));
}
