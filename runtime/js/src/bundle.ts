/** Bundles: a folder of graphs, and the manifest that says how to run them. docs/bundle.md has the format. */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";

import { toAscii } from "./bytes.js";
import { BundleError } from "./errors.js";
import type { Eye, Outcome } from "./result.js";

export const FORMAT_VERSION = 2;
export const MANIFEST = "manifest.json";
export const SEAL = "manifest.sha256";
const RESTORE = "Copy the bundle into the app again.";
const PLAIN_PATH = /^\w[\w.-]*(\/\w[\w.-]*)*$/;

export interface Graph {
  name: string;
  file: string;
  stage: "prepare" | "network" | "interpret";
  inputs: string[];
  outputs: string[];
  /** A tensor; the graph is skipped when it is 0. */
  only_if: string | null;
}

/** One thing that a bundle tells of a photo. docs/bundle.md has each type's tensors. */
export interface Output {
  name: string;
  type: "scores" | "mask" | "point" | "value";
  tensor: string;
  /** A result has it when one of these was asked for. */
  tasks: string[];
  /** Of the classes, for scores and masks. */
  names: string[];
  unit: string;
  index: number | null;
  only_if: string | null;
  unless: string | null;
  summary: string | null;
  counts?: string | null;
  /** Empty unless it has a place of its own in a result. */
  keys: string[];
  box: string | null;
  planes: string | null;
  style: "fill" | "tint" | "outline";
  /** RGB for each class; with none, it is not drawn. */
  colours: number[][];
}

/** The names of what the graphs number. */
export interface Labels {
  outcomes: (Outcome | null)[];
  eyes: (Eye | null)[];
  diseases: string[];
  reasons: string[];
  advice: Record<string, string>;
  refusals: (string | null)[];
  /** With `{figure}` and `{threshold}` to fill in. A bundle of format 1 has none. */
  explanations?: (string | null)[];
  patient_explanations?: string[];
  /** Only in a bundle that has a viewfinder. */
  frame_advice?: string[];
  measurements: { name: string; unit: string }[];
  measurement_reasons: (string | null)[];
}

export interface Manifest {
  format_version: number;
  kind: string;
  precision: string;
  working_size_px: number;
  /** In running order. */
  graphs: Graph[];
  /** The graphs that each task needs. */
  tasks: Record<string, string[]>;
  /** float32 graph inputs: thresholds and calibration. */
  settings: Record<string, number | number[]>;
  labels: Labels;
  outputs: Output[];
  /** Each file's SHA-256. */
  files: Record<string, string>;
}

/** A manifest and its files' contents, held in memory so that what was checked is what runs. */
export interface Bundle {
  manifest: Manifest;
  /** By name, with the manifest and its seal. */
  files: ReadonlyMap<string, Uint8Array>;
  /** Of the manifest, which holds every other file's. */
  sha256: string;
}

/** The bytes of a bundle's file, by its name in the bundle, such as `golden/photo.rgb`. */
export type ReadFile = (name: string) => Promise<Uint8Array>;
export type Digest = (content: Uint8Array) => Uint8Array | Promise<Uint8Array>;

/** Read and check a bundle. */
export async function openBundle(read: ReadFile, digest: Digest = sha256): Promise<Bundle> {
  const files = new Map<string, Uint8Array>();

  async function load(name: string): Promise<Uint8Array> {
    if (!PLAIN_PATH.test(name)) {
      throw new BundleError(`${MANIFEST} names ${name}, which is no path inside the bundle. ${RESTORE}`);
    }
    try {
      const content = await read(name);
      files.set(name, content);
      return content;
    } catch (cause) {
      throw new BundleError(`The bundle's ${name} cannot be read: ${String(cause)}. ${RESTORE}`, { cause });
    }
  }

  async function check(name: string, content: Uint8Array, expected: string | undefined): Promise<string> {
    const actual = bytesToHex(await digest(content));
    if (actual !== expected) {
      throw new BundleError(
        `${name} has changed since the bundle was written: its SHA-256 does not match. ${RESTORE}`,
      );
    }
    return actual;
  }

  const text = await load(MANIFEST);
  const manifest = parseManifest(text);
  const seal = await check(MANIFEST, text, toAscii(await load(SEAL)).split(/\s/)[0]);
  const unlisted = manifest.graphs.find((graph) => !(graph.file in manifest.files));
  if (unlisted) throw new BundleError(`${MANIFEST} has no SHA-256 for ${unlisted.file}. ${RESTORE}`);
  await Promise.all(
    Object.entries(manifest.files).map(async ([name, expected]) => check(name, await load(name), expected)),
  );
  return { manifest, files, sha256: seal };
}

export function fileOf(bundle: Bundle, name: string): Uint8Array {
  const content = bundle.files.get(name);
  if (!content)
    throw new BundleError(`The bundle has no ${name}. Give one that \`edgeretina export\` wrote.`);
  return content;
}

function parseManifest(text: Uint8Array): Manifest {
  let manifest: Partial<Manifest> | null;
  try {
    manifest = JSON.parse(toAscii(text)) as Partial<Manifest> | null;
  } catch (cause) {
    throw new BundleError(`The bundle's ${MANIFEST} is not JSON. Check the bundle's place. ${RESTORE}`, {
      cause,
    });
  }
  const version = manifest?.format_version;
  if (version !== undefined && version > FORMAT_VERSION) {
    throw new BundleError(
      `The bundle has format version ${version}, newer than the ${FORMAT_VERSION} that this EdgeRetina reads. ` +
        "Upgrade the edgeretina package.",
    );
  }
  if (version === undefined || !Array.isArray(manifest?.graphs) || !manifest.files) {
    throw new BundleError(`This ${MANIFEST} is not a bundle's. Check the bundle's place. ${RESTORE}`);
  }
  return manifest as Manifest;
}
