/** From the graphs' output tensors to a `Result`. Nothing is decided here; numbers only get their names. */

import { BACKEND } from "./backend.js";
import type { Bundle, Labels } from "./bundle.js";
import { sourceOf, type Photo } from "./photo.js";
import { byName, planesOf, readOutput, shownOutputs } from "./outputs.js";
import { Placement } from "./placement.js";
import type { Box, Disc, Disease, Mask, Measurement, Point, Result } from "./result.js";
import { at, numberOf, numbersOf, type Tensors } from "./tensors.js";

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
  const declared = shownOutputs(bundle.manifest.outputs, tensors, tasks);
  const outputs = Object.fromEntries(declared.map((each) => [each.name, readOutput(each, tensors, place)]));
  // These have places of their own in a result. A user's own network has none, even if it is named `lesions`.
  const placed = declared.filter(({ keys }) => keys.length > 0).map(({ name }) => [name, outputs[name]]);
  const { vessels = null, lesions = null, disc = null } = Object.fromEntries(placed) as Record<string, Mask>;
  const { disc_center: center, disc_diameter: diameter_px, cup_to_disc_ratio } = outputs;
  const grade = tensors.has("dr_grade") ? numberOf(tensors, "dr_grade") : -1;

  return {
    source: sourceOf(photo),
    width,
    height,
    outcome: at(labels.outcomes, numberOf(tensors, "outcome")),
    explanation: explanation(tensors, labels),
    limited_to: tasks.includes("diseases") ? limitedTo(tensors, labels) : null,
    urgent: tensors.has("urgent") && Boolean(numberOf(tensors, "urgent")),
    dr_grade: grade >= 0 ? grade : null,
    quality: {
      score: outputs.quality as number,
      reasons,
      advice: reasons.map((reason) => labels.advice[reason] ?? reason),
    },
    diseases: outputs.diseases ? nameDiseases(tensors, labels) : {},
    vessels: vessels && { fraction: at(vessels.shares, 0) },
    lesions: lesions && { counts: lesions.counts },
    disc: disc && ({ center, diameter_px, cup_to_disc_ratio } as Disc),
    fovea: (outputs.fovea as Point) ?? null,
    eye: at(labels.eyes, numberOf(tensors, "eye")),
    eye_seen: at(labels.eyes, numberOf(tensors, "eye_seen")),
    measurements: tasks.includes("measurements") ? nameMeasurements(tensors, labels) : {},
    outputs,
    field_box: place.box(numbersOf(tensors, "field_box") as Box),
    backend: BACKEND,
    bundle_sha256: bundle.sha256,
    masks: {
      vessels,
      lesions,
      disc,
      // A user's own classifier gives no maps of evidence.
      evidence: tensors.has("evidence")
        ? byName(labels.diseases, planesOf(tensors, "evidence", "field_box", place))
        : {},
    },
    declared,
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
  const flags = numbersOf(tensors, "flags");
  const diseases = numbersOf(tensors, "probabilities").map((probability, index) => ({
    probability,
    flagged: Boolean(at(flags, index)),
  }));
  return byName(labels.diseases, diseases);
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
