import assert from "node:assert/strict";
import { test } from "node:test";

import { decodePng } from "../dist/src/png.js";
import { chunk, DISPLAY_P3, LINEAR_TABLE, png, profile, SRGB } from "./png-files.js";

const decode = async (file) => [...(await decodePng(file, () => undefined)).data];
const row = (samples, extra) => png({ samples, width: samples.length / 3, height: 1, extra });
const RGB = Array.from({ length: 3 * 7 * 10 }, (_, at) => (at * at * 37 + 11) % 251);
const pixels = (each) => Array.from({ length: 70 }, (_, at) => each(RGB.slice(3 * at, 3 * at + 3))).flat();

test("every filter, depth and layout gives the pixels, on black", async () => {
  for (const [colourType, bits, samples, expected] of [
    [2, 8, RGB, RGB],
    [6, 8, pixels((rgb) => [...rgb, 255]), RGB],
    [6, 16, pixels((rgb) => [...rgb, 255].flatMap((level) => [level, 128])), RGB],
    [0, 8, pixels(([red]) => [red]), pixels(([red]) => [red, red, red])],
    [4, 8, pixels(([red]) => [red, 0]), pixels(() => [0, 0, 0])],
  ]) {
    assert.deepEqual(await decode(png({ samples, width: 7, height: 10, colourType, bits })), expected);
  }
});

test("a colour profile is converted to sRGB", async () => {
  // sRGB's red is (0.9175, 0.2003, 0.1386) in Display P3, whose own red lies outside sRGB.
  const p3 = [234, 51, 35, 255, 0, 0, 128, 128, 128];
  assert.deepEqual(await decode(row(p3, profile(DISPLAY_P3))), [255, 0, 0, 255, 0, 0, 128, 128, 128]);
  assert.deepEqual(await decode(row(RGB, profile(SRGB))), RGB);
  // A fifth of the light is 1.055 * 0.2 ** (1 / 2.4) - 0.055 of 255.
  assert.deepEqual(await decode(row([51, 51, 51], profile(SRGB, LINEAR_TABLE))), [124, 124, 124]);
});

test("a damaged file, and colours that cannot be converted, are refused", async () => {
  const short = row(RGB);
  short[23] = 2; // the height
  for (const [file, words] of [
    [Buffer.from("a JPEG file"), /not a PNG/],
    [row(RGB).subarray(0, -30), /cut off/],
    [short, /rows are missing/],
    [png({ samples: [0], width: 1, height: 1, colourType: 3 }), /palette/],
    [row(RGB, profile({})), /cannot be converted/],
    [row(RGB, chunk("cICP", [9, 16, 0, 1])), /not sRGB/],
  ]) {
    await assert.rejects(decode(file), words);
  }
});
