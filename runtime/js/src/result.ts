/** What a screening gives: plain data, named as in Python. Coordinates are in the displayed photo's pixels. */

import type { Output } from "./bundle.js";

export type Outcome = "refer" | "no_finding" | "retake" | "not_fundus";
export type Eye = "left" | "right";
/** A network of your own is a task too, by its name. */
export type Task =
  "quality" | "diseases" | "vessels" | "lesions" | "landmarks" | "measurements" | (string & {});
/** (0, 0) is the middle of the first pixel. */
export type Point = [x: number, y: number];
/** (0, 0) is the photo's top left corner. A box may reach past the photo. */
export type Box = [left: number, top: number, side: number];

export interface Quality {
  /** 0 to 1, higher is better. */
  score: number;
  /** Why the photo cannot be judged; empty when it can. */
  reasons: string[];
  /** For the operator, one sentence for each reason. */
  advice: string[];
}

export interface Disease {
  probability: number;
  /** At or above the bundle's screening threshold; never true for `normal`. */
  flagged: boolean;
}

export interface Disc {
  center: Point;
  /** Of the circle with the disc's area. */
  diameter_px: number;
  /** Vertical. */
  cup_to_disc_ratio: number;
}

export interface Measurement {
  value: number | null;
  unit: string;
  /** Why `value` is null. */
  reason: string | null;
  /** A length again, when the photo's scale is known. */
  microns: number | null;
}

/** Python's `Result.to_dict()`. What was not asked for, or is not in the photo, is null or empty. */
export interface ResultDict {
  source: string;
  width: number;
  height: number;
  outcome: Outcome | null;
  /** One sentence: the rule that decided, with its figure and threshold. */
  explanation: string | null;
  /** The diseases that `no_finding` speaks of, where it is not all. */
  limited_to: string[] | null;
  /** The referral should not wait: an occlusion, a detachment or new vessels. */
  urgent: boolean;
  /** 0 to 4, on the international scale. */
  dr_grade: number | null;
  quality: Quality;
  diseases: Record<string, Disease>;
  /** `fraction` is the share of the field's square that is vessel. */
  vessels: { fraction: number } | null;
  /** `counts` is by kind. */
  lesions: { counts: Record<string, number> } | null;
  disc: Disc | null;
  fovea: Point | null;
  /** As stated by the caller, else as seen. */
  eye: Eye | null;
  /** By which side of the fovea the disc lies. */
  eye_seen: Eye | null;
  measurements: Record<string, Measurement>;
  /** The outputs that have no field of their own. A mask gives the share of its box that each class covers. */
  outputs: Record<string, OutputValue>;
  /** The field of view. */
  field_box: Box;
  backend: string;
  bundle_sha256: string;
}

/** A square picture of one byte a pixel, row after row. Stretch it over `box` to lay it on the photo. */
export interface PlacedMap {
  data: Uint8Array;
  side: number;
  box: Box;
}

export interface Mask extends PlacedMap {
  /** The planes, 0 to 255, that the labels come from. They keep edges smooth when enlarged. */
  soft: [Uint8Array, Uint8Array, ...Uint8Array[]];
  /** Of its box that the classes cover, where the bundle gives them. */
  shares: number[];
  /** Of each class's patches, where the bundle counts them. */
  counts: Record<string, number>;
}

/** Scores by class, a mask, a point or a value. */
export type OutputValue = Record<string, number> | Mask | Point | number;

export interface Masks {
  /** 0 background, 1 artery, 2 vein. Soft: how much of a pixel is vessel; its vote, over 127 for a vein. */
  vessels: Mask | null;
  /** 0 none, 1 microaneurysm, 2 haemorrhage, 3 hard exudate, 4 soft exudate. */
  lesions: Mask | null;
  /** 0 background, 1 rim, 2 cup. Soft: the disc's and the cup's probability. */
  disc: Mask | null;
  /** By disease: 255 where the network saw most of it. */
  evidence: Record<string, PlacedMap>;
}

export interface Result extends ResultDict {
  /** Every output that the bundle declares, that was asked for, and that the photo has. */
  outputs: Record<string, OutputValue>;
  masks: Masks;
  /** The declarations of `outputs`, with their types, classes and colours. */
  declared: Output[];
}

/** Python's `PatientResult.to_dict()`. */
export interface PatientDict<OfPhoto extends ResultDict = ResultDict> {
  outcome: Outcome;
  /** One sentence: the rule that decided. */
  explanation: string | null;
  /** The only diseases that `no_finding` speaks of, or null where it speaks of all. */
  limited_to: string[] | null;
  /** Whether any photo is. */
  urgent: boolean;
  /** Each disease's highest probability in any photo; the lowest for `normal`. */
  diseases: Record<string, Disease>;
  /** The photo that decided this eye. */
  left: OfPhoto | null;
  right: OfPhoto | null;
}

export interface PatientResult<OfPhoto extends ResultDict = Result> extends PatientDict<OfPhoto> {
  /** All of them, in the order given. */
  photos: OfPhoto[];
}

/** Every field but the masks, ready for JSON. */
export function toDict(result: ResultDict): ResultDict;
export function toDict(result: PatientDict): PatientDict;
export function toDict(result: ResultDict | PatientDict): ResultDict | PatientDict {
  if ("left" in result) {
    const { outcome, explanation, limited_to, urgent, diseases, left, right } = result;
    return {
      outcome,
      explanation,
      limited_to,
      urgent,
      diseases,
      left: left && toDict(left),
      right: right && toDict(right),
    };
  }
  const dict: ResultDict & Partial<Result> = { ...result };
  const own = dict.declared?.filter(({ keys }) => keys.length === 0);
  if (own)
    dict.outputs = Object.fromEntries(
      own.map((each) => [each.name, asJson(each, result.outputs[each.name]!)]),
    );
  delete dict.masks;
  delete dict.declared;
  return dict;
}

function asJson({ type, names }: Output, value: OutputValue): OutputValue {
  if (type !== "mask") return value;
  return Object.fromEntries((value as Mask).shares.map((share, index) => [names[index]!, share]));
}
