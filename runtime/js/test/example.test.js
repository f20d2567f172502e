/** The example app on a phone's screen, as one clinic's day. Its screenshots are left in screenshots/. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, suite, test } from "node:test";

import { chromium } from "playwright-core";

import {
  cameraFlags,
  choose,
  drawPhoto,
  findChromium,
  launchOptions,
  newPatient,
  NO_CHROMIUM,
  PACKAGE,
  PHONE,
  screened,
  serve,
  settled,
} from "../scripts/chromium.js";
import { asFile, diseased, healthy, redrawn, writeVideo } from "./example-photos.js";
import { manifest, scratch } from "./fixtures.js";

const skip = !findChromium() && !process.env.EDGERETINA_NO_SKIPS && NO_CHROMIUM;
const SITE = join(PACKAGE, "example/dist");
const NAME = `<img src=x onerror="alert(1)"> O'Néil & 李`;

suite("the example app", { skip }, async () => {
  const requests = [];
  let damaged = "/bundle/vessels.onnx";
  const middleware = (request, response, next) => {
    // The browser sets Sec-Fetch-Dest, and no script can.
    requests.push(`${request.method} ${request.url} as ${request.headers["sec-fetch-dest"]}`);
    if (request.url !== damaged) return next();
    const content = readFileSync(join(SITE, damaged));
    content[content.length >> 1] ^= 1;
    response.setHeader("Cache-Control", "max-age=31536000").end(content);
  };
  const server = await serve(SITE, [
    { name: "record", configurePreviewServer: ({ middlewares }) => void middlewares.use(middleware) },
  ]);
  let context;
  after(() => Promise.all([context?.close(), server.close()]));
  const video = join(scratch({ after }), "camera.y4m");
  writeVideo(video, [redrawn(healthy, (at, x, y, channel) => at(x, y - 180, channel)), healthy]);
  // With a profile, since Chromium installs no app from a private window.
  context = await chromium.launchPersistentContext("", { ...launchOptions(cameraFlags(video)), ...PHONE });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  const hosts = new Set();
  context.on("request", (request) => hosts.add(new URL(request.url()).origin));
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) =>
    dialog.type() === "confirm" ? dialog.accept() : faults.push(dialog.message()),
  );
  await page.addInitScript(() =>
    addEventListener("DOMContentLoaded", () => {
      const text = document.querySelector("#progress span");
      const shown = (globalThis.progressShown = new Set());
      if (text) new MutationObserver(() => shown.add(text.textContent)).observe(text, { childList: true });
    }),
  );
  await page.goto(server.url);

  const textOf = (selector) => page.locator(selector).first().innerText();
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const reloadBy = (action) => Promise.all([page.waitForEvent("load"), action()]);

  async function look(name) {
    assert.ok(await page.locator(".notice").isVisible());
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
    await page.screenshot({ path: join(PACKAGE, "screenshots", `${name}.png`) });
  }

  async function open(name) {
    await page.getByRole("link", { name: "‹ Patients" }).click();
    await page.getByRole("link", { name }).click();
    await page.locator("#name").waitFor();
  }

  /** For each colour, how many pixels of the eye's newest overlay have it. */
  function countInOverlay(eye, colours) {
    return page.locator(`#${eye} .photos > .photo canvas + canvas`).evaluate((canvas, colours) => {
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      const has = (colour, at) => colour.every((value, channel) => Math.abs(data[at + channel] - value) < 8);
      return colours.map((colour) => data.filter((_, at) => at % 4 === 0 && has(colour, at)).length);
    }, colours);
  }

  test("a damaged download is refused and not kept, and the next try shows its progress", async () => {
    assert.equal(await settled(page), "failed");
    assert.match(await textOf("#advice"), /^The app did not download completely/);
    assert.match(await page.locator("#cause").textContent(), /vessels.onnx arrived damaged/);
    await look("damaged");
    damaged = null;
    await reloadBy(() => press("Try again"));
    assert.equal(await settled(page), "ready");
    const shown = await page.evaluate(() => [...globalThis.progressShown]);
    assert.ok(shown.filter((text) => /^Downloading: \d+ of \d\d MB$/.test(text)).length > 3, shown.join());
    assert.equal(requests.filter((request) => request.includes(".wasm")).length, 1);
  });

  test("it runs in one worker, and can be installed", async () => {
    assert.ok(await page.getByText("Works offline").isVisible());
    assert.equal(page.workers().length, 1);
    const session = await context.newCDPSession(page);
    assert.deepEqual((await session.send("Page.getInstallabilityErrors")).installabilityErrors, []);
    await look("start");
  });

  test("one eye does not clear a patient, its outputs are drawn, and screening sends nothing", async () => {
    const before = requests.length;
    await screened(page, () => press("Try the sample photo"));
    assert.equal(await textOf("#verdict h2"), "Right eye still needed");
    assert.equal(await page.locator("#left .diseases dd").count(), manifest.labels.diseases.length - 1);
    const drawn = manifest.outputs.filter(({ name }) => ["vessels", "disc", "fovea"].includes(name));
    const counts = await countInOverlay(
      "left",
      drawn.flatMap(({ colours }) => colours),
    );
    assert.ok(counts.length === 5 && counts.every((count) => count > 100), counts.join());
    // Chromium checks for a new service worker at a time of its own choosing, which may be during the screening.
    // Asking for that check puts it among these requests on every run, so the result does not depend on timing.
    await page.evaluate(async () => void (await (await navigator.serviceWorker.ready).update()));
    assert.deepEqual(new Set(requests.slice(before)), new Set(["GET /sw.js as serviceworker"]));
    await look("one-eye");
  });

  test("the same eye given as the other is questioned, and the true other eye clears the patient", async () => {
    await choose(page, asFile("same.bmp", healthy), "right");
    assert.equal(await textOf("#verdict h2"), "Retake");
    assert.match(await textOf("#right .advice"), /This looks like a left eye/);
    await page.locator("#right").getByText("Remove this photo").click();
    await page.getByText("Right eye still needed").first().waitFor();
    const setting = page.getByLabel("My lens turns the picture upside down");
    await setting.check();
    await choose(page, asFile("same.bmp", healthy), "right");
    assert.equal(await textOf("#right h3"), "No finding");
    assert.equal(await textOf("#verdict h2"), "Retake", "turned round, it passes for the other eye");
    assert.match(await textOf("#left .advice"), /no longer clears the eye/);
    await setting.uncheck();
    await page.locator("#right").getByText("Remove this photo").click();
    await page.getByText("Right eye still needed").first().waitFor();
    const mirrored = redrawn(healthy, (at, x, y, channel) => at(healthy.width - 1 - x, y, channel));
    await choose(page, asFile("other.bmp", mirrored), "right");
    assert.equal(await textOf("#verdict h2"), "No finding");
    await look("cleared");
  });

  test("a referral names its disease, and goes to the patient for whom the photo was chosen", async () => {
    await newPatient(page, NAME);
    await screened(page, async () => {
      await page.locator("#left .choose").setInputFiles(asFile("<b>spots.bmp", diseased));
      await open("Sample patient");
    });
    assert.equal(await textOf("#verdict h2"), "No finding");
    await open(NAME);
    assert.match(await textOf("#verdict h2"), /^Refer( urgently)?: suspected .*retinopathy/);
    const counted = manifest.outputs.filter(({ counts }) => counts).flatMap(({ names }) => names);
    assert.equal(await page.locator("#left .signs dd").filter({ hasText: /^\d+$/ }).count(), counted.length);
    await look("referral");
  });

  test("a photo that cannot be judged gives advice, and no findings", async () => {
    await choose(page, await drawPhoto(page, { width: 200, height: 200 }));
    assert.equal(await textOf("#right h3"), "Retake");
    assert.ok((await textOf("#right .advice")).includes(manifest.labels.advice.too_small));
    assert.equal(await page.locator("#right .diseases, #right canvas + canvas").count(), 0);
    await look("retake");
  });

  test("a file that cannot be screened gives a nurse's advice, and changes no record", async () => {
    for (const [file, advice] of [
      [
        asFile(
          "grey.bmp",
          redrawn(healthy, (at, x, y) => at(x, y, 1)),
        ),
        /^This is not a natural-colour photo/,
      ],
      [
        { name: "<b>notes.jpg", mimeType: "image/jpeg", buffer: Buffer.from("no photo") },
        /^This file is damaged/,
      ],
    ]) {
      await choose(page, file);
      assert.match(await textOf("#advice"), advice);
      assert.ok((await page.locator("#cause").textContent()).includes(file.name));
    }
    assert.equal(await page.locator("#right .photo").count(), 1);
    await look("error");
  });

  test("the printed and the shared sheet hold both eyes, with names as text and no buttons", async () => {
    const [download] = await Promise.all([page.waitForEvent("download"), press("Share")]);
    const shared = await context.newPage();
    await shared.setContent(readFileSync(await download.path(), "utf8"));
    await page.emulateMedia({ media: "print" });
    for (const sheet of [page, shared]) {
      const text = await sheet.locator("body").innerText();
      for (const part of [NAME, "<b>spots.bmp", "suspected", "Right eye", "Retake", "Not a medical device"])
        assert.ok(text.includes(part), part);
      const widths = await sheet
        .locator("img:visible")
        .evaluateAll((all) => all.map((each) => each.naturalWidth));
      assert.deepEqual(widths, [768, 768, 768]);
      assert.equal(await sheet.locator("button:visible, input:visible").count(), 0);
    }
    await page.emulateMedia({ media: null });
    await shared.close();
  });

  test("the live camera says where to aim, screens the best frame, and is turned off", async () => {
    await newPatient(page, "Live");
    await page.locator("#left .live").click();
    const waitForAdvice = (advice) =>
      page.waitForFunction((advice) => document.querySelector("#guidance").textContent === advice, advice);
    await waitForAdvice("Hold still, and take the photo.");
    await waitForAdvice("Aim further down.");
    const [arrow] = (await page.locator("#aim").getAttribute("style")).match(/[-\d.]+(?=rad)/);
    assert.ok(Math.abs(arrow - Math.PI / 2) < 0.4, arrow);
    assert.ok(await page.locator("#right .live").isDisabled());
    await look("camera");
    const track = await page.evaluateHandle(() => document.querySelector("video").srcObject.getTracks()[0]);
    await screened(page, () => press("Use best frame"));
    assert.equal(await page.locator("#left .diseases").count(), 1, "the whole view was kept, and is judged");
    assert.equal(await track.evaluate(({ readyState }) => readyState), "ended");
  });

  test("a camera that is not allowed gives advice, and the last eye's frame is not offered", async () => {
    await page.evaluate(() => {
      navigator.mediaDevices.getUserMedia = () => new Promise((_, reject) => (globalThis.refuse = reject));
    });
    await page.locator("#right .live").click();
    await page.getByText("Starting the camera…").waitFor();
    assert.ok(await page.locator("#shutter").isDisabled());
    await page.evaluate(() => globalThis.refuse(new DOMException("Permission denied", "NotAllowedError")));
    await page.getByText("The camera is not allowed").waitFor();
    assert.ok(await page.locator("#camera").isHidden());
  });

  test("a stored file that goes bad is downloaded again", async () => {
    await page.getByLabel("My lens turns the picture upside down").check();
    await page.evaluate(async () => {
      const store = await caches.open((await caches.keys())[0]);
      await store.put(
        (await store.keys()).find(({ url }) => url.includes("/disc.onnx")),
        new Response("bad"),
      );
    });
    await page.reload();
    assert.equal(await settled(page), "failed");
    assert.match(await textOf("#advice"), /^The app's files are damaged/);
    await reloadBy(() => press("Try again"));
    await page.getByText("Works offline").waitFor();
  });

  test("with the server gone, it keeps its patients and its setting, and screens 12 megapixels", async () => {
    const photo = await drawPhoto(page, { width: 4032, height: 3024 });
    await server.close();
    await context.setOffline(true);
    await page.reload();
    assert.equal(await settled(page), "ready");
    assert.ok(await page.getByLabel("My lens turns the picture upside down").isChecked());
    await choose(page, photo, "right");
    assert.match(await page.locator("#right .file").textContent(), /4032 × 3024, turned upright/);
    assert.equal(await page.locator("#right .diseases").count(), 1);
    assert.equal(await textOf("#right .advice"), "", "a left eye that is turned round shows as a right eye");
    await page.getByRole("link", { name: "‹ Patients" }).click();
    await page.locator("#patients").waitFor();
    assert.deepEqual(await page.locator("#patients b").allTextContents(), ["Live", NAME, "Sample patient"]);
    await look("patients");
  });

  test("deleting a patient, or all of them, leaves nothing in the database or in another tab", async () => {
    const storedNames = () =>
      page.evaluate(async () => {
        const resultOf = (request) =>
          new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
        const database = await resultOf(indexedDB.open("edgeretina"));
        return (await resultOf(database.transaction("patients").objectStore("patients").getAll())).map(
          ({ name }) => name,
        );
      });
    await page.getByRole("link", { name: NAME }).click();
    await page.locator("#name").waitFor();
    const otherTab = await context.newPage();
    await otherTab.addInitScript(
      () =>
        (globalThis.Worker = class extends EventTarget {
          postMessage() {}
        }),
    ); // it need not screen
    await otherTab.goto(page.url());
    await otherTab.locator("#name").waitFor();
    await press("Delete");
    await otherTab.locator("#patients").waitFor();
    await otherTab.close();
    await page.locator("#patients").waitFor();
    assert.deepEqual(await storedNames(), ["Sample patient", "Live"]);
    await press("Delete all patients");
    await page.locator("#welcome").waitFor();
    assert.deepEqual(await storedNames(), []);
  });

  test("it asked only its own server, only for files, and logged no error", () => {
    assert.deepEqual([...hosts], [new URL(server.url).origin]);
    assert.ok(requests.every((request) => request.startsWith("GET ") && !request.includes("?")));
    assert.deepEqual(faults, []);
  });
});
