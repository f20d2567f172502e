import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const BUNDLE = join(import.meta.dirname, "../bundle");
export const read = (name) => readFile(join(BUNDLE, name));
export const manifest = JSON.parse(await read("manifest.json"));

/** Reads the bundle with some files replaced. */
export const readWith = (files) => async (name) => files[name] ?? read(name);

/** A manifest with a seal that matches it. */
export function sealed(changes) {
  const text = Buffer.from(JSON.stringify({ ...manifest, ...changes }));
  const seal = `${createHash("sha256").update(text).digest("hex")}  manifest.json\n`;
  return { "manifest.json": text, "manifest.sha256": Buffer.from(seal) };
}

export function scratch(test) {
  const folder = mkdtempSync(join(tmpdir(), "edgeretina-"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

export const blank = (width, height) => ({
  data: new Uint8Array(3 * width * height).fill(200),
  width,
  height,
});
