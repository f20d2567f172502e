/** One outcome for a patient, from the results of their photos. */

import { UsageError } from "./errors.js";
import { nameDiseases } from "./naming.js";
import type { Pipeline } from "./pipeline.js";
import type { Disease, Outcome, PatientResult, ResultDict } from "./result.js";
import { at, floats, integers, numberOf, numbersOf } from "./tensors.js";

const UNKNOWN: Disease = { probability: 0, flagged: false };

export async function judgePatient<OfPhoto extends ResultDict>(
  pipeline: Pipeline,
  photos: OfPhoto[],
): Promise<PatientResult<OfPhoto>> {
  if (photos.length === 0) throw new UsageError("No photo was given. Give at least one, of either eye.");
  const { labels, graphs } = pipeline.bundle.manifest;
  const numbered = (field: "outcome" | "eye" | "eye_seen", names: (string | null)[]) =>
    integers(
      photos.map((photo) => {
        if (names.includes(photo[field])) return names.indexOf(photo[field]);
        throw new UsageError(`A result's ${field} is ${String(photo[field])}. Give what screen() returned.`);
      }),
    );
  const table = (field: keyof Disease) =>
    floats(
      photos.map((photo) => labels.diseases.map((name) => Number((photo.diseases[name] ?? UNKNOWN)[field]))),
    );
  const inputs = new Map([
    ["photo_outcomes", numbered("outcome", labels.outcomes)],
    ["photo_sides", numbered("eye", labels.eyes)],
    ["photo_eyes_seen", numbered("eye_seen", labels.eyes)],
    ["photo_probabilities", table("probability")],
    ["photo_flags", table("flagged")],
  ]);
  const graph = graphs.filter(({ name }) => name === "patient");
  const tensors = await pipeline.run(graph, inputs, "The patient");
  const [left, right] = numbersOf(tensors, "deciding_photos").map((index) => photos[index]);
  return {
    outcome: at(labels.outcomes, numberOf(tensors, "outcome")) as Outcome,
    limited_to: photos.find((photo) => photo.limited_to)?.limited_to ?? null,
    urgent: photos.some((photo) => photo.urgent),
    diseases: numberOf(tensors, "has_diseases") ? nameDiseases(tensors, labels) : {},
    left: left ?? null,
    right: right ?? null,
    photos,
  };
}
