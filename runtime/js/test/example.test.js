/** The example app on a phone's screen. Its screenshots are left in screenshots/. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, suite, test } from "node:test";

import { chromium } from "playwright-core";

import {
  choose,
  drawPhoto,
  findChromium,
  launchOptions,
  NO_CHROMIUM,
  PACKAGE,
  PHONE,
  serve,
  settled,
} from "../scripts/chromium.js";
import { manifest } from "./fixtures.js";

const skip = !findChromium() && !process.env.EDGERETINA_NO_SKIPS && NO_CHROMIUM;

suite("the example app", { skip }, async () => {
  const options = { ...launchOptions(), ...PHONE };
  const requests = [];
  const record = (request, _, next) => {
    // The browser sets Sec-Fetch-Dest, and no script can.
    requests.push(`${request.method} ${request.url} as ${request.headers["sec-fetch-dest"]}`);
    next();
  };
  const server = await serve(join(PACKAGE, "example/dist"), [
    { name: "record", configurePreviewServer: ({ middlewares }) => void middlewares.use(record) },
  ]);
  // With a profile, since Chromium installs no app from a private window.
  const context = await chromium.launchPersistentContext("", options).catch(async (error) => {
    await server.close();
    throw error;
  });
  after(() => Promise.all([context.close(), server.close()]));
  const page = await context.newPage();
  const hosts = new Set();
  context.on("request", (request) => hosts.add(new URL(request.url()).origin));
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  await page.goto(server.url);

  async function look(name) {
    assert.ok(await page.getByText("For research use. Not a medical device.").isVisible());
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
    await page.screenshot({ path: join(PACKAGE, "screenshots", `${name}.png`) });
  }

  async function assertJudged(state) {
    assert.ok(["refer", "no_finding"].includes(state), state);
    assert.equal(await page.locator("#diseases dd").count(), manifest.labels.diseases.length - 1);
    assert.ok(await page.getByText("Artery-to-vein ratio").isVisible());
    const [red, blue] = await page.locator("#overlay").evaluate((canvas) => {
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      const mostly = (one, other) =>
        data.filter((value, at) => at % 4 === one && value > 200 && data[at - one + other] < 100);
      return [mostly(0, 2).length, mostly(2, 0).length];
    });
    assert.ok(red > 1000 && blue > 1000, "arteries and veins are drawn");
  }

  test("it starts in a worker, and can be installed", async () => {
    assert.equal(await settled(page), "ready");
    await page.getByText("Works offline").waitFor({ timeout: 120_000 });
    assert.equal(page.workers().length, 1);
    const session = await context.newCDPSession(page);
    assert.deepEqual((await session.send("Page.getInstallabilityErrors")).installabilityErrors, []);
    await look("start");
  });

  test("the sample gives a result with its overlay, and screening sends nothing", async () => {
    const before = requests.length;
    await page.getByText("Try the sample photo").click();
    await assertJudged(await settled(page));
    // Chromium checks for a new service worker at a time of its own choosing, which may be during the screening.
    // Asking for that check puts it among these requests on every run, so the result does not depend on timing.
    await page.evaluate(async () => void (await (await navigator.serviceWorker.ready).update()));
    assert.deepEqual(new Set(requests.slice(before)), new Set(["GET /sw.js as serviceworker"]));
    await look("result");
    await page.locator("#details").scrollIntoViewIfNeeded();
    await look("findings");
  });

  test("with the server gone, it loads again and screens a 12-megapixel file", async () => {
    const photo = await drawPhoto(page, { width: 4032, height: 3024 });
    await server.close();
    await context.setOffline(true);
    await page.reload();
    assert.equal(await settled(page), "ready");
    await assertJudged(await choose(page, photo));
    assert.ok(await page.getByText("4032 × 3024").isVisible());
  });

  test("a photo that cannot be judged gives advice, and no findings", async () => {
    assert.equal(await choose(page, await drawPhoto(page, { width: 200, height: 200 })), "retake");
    assert.ok(await page.getByText(manifest.labels.advice.too_small).isVisible());
    assert.ok(await page.locator("#diseases").isHidden());
    await look("retake");
  });

  test("a file that is no photo gives the cause, with its name as text", async () => {
    const file = { name: "<b>notes.jpg", mimeType: "image/jpeg", buffer: Buffer.from("not a photo") };
    assert.equal(await choose(page, file), "error");
    assert.match(await page.locator("#meaning").innerText(), /^<b>notes.jpg is cut off, damaged/);
    assert.ok(await page.locator("#picture").isHidden());
    await look("error");
  });

  test("it asked only its own server, only for files, and logged no error", () => {
    assert.deepEqual([...hosts], [new URL(server.url).origin]);
    assert.ok(requests.every((request) => request.startsWith("GET ") && !request.includes("?")));
    assert.deepEqual(faults, []);
  });
});
