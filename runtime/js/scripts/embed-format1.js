/** Writes what the Python package adds to a bundle of format 1 as a module, since React Native reads no files. */

import { readFileSync, writeFileSync } from "node:fs";

const read = (name) =>
  readFileSync(new URL(`../../edgeretina_runtime/bundle/format1/${name}`, import.meta.url));
const additions = JSON.parse(read("additions.json"));
writeFileSync(
  new URL("../src/format1.generated.ts", import.meta.url),
  `export const ADDITIONS: unknown = ${JSON.stringify(additions)};\n` +
    `export const CHECK_PIXELS: number[] = [${read(additions.graph.file).join()}];\n`,
);
