/** Chromium and a local server, for the tests and the benchmark. */

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";
import { preview } from "vite";

export const PACKAGE = join(import.meta.dirname, "..");
export const PHONE = {
  viewport: { width: 390, height: 844 },
  deviceScaleFactor: 2,
  isMobile: true,
  hasTouch: true,
};

export const NO_CHROMIUM = "No Chromium was found. Install it, or set CHROMIUM to its path.";

export function findChromium() {
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)),
  );
  return process.env.CHROMIUM || onPath.find(existsSync);
}

export function launchOptions(more = []) {
  const executablePath = findChromium();
  if (!executablePath) throw new Error(NO_CHROMIUM);
  return { executablePath, args: ["--disable-gpu", "--disable-quic", ...more] };
}

/** Has Chromium play a .y4m video as its camera, and allow it. */
export function cameraFlags(video) {
  return [
    "--use-fake-device-for-media-stream",
    `--use-file-for-fake-video-capture=${video}`,
    "--use-fake-ui-for-media-stream",
  ];
}

export function launch(more) {
  return chromium.launch(launchOptions(more));
}

/** Serves a built folder on a free port of this machine. */
export async function serve(outDir, plugins = []) {
  const server = await preview({
    configFile: false,
    logLevel: "error",
    appType: "mpa",
    plugins,
    build: { outDir },
    preview: { host: "127.0.0.1", port: 0 },
  });
  const close = () => server.close();
  return { url: server.resolvedUrls.local[0], close, [Symbol.asyncDispose]: close };
}

/** Waits until the example app is no longer loading or screening, and gives its state. */
export async function settled(page) {
  const body = page.locator("body:not([data-state=loading], [data-state=busy])");
  return body.getAttribute("data-state", { timeout: 300_000 });
}

export async function newPatient(page, name) {
  await page.evaluate(() => (location.hash = ""));
  await page.locator("#new").click();
  await page.locator("#name").fill(name);
}

/** Does `action`, and waits until the photo that it gives the app is screened and drawn, or is refused. */
export async function screened(page, action) {
  await page.evaluate(() => performance.clearMeasures());
  await action();
  await page.waitForFunction(() => performance.getEntriesByName("screen").length, null, {
    polling: 100,
    timeout: 300_000,
  });
}

export function choose(page, file, eye = "right") {
  return screened(page, () => page.locator(`#${eye} .choose`).setInputFiles(file));
}

/** The bundle's sample photo in the middle of a black JPEG of any size, made by the example app's page. */
export async function drawPhoto(page, { width, height }) {
  const base64 = await page.evaluate(
    async ([width, height]) => {
      const { photo } = await (await fetch("bundle/golden/golden.json")).json();
      const rgb = new Uint8Array(await (await fetch(`bundle/${photo.file}`)).arrayBuffer());
      const image = new ImageData(photo.width, photo.height);
      image.data.fill(255);
      rgb.forEach((value, index) => (image.data[index + Math.floor(index / 3)] = value));
      const canvas = Object.assign(document.createElement("canvas"), { width, height });
      const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
      context.drawImage(await createImageBitmap(image), (width - height) / 2, 0, height, height);
      return canvas.toDataURL("image/jpeg", 0.92).split(",")[1];
    },
    [width, height],
  );
  return {
    name: `sample-${width}x${height}.jpg`,
    mimeType: "image/jpeg",
    buffer: Buffer.from(base64, "base64"),
  };
}
