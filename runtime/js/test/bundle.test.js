import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Screener } from "edgeretina";

import { BUNDLE, manifest, read, readWith, scratch, sealed } from "./fixtures.js";

const COMMAND = join(import.meta.dirname, "../dist/bin/copy-bundle.js");
const copy = (...options) => spawnSync(process.execPath, [COMMAND, ...options], { encoding: "utf8" });
const { file } = manifest.graphs.at(-1);
const changed = await read(file);
changed[100] ^= 1;
const text = (await read("manifest.json")).toString();

for (const [fault, reader, message] of [
  ["a changed byte in a graph", readWith({ [file]: changed }), new RegExp(`^${file} has changed`)],
  [
    "an edited threshold",
    readWith({ "manifest.json": Buffer.from(text.replace(/("min_quality": )[\d.]+/, "$10")) }),
    /^manifest.json has changed/,
  ],
  ["a missing file", (name) => read(name === file ? "gone" : name), new RegExp(`${file} cannot be read`)],
  ["a newer format", readWith(sealed({ format_version: 3, graphs: null })), /version 3.*Upgrade/],
  ["a graph with no hash", readWith(sealed({ files: {} })), /has no SHA-256 for/],
  ["a file outside it", readWith(sealed({ files: { ...manifest.files, "../x": "0" } })), /no path inside/],
  ["a server's HTML page for a manifest", async () => Buffer.from("<!doctype html>"), /not JSON/],
  ["a web app's manifest", async () => Buffer.from('{"name": "app"}'), /not a bundle's/],
]) {
  test(`a bundle with ${fault} is refused with the cause`, () =>
    assert.rejects(Screener.open({}, reader), { name: "BundleError", message }));
}

test("the command copies the bundle, and replaces an earlier copy", async (t) => {
  const folder = join(scratch(t), "public", "bundle");
  assert.equal(copy(folder, "--react-native").status, 0);
  assert.equal(copy(folder).status, 0);
  assert.deepEqual(
    readdirSync(folder, { recursive: true }).sort(),
    readdirSync(BUNDLE, { recursive: true }).sort(),
  );
  await Screener.open({}, async (name) => readFileSync(join(folder, name)));
});

test("the React Native index lists an asset for every file", async (t) => {
  const folder = scratch(t);
  assert.equal(copy(folder, "--react-native").status, 0);
  const listed = readFileSync(join(folder, "index.ts"), "utf8").matchAll(/"(.+)": require\("(.+\.bin)"\)/g);
  const assets = new Map([...listed].map(([, name, path]) => [name, path]));
  await Screener.open({}, async (name) => readFileSync(join(folder, assets.get(name))));
});

test("the command leaves an app's own files alone", (t) => {
  const folder = scratch(t);
  writeFileSync(join(folder, "manifest.json"), '{"name": "app"}');
  const { status, stderr } = copy(folder);
  assert.equal(status, 2);
  assert.match(stderr, /holds manifest.json, which is no part of a bundle/);
  assert.equal(readFileSync(join(folder, "manifest.json"), "utf8"), '{"name": "app"}');
});

test("the command copies no damaged bundle", (t) => {
  const [from, to] = [scratch(t), scratch(t)];
  cpSync(BUNDLE, from, { recursive: true });
  writeFileSync(join(from, file), changed);
  assert.equal(copy(to, "--from", from).status, 1);
  assert.deepEqual(readdirSync(to), []);
});
