/**
 * node scripts/trace.js BUNDLE OUT PHOTO...
 *
 * Screens photo files in Chromium, for tests/phones to judge. For each photo it prints one line of JSON,
 * once its tensors are in OUT as raw files, and then waits for a line on stdin. The line's `patient`
 * is judged from that photo and the one before.
 */

import { cpSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";

import { build } from "vite";

import { launch, PACKAGE, serve } from "./chromium.js";

const [bundle, out, ...photos] = process.argv.slice(2).map((path) => resolve(path));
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
using lines = createInterface({ input: process.stdin });
const goAhead = lines[Symbol.asyncIterator]();
const page = await browser.newPage();
await page.goto(server.url);
for (const photo of photos) {
  await page.locator("input").setInputFiles(photo);
  console.log(JSON.stringify(await page.evaluate(() => globalThis.traceChosen())));
  if ((await goAhead.next()).done) break;
}
