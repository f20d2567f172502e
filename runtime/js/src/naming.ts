/** From the graphs' output tensors to a `Result`. Nothing is decided here; numbers only get their names. */

import { BACKEND } from "./backend.js";
import type { Bundle, Labels } from "./bundle.js";
import { sourceOf, type Photo } from "./photo.js";
import { Placement } from "./placement.js";
import type { Box, Disc, Disease, Mask, Measurement, PlacedMap, Point, Result } from "./result.js";
import { at, numberOf, numbersOf, tensorOf, type Tensors } from "./tensors.js";

export function nameOutputs(
  tensors: Tensors,
  photo: Photo,
  tasks: readonly string[],
  bundle: Bundle,
  isTurned: boolean,
): Result {
  const { labels } = bundle.manifest;
  const { width, height } = photo.fullSize ?? photo;
  const place = new Placement({ width, height }, isTurned);
  const faults = numbersOf(tensors, "faults");
  const reasons = labels.reasons.filter((_, index) => at(faults, index));
  const hasDiseases = tasks.includes("diseases") && tensors.has("probabilities");
  const hasVessels = tensors.has("vessel_map");
  const hasLandmarks = tensors.has("disc_found");
  const hasDisc = hasLandmarks && numberOf(tensors, "disc_found");

  return {
    source: sourceOf(photo),
    width,
    height,
    outcome: at(labels.outcomes, numberOf(tensors, "outcome")),
    explanation: explanation(tensors, labels),
    limited_to: tasks.includes("diseases") ? limitedTo(tensors, labels) : null,
    quality: {
      score: numberOf(tensors, "quality_score"),
      reasons,
      advice: reasons.map((reason) => labels.advice[reason] ?? reason),
    },
    diseases: hasDiseases ? nameDiseases(tensors, labels) : {},
    vessels: hasVessels ? { fraction: numberOf(tensors, "vessel_fraction") } : null,
    disc: hasDisc ? nameDisc(tensors, place) : null,
    fovea:
      hasLandmarks && numberOf(tensors, "fovea_found")
        ? place.point(numbersOf(tensors, "fovea") as Point)
        : null,
    eye: at(labels.eyes, numberOf(tensors, "eye")),
    eye_seen: at(labels.eyes, numberOf(tensors, "eye_seen")),
    measurements: tasks.includes("measurements") ? nameMeasurements(tensors, labels) : {},
    field_box: place.box(numbersOf(tensors, "field_box") as Box),
    backend: BACKEND,
    bundle_sha256: bundle.sha256,
    masks: {
      vessels: hasVessels ? mask(tensors, place, "vessel_mask", "vessel_map", "field_box") : null,
      disc: hasDisc ? mask(tensors, place, "disc_mask", "disc_map", "disc_box") : null,
      evidence: hasDiseases
        ? byDisease(labels, (index) => plane(tensors, place, "evidence", index, "field_box"))
        : {},
    },
  };
}

/** The sentence of the rule that decided. A bundle of format 1 names no rule. */
function explanation(tensors: Tensors, { explanations }: Labels): string | null {
  if (!explanations) return null;
  const rule = numbersOf(tensors, "rule");
  const text = (index: number) => at(rule, index).toFixed(at(rule, index) >= 10 ? 0 : 3);
  return at(explanations, at(rule, 0))?.replace("{figure}", text(1)).replace("{threshold}", text(2)) ?? null;
}

function limitedTo(tensors: Tensors, { diseases }: Labels): string[] | null {
  const refers = numbersOf(tensors, "refers");
  const others = diseases.filter((_, index) => !at(refers, index));
  return others.join() === "normal" ? null : diseases.filter((name) => !others.includes(name));
}

export function nameDiseases(tensors: Tensors, labels: Labels): Record<string, Disease> {
  const probabilities = numbersOf(tensors, "probabilities");
  const flags = numbersOf(tensors, "flags");
  return byDisease(labels, (index) => ({
    probability: at(probabilities, index),
    flagged: Boolean(at(flags, index)),
  }));
}

function byDisease<Value>(labels: Labels, value: (index: number) => Value): Record<string, Value> {
  return Object.fromEntries(labels.diseases.map((name, index) => [name, value(index)]));
}

function nameDisc(tensors: Tensors, place: Placement): Disc {
  return {
    center: place.point(numbersOf(tensors, "disc_center") as Point),
    diameter_px: numberOf(tensors, "disc_diameter_px"),
    cup_to_disc_ratio: numberOf(tensors, "cup_to_disc_ratio"),
  };
}

function nameMeasurements(tensors: Tensors, labels: Labels): Record<string, Measurement> {
  const SKIPPED = 1; // the reason that stands when the graph did not run, as for `not_fundus`
  const named = labels.measurements.map(({ name, unit }, index): [string, Measurement] => {
    const cell = (tensor: string) => at(numbersOf(tensors, tensor), index);
    const code = tensors.has("measurement_reasons") ? cell("measurement_reasons") : SKIPPED;
    const reason = at(labels.measurement_reasons, code);
    return reason === null
      ? [
          name,
          { value: cell("measurement_values"), unit, reason, microns: cell("measurement_microns") || null },
        ]
      : [name, { value: null, unit, reason, microns: null }];
  });
  return Object.fromEntries(named);
}

function mask(tensors: Tensors, place: Placement, labels: string, map: string, box: string): Mask {
  const soft = (index: number) => plane(tensors, place, map, index, box).data;
  return { ...plane(tensors, place, labels, 0, box), soft: [soft(0), soft(1)] };
}

function plane(tensors: Tensors, place: Placement, name: string, index: number, box: string): PlacedMap {
  const { data, dims } = tensorOf(tensors, name);
  const side = at(dims, dims.length - 1);
  return {
    data: place.plane((data as Uint8Array).subarray(index * side * side, (index + 1) * side * side)),
    side,
    box: place.box(numbersOf(tensors, box) as Box),
  };
}
