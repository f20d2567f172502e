/** Which of a patient's photos count towards their outcome. */

import type { ScreenedPhoto } from "./records.js";

const VISIT_MS = 24 * 60 * 60 * 1000;

/**
 * Why a cleared photo no longer counts, given all the patient's `photos`, oldest first. Null if it counts, as
 * every other photo does. Turned round, a left eye passes for a right one, so two settings could clear a patient
 * on one eye.
 */
export function whyOutdated(photo: ScreenedPhoto, photos: ScreenedPhoto[]): string | null {
  const newest = photos.at(-1)!;
  if (photo.result.outcome !== "no_finding") return null;
  if (Math.abs(newest.time - photo.time) > VISIT_MS) return "it is from an earlier visit";
  return photo.inverted === newest.inverted ? null : "the upside-down setting has changed since";
}
