/** The golden case: one photo in each bundle, with the reference's answers, as a self-test for a device. */

import { type Bundle, fileOf } from "./bundle.js";
import { toAscii } from "./bytes.js";
import { BackendError } from "./errors.js";
import type { Photo } from "./photo.js";
import { at, numbersOf, type Tensors } from "./tensors.js";

interface Picture {
  file: string;
  width: number;
  height: number;
}

interface Expectation {
  tensor: string;
  expected: number[];
  /** One for each element, or one for all. */
  tolerance: number | number[];
}

/** A bundle of format 1 has only `photo` and `checks`. */
interface GoldenCase {
  photo: Picture;
  checks: Expectation[];
  decisions?: Expectation[];
  settings?: Expectation[];
  diseased?: {
    patch: Picture & { left: number; top: number };
    tasks: string[];
    checks: Expectation[];
    decisions: Expectation[];
  };
}

/** A photo to screen, the tasks to run, and what their tensors must hold. */
export interface GoldenPhoto {
  photo: Photo;
  tasks: string[];
  expectations: Expectation[];
}

export interface Check {
  tensor: string;
  /** The difference from the reference, in the element that is furthest over or nearest its tolerance. */
  gap: number;
  tolerance: number;
}

export function goldenPhoto(bundle: Bundle): Photo {
  const { file, width, height } = goldenCase(bundle).photo;
  return { data: fileOf(bundle, file), width, height, source: "the golden photo" };
}

/** The golden photo, and then the same photo with a disease drawn on it. */
export function goldenPhotos(bundle: Bundle): GoldenPhoto[] {
  const { checks, decisions = [], settings = [], diseased } = goldenCase(bundle);
  const photo = goldenPhoto(bundle);
  const tasks = Object.keys(bundle.manifest.tasks);
  const healthy = { photo, tasks, expectations: [...settings, ...checks, ...decisions] };
  if (!diseased) return [healthy];
  const { file, left, top, width, height } = diseased.patch;
  const [data, patch] = [Uint8Array.from(photo.data), fileOf(bundle, file)];
  for (let row = 0; row < height; row++) {
    data.set(patch.subarray(3 * row * width, 3 * (row + 1) * width), 3 * ((top + row) * photo.width + left));
  }
  const expectations = [...diseased.checks, ...diseased.decisions];
  const source = "the diseased golden photo";
  return [healthy, { photo: { ...photo, data, source }, tasks: diseased.tasks, expectations }];
}

export function requireGolden({ expectations }: GoldenPhoto, tensors: Tensors): Check[] {
  const checks = expectations.map(({ tensor, expected, tolerance }) => {
    // A graph that was skipped here, but not by the reference, leaves its tensors out.
    const actual = tensors.has(tensor) ? numbersOf(tensors, tensor) : [];
    const elements = expected.map((value, index) => ({
      tensor,
      gap: Math.abs((actual[index] ?? NaN) - value),
      tolerance: typeof tolerance === "number" ? tolerance : at(tolerance, index),
    }));
    const excess = ({ gap, tolerance }: Check) => (Number.isNaN(gap) ? Infinity : gap - tolerance);
    return elements.reduce((worst, each) => (excess(each) > excess(worst) ? each : worst));
  });
  const problems = checks
    .filter(({ gap, tolerance }) => !(gap <= tolerance))
    .map(({ tensor, gap, tolerance }) => `${tensor} is off by ${round(gap)}, against ${round(tolerance)}`);
  if (problems.length > 0) {
    throw new BackendError(
      `This device does not give the reference's answers, so it must not screen: ${problems.join("; ")}. ` +
        "Try another version of ONNX Runtime, or a float32 bundle.",
    );
  }
  return checks;
}

function goldenCase(bundle: Bundle): GoldenCase {
  return JSON.parse(toAscii(fileOf(bundle, "golden/golden.json"))) as GoldenCase;
}

function round(value: number): string {
  return value.toPrecision(3);
}
