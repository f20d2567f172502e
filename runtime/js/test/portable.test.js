import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { createContext, runInContext } from "node:vm";

import native from "onnxruntime-react-native/package.json" with { type: "json" };
import * as ort from "onnxruntime-web-1.24";
import { build } from "vite";

import { PACKAGE } from "../scripts/chromium.js";
import { read } from "./fixtures.js";

test("the golden case passes in React Native's ONNX Runtime, with only the language's own globals", async () => {
  assert.equal(ort.env.versions.web, native.version);
  const lib = { entry: join(PACKAGE, "dist/src/index.js"), formats: ["iife"], name: "edgeretina" };
  const [{ output }] = await build({ configFile: false, logLevel: "error", build: { lib, write: false } });
  // ONNX Runtime stays outside, as a native module does, and knows arrays by their class.
  const context = createContext({ Uint8Array, Int32Array, Float32Array });
  runInContext("delete globalThis.WebAssembly; delete globalThis.Float16Array;", context);
  for (const name of ["document", "crypto", "TextDecoder", "fetch", "process", "Buffer", "require"]) {
    assert.equal(runInContext(`typeof ${name}`, context), "undefined");
  }
  runInContext(output[0].code, context);

  ort.env.wasm.numThreads = 1;
  const screener = await context.edgeretina.Screener.open(ort, read);
  const checked = (await screener.selfTest()).map(({ tensor }) => tensor);
  assert.ok(checked.includes("disease_logits") && checked.includes("vessel_fraction"));
  await screener.close();
});
