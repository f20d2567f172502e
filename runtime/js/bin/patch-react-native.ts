#!/usr/bin/env node
/** Mends the installed onnxruntime-react-native. Exit status: 0 done; 1 failed; 2 wrong usage. */

import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { dirname, join, resolve } from "node:path";

const NAME = "onnxruntime-react-native";
const VERSION = "1.24.3";
const USAGE = `Usage: edgeretina-patch-react-native

Run it in the app's folder after each install, as the "postinstall" script. It makes ${NAME}
${VERSION} build with Gradle 9 and link in Expo, and pins its native library to one with no telemetry.`;
const INSTALL = `Run: npm install --save-exact ${NAME}@${VERSION}`;

// The binding takes the newest native library, and those after it send telemetry by default.
const EDITS: Record<string, [RegExp, string][]> = {
  "android/build.gradle": [
    [/:onnxruntime-android:[^"@]+@aar/, `:onnxruntime-android:${VERSION}@aar`],
    [/:onnxruntime-android-qnn:[^"@]+@aar/, `:onnxruntime-android-qnn:${VERSION}@aar`],
    // Gradle 9 has no VersionNumber.
    [/if \((VersionNumber.*|REACT_NATIVE_MINOR_VERSION < 71)\) \{/, "if (REACT_NATIVE_MINOR_VERSION < 71) {"],
  ],
  [`${NAME}.podspec`]: [[/"onnxruntime-c".*/, '"onnxruntime-c", "~> 1.24.0"']],
};

function installedFolder(): string {
  let file: string | undefined;
  try {
    file = findPackageJSON(NAME, resolve("package.json"));
  } catch {
    // It is not there.
  }
  if (!file) throw new Error(`${NAME} is not installed here. ${INSTALL}`);
  const { version } = JSON.parse(readFileSync(file, "utf8")) as { version: string };
  if (version !== VERSION) throw new Error(`${NAME} is at ${version}, and not ${VERSION}. ${INSTALL}`);
  return dirname(file);
}

function patch(folder: string): void {
  const edited = Object.entries(EDITS).map(([name, edits]) => {
    let text = readFileSync(join(folder, name), "utf8");
    for (const [from, to] of edits) {
      if (!from.test(text)) throw new Error(`${name} has been changed. Delete ${folder}, and install again.`);
      text = text.replace(from, to);
    }
    return [join(folder, name), text] as const;
  });
  for (const [file, text] of edited) {
    rmSync(file); // it may be a hard link into a store that other projects share
    writeFileSync(file, text);
  }
  // With this file, Expo takes the package for one of its own modules, and links nothing on Android.
  rmSync(join(folder, "unimodule.json"), { force: true });
}

const [option] = process.argv.slice(2);
try {
  if (option === "--help" || option === "-h") console.log(USAGE);
  else if (option) throw new Error(`It takes no arguments.\n${USAGE}`);
  else patch(installedFolder());
} catch (error) {
  console.error(`edgeretina-patch-react-native: ${(error as Error).message}`);
  process.exitCode = option ? 2 : 1;
}
