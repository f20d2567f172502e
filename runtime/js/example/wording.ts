/** The words in which the page gives outcomes, names and numbers. */

import type { Measurement, Outcome } from "edgeretina";

export const OUTCOMES: Record<Outcome, [title: string, meaning: string]> = {
  refer: ["Refer", "Disease is found, or health is not shown. A specialist should examine this patient."],
  retake: ["Retake", "This photo cannot be judged, so the eye is not cleared."],
  not_fundus: ["Not a retina", "No eye was screened."],
  no_finding: [
    "No finding",
    "Nothing that calls for referral was flagged in this eye. This does not rule out disease.",
  ],
};

const TITLES: Record<string, string> = {
  amd: "Macular degeneration",
  other: "Other abnormality",
  referable_dr: "Referable diabetic retinopathy",
  crae: "CRAE",
  crve: "CRVE",
  avr: "Artery-to-vein ratio",
  cup_to_disc_ratio: "Cup-to-disc ratio",
};

export function title(name: string): string {
  return TITLES[name] ?? name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** Never 0% or 100%, which would read as certainty. */
export function percent(share: number): string {
  return share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`;
}

export function amount({ value, unit, reason }: Measurement): string {
  if (value === null) return title(reason ?? "");
  return unit === "ratio" ? value.toFixed(2) : `${value.toFixed(3)} ${unit}`;
}
