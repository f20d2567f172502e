/** The words in which the page gives outcomes, names and numbers. */

import type { Eye, Measurement, Outcome, ResultDict } from "edgeretina";

import type { Patient } from "./records.js";

/** The outcome, with an urgent referral and a patient who has no photos told apart. */
export type Status = Outcome | "urgent" | "waiting";

export const NOTICE = "For research use. Not a medical device.";
/** In the order in which they are examined. */
export const EYES: Record<Eye, string> = { right: "Right eye", left: "Left eye" };

const STATUSES: Record<Status, [title: string, meaning: string]> = {
  urgent: ["Refer urgently", "A specialist should examine this patient without delay."],
  refer: ["Refer", "A specialist should examine this patient."],
  retake: ["Retake", "Not cleared. Another photo is needed."],
  not_fundus: ["Not a retina", "No eye was screened."],
  no_finding: ["No finding", "Nothing that calls for referral was flagged. This does not rule out disease."],
  waiting: ["No photos yet", "Photograph both eyes."],
};

const TITLES: Record<string, string> = {
  amd: "Macular degeneration",
  other: "Other abnormality",
  referable_dr: "Referable diabetic retinopathy",
  severe_dr: "Severe diabetic retinopathy",
  proliferative_dr: "Proliferative diabetic retinopathy",
  macular_edema: "Macular oedema",
  dr_grade: "Retinopathy grade",
  crae: "CRAE",
  crve: "CRVE",
  avr: "Artery-to-vein ratio",
  cup_to_disc_ratio: "Cup-to-disc ratio",
};
/** The gravest first. A headline names only one of them. */
const RETINOPATHIES = ["proliferative_dr", "severe_dr", "referable_dr", "diabetic_retinopathy"];
const GRADES = ["none", "mild", "moderate", "severe", "proliferative"];
const MOST_IN_HEADLINE = 3;

export interface Summary {
  status: Status;
  headline: string;
  meaning: string;
}

export function summarisePhoto(result: ResultDict): Summary {
  return summarise(result, [result]);
}

export function summarisePatient({ verdict, photos }: Pick<Patient, "verdict" | "photos">): Summary {
  const results = photos.map(({ result }) => result);
  const summary = summarise(verdict, results);
  const missing = Object.entries(EYES).find(([eye]) => !results.some((result) => result.eye === eye));
  if (summary.status !== "retake" || !missing || !results.some(({ outcome }) => outcome === "no_finding"))
    return summary;
  return {
    ...summary,
    headline: `${missing[1]} still needed`,
    meaning: "Not cleared until both eyes are screened.",
  };
}

function summarise(
  verdict: Pick<ResultDict, "outcome" | "urgent" | "limited_to"> | null,
  results: ResultDict[],
): Summary {
  const outcome = verdict?.outcome ?? "waiting";
  const status = outcome === "refer" && verdict?.urgent ? "urgent" : outcome;
  const [headline, meaning] = STATUSES[status];
  if (outcome === "refer") return { status, headline: `${headline}: ${reasonToRefer(results)}`, meaning };
  const limit = outcome === "no_finding" && verdict?.limited_to?.map(lower).join(", ");
  return { status, headline, meaning: limit ? `${meaning} Only these were looked for: ${limit}.` : meaning };
}

function reasonToRefer(results: ResultDict[]): string {
  const referred = results.filter(({ outcome }) => outcome === "refer");
  if (referred.length === 0) return "no clear view of the retina";
  const found = new Set(
    referred.sort((a, b) => Number(b.urgent) - Number(a.urgent)).flatMap(referringDiseases),
  );
  if (found.size === 0) return "not shown to be healthy";
  const gravest = RETINOPATHIES.find((name) => found.has(name));
  const names = [...new Set([...found].map((name) => lower(RETINOPATHIES.includes(name) ? gravest! : name)))];
  const more = names.length - MOST_IN_HEADLINE;
  return `suspected ${names.slice(0, MOST_IN_HEADLINE).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

/** First the one that the explanation names, which is an urgent one if any is. */
function referringDiseases({ diseases, explanation, limited_to, quality }: ResultDict): string[] {
  const flagged = Object.keys(diseases)
    .filter((name) => diseases[name]!.flagged && (limited_to?.includes(name) ?? true))
    .sort((a, b) => diseases[b]!.probability - diseases[a]!.probability);
  const deciding = flagged.filter((name) => explanation?.includes(` of ${name} is `));
  // A poor photo's faults could explain its other flags.
  return quality.reasons.length > 0 && deciding.length > 0 ? deciding : [...deciding, ...flagged];
}

/** A photo that cannot be judged still has numbers, and low ones would reassure. */
export function isJudged({ outcome }: ResultDict): boolean {
  return outcome === "refer" || outcome === "no_finding";
}

export function title(name: string): string {
  return Object.hasOwn(TITLES, name)
    ? TITLES[name]!
    : name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

function lower(name: string): string {
  return title(name).replace(/^./, (first) => first.toLowerCase());
}

/** An explanation with its class's name in words, and its probabilities as percentages. */
export function sentence(explanation: string): string {
  const text = explanation.replace(/(?<=(?:probability of|nearest is) )\w+(?= is|,)/, lower);
  if (!text.includes("probability")) return text;
  return text.replace(/\b[01]\.\d{3}\b/g, (share) => percent(Number(share), 1));
}

/** Never 0% or 100%, which would read as certainty. */
export function percent(share: number, decimals = 0): string {
  const [value, least] = [100 * share, 10 ** -decimals];
  if (value < least) return `<${least.toFixed(decimals)}%`;
  return value > 100 - least ? `>${(100 - least).toFixed(decimals)}%` : `${value.toFixed(decimals)}%`;
}

export function amount({ value, unit, reason }: Omit<Measurement, "microns">): string {
  if (value === null) return title(reason ?? "");
  return unit === "ratio" ? value.toFixed(2) : `${value.toFixed(3)} ${unit}`;
}

export function grade(value: number): string {
  return `${value} of 4, ${GRADES[value]}`;
}

export function nameOf({ id, name }: Patient): string {
  return name.trim() || `Unnamed patient ${id}`;
}

/** Of the newest photo, which the outcome is as old as. */
export function timeOf({ photos, time }: Patient): number {
  return photos.at(-1)?.time ?? time;
}

export function when(time: number): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
