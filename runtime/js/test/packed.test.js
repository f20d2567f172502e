import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { PACKAGE } from "../scripts/chromium.js";
import { scratch } from "./fixtures.js";

const PROGRAM = `
import { readFile } from "node:fs/promises";
import { goldenPhoto, type Result, Screener, toDict } from "edgeretina";
import { fromFile, fromUrl } from "edgeretina/web";
import * as ort from "onnxruntime-web";

ort.env.wasm.numThreads = 1;
const screener = await Screener.open(ort, (name) => readFile(\`public/bundle/\${name}\`));
const result: Result = await screener.screen(goldenPhoto(screener.bundle), { tasks: ["quality"] });
console.log(JSON.stringify([toDict(result).source, typeof fromFile, typeof fromUrl]));
// @ts-expect-error: the types are real, and not \`any\`
void result.outcom;
`;

test("the packed file installs, type-checks and screens in a new project", (t) => {
  const project = scratch(t);
  const run = (command, ...options) =>
    execFileSync(command, options, { cwd: project, encoding: "utf8", stdio: "pipe" });
  // `npm test` has built it, and building again would pull files from under the other tests.
  run("npm", "pack", PACKAGE, "--ignore-scripts");
  const [packed] = readdirSync(project);
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  run("npm", "install", "--prefer-offline", "--no-audit", `./${packed}`);
  run("npx", "--no", "edgeretina-copy-bundle", "public/bundle");

  for (const name of ["onnxruntime-web", "@types"]) {
    symlinkSync(join(PACKAGE, "node_modules", name), join(project, "node_modules", name));
  }
  writeFileSync(join(project, "main.ts"), PROGRAM);
  const tsc = join(PACKAGE, "node_modules/.bin/tsc");
  run(tsc, "main.ts", "--module", "nodenext", "--types", "node", "--strict", "--skipLibCheck");
  assert.deepEqual(JSON.parse(run(process.execPath, "main.js")), [
    "the golden photo",
    "function",
    "function",
  ]);
});
