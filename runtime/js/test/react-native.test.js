/** The React Native recipe on scripted native modules, and the patch on the real package's files. */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { join } from "node:path";
import { test } from "node:test";

import * as web from "onnxruntime-web-1.24";

import { PACKAGE } from "../scripts/chromium.js";
import { manifest, read, scratch } from "./fixtures.js";
import { DISPLAY_P3, png, profile } from "./png-files.js";

const NAME = "onnxruntime-react-native";
const phone = { files: new Map(), sessions: [], saved: null };

class File {
  constructor(...parts) {
    this.uri = parts.join("/");
  }
  get exists() {
    return phone.files.has(this.uri);
  }
  bytes = async () => phone.files.get(this.uri) ?? read(this.uri);
  write = async (content) => void phone.files.set(this.uri, content.slice());
  delete = () => assert.ok(phone.files.delete(this.uri));
}

/** As the binding's C++: it drops the options for bytes, and does not decode a URI. */
async function create(model, options) {
  const isPath = typeof model === "string";
  phone.sessions.push(isPath ? options : {});
  const content = isPath ? phone.files.get(encodeURI(model)) : model;
  return web.InferenceSession.create(content, phone.sessions.at(-1));
}

const image = {
  width: 4,
  height: 200,
  release() {},
  saveAsync: async () => (phone.files.set("copy", phone.saved), { uri: "copy" }),
};
const natives = {
  "expo-asset": { Asset: { fromModule: (uri) => ({ downloadAsync: async () => ({ uri }) }) } },
  "expo-crypto": {
    CryptoDigestAlgorithm: { SHA256: "sha256" },
    digest: async (kind, content) => createHash(kind).update(content).digest(),
    randomUUID,
  },
  "expo-file-system": { File, Paths: { cache: "file:///my%20cache" } },
  "expo-image-manipulator": {
    ImageManipulator: { manipulate: () => ({ renderAsync: async () => image, release() {} }) },
    SaveFormat: { PNG: "png" },
  },
  [NAME]: { Tensor: web.Tensor, InferenceSession: { create } },
};
globalThis.natives = natives;
registerHooks({
  resolve(name, context, next) {
    if (!natives[name]) return next(name, context);
    const source = `export const { ${Object.keys(natives[name])} } = natives["${name}"];`;
    return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
  },
});
const { fromUri, openScreener } = await import("../react-native/screen.ts");
const names = [...Object.keys(manifest.files), "manifest.json", "manifest.sha256"];
const assets = Object.fromEntries(names.map((name) => [name, name]));

test("the recipe passes the golden case, with its options in every session and no file left", async () => {
  globalThis.OrtApi = { version: "1.24.2" };
  web.env.wasm.numThreads = 1;
  await (await openScreener(assets)).close();
  assert.ok(phone.sessions.length > 0);
  assert.ok(phone.sessions.every((options) => options.enableCpuMemArena === false));
  assert.equal(phone.files.size, 0);
});

test("a native library that is not pinned is never started", async () => {
  globalThis.OrtApi = { version: "1.30.0" };
  phone.sessions = [];
  await assert.rejects(openScreener(assets), { name: "BackendError", message: /patch-react-native/ });
  assert.deepEqual(phone.sessions, []);
});

test("a Display P3 photo comes as sRGB, the app's timers run meanwhile, and no copy is left", async (t) => {
  const everyPixel = (colour) => Array(800).fill(colour).flat();
  phone.saved = png({ ...image, samples: everyPixel([234, 51, 35]), extra: profile(DISPLAY_P3) });
  let [now, isTimerRun] = [0, false];
  t.mock.method(Date, "now", () => now++); // a slow engine
  setTimeout(() => (isTimerRun = true));
  const photo = await fromUri("eye.heic")(() => []);
  assert.deepEqual([...photo.data], everyPixel([255, 0, 0]));
  assert.ok(isTimerRun);

  phone.saved = phone.saved.subarray(0, 60);
  await assert.rejects(
    fromUri("eye.heic")(() => []),
    { name: "PhotoError" },
  );
  assert.equal(phone.files.size, 0);
});

test("the patch mends the published package, may be repeated, and refuses another version", (t) => {
  const app = scratch(t);
  const folder = join(app, "node_modules", NAME);
  const patch = () =>
    spawnSync(process.execPath, [join(PACKAGE, "dist/bin/patch-react-native.js")], {
      cwd: app,
      encoding: "utf8",
    });
  const texts = () =>
    ["android/build.gradle", `${NAME}.podspec`].map((name) => readFileSync(join(folder, name), "utf8"));
  assert.match(patch().stderr, /not installed/);

  cpSync(join(PACKAGE, "node_modules", NAME), folder, { recursive: true });
  assert.equal(patch().status, 0);
  const [gradle, pod] = texts();
  assert.doesNotMatch(gradle, /VersionNumber|:onnxruntime-android(-qnn)?:latest/);
  assert.match(gradle, /:onnxruntime-android:1\.24\.3@aar/);
  assert.match(pod, /"onnxruntime-c", "~> 1\.24\.0"$/m);
  assert.ok(!existsSync(join(folder, "unimodule.json")));
  assert.deepEqual([patch().status, ...texts()], [0, gradle, pod]);

  writeFileSync(join(folder, "package.json"), '{"version": "1.25.0"}');
  assert.match(patch().stderr, /is at 1\.25\.0/);
});
