/** Patients and photos as elements, for the page and for the sheet that is printed or shared. */

import type { Eye, ResultDict } from "edgeretina";

import { type Child, element } from "./dom.js";
import type { Patient, ScreenedPhoto } from "./records.js";
import { whyOutdated } from "./visit.js";
import * as words from "./wording.js";

type Row = [name: string, value: string, flagged?: boolean];
export type Show = (picture: Blob, label: string) => HTMLElement;

export function listEntry(patient: Patient): HTMLElement {
  const { status, headline } = words.summarisePatient(patient);
  const link = element(
    "a",
    { href: `#${patient.id}`, className: `verdict ${status}` },
    element("b", { dir: "auto" }, words.nameOf(patient)),
    element("strong", {}, headline),
    element("small", {}, words.when(words.timeOf(patient))),
  );
  return element("li", {}, link);
}

export function verdictCard(patient: Patient): HTMLElement {
  const { status, headline, meaning } = words.summarisePatient(patient);
  const referred = Object.entries(words.EYES).filter(([eye]) =>
    patient.photos.some(({ result }) => result.eye === eye && result.outcome === "refer"),
  );
  const why =
    referred.length > 1
      ? "Both eyes are referred, each for the reason given below."
      : referred[0]
        ? `${referred[0][1]}.`
        : patient.verdict?.explanation;
  return element(
    "div",
    { className: `verdict ${status}` },
    element("h2", {}, headline),
    element("p", {}, [why, meaning].filter(Boolean).join(" ")),
  );
}

/** The newest first. */
export function photosOf({ photos }: Patient, eye: Eye): ScreenedPhoto[] {
  return photos.filter(({ result }) => result.eye === eye).reverse();
}

export function photoCard(
  { photos }: Patient,
  photo: ScreenedPhoto,
  show: Show,
  ...more: Child[]
): HTMLElement {
  const { result, picture, overlay, inverted } = photo;
  const { status, headline } = words.summarisePhoto(result);
  const outdated = whyOutdated(photo, photos);
  const advice = [...result.quality.advice, ...wrongEye(result)];
  if (outdated) advice.unshift(`This photo no longer clears the eye, because ${outdated}.`);
  const frame = element(
    "div",
    { className: inverted ? "frame inverted" : "frame" },
    show(picture, "The photo"),
    overlay && show(overlay, "What was found, drawn on the photo"),
  );
  return element(
    "article",
    { className: `photo ${status}` },
    element("h3", {}, headline),
    element("ul", { className: "advice" }, ...advice.map((each) => element("li", {}, each))),
    element("figure", {}, frame, overlay && legend(photo)),
    words.isJudged(result) && table("signs", "", signRows(photo)),
    element(
      "details",
      {},
      element("summary", {}, "Details"),
      result.explanation && element("p", {}, words.sentence(result.explanation)),
      ...(words.isJudged(result) ? findings(photo) : []),
      table("file", "Photo", [
        ["File", result.source],
        ["Screened", words.when(photo.time)],
        ["Size", `${result.width} × ${result.height}${inverted ? ", turned upright" : ""}`],
        ["Quality", words.percent(result.quality.score)],
        ["Bundle", result.bundle_sha256.slice(0, 12)],
      ]),
    ),
    ...more,
  );
}

/** An earlier photo may still count, so its headline stays in view. */
export function folded({ result }: ScreenedPhoto, card: HTMLElement): HTMLElement {
  const { status, headline } = words.summarisePhoto(result);
  return element(
    "details",
    { className: `earlier ${status}` },
    element("summary", {}, `Earlier photo. ${headline}`),
    card,
  );
}

function wrongEye({ eye, eye_seen }: ResultDict): string[] {
  if (!eye_seen || eye_seen === eye) return [];
  return [`This looks like a ${eye_seen} eye. Check which eye it is, and the upside-down setting.`];
}

function legend({ declared }: ScreenedPhoto): HTMLElement {
  const entries = declared.flatMap(({ name, names, colours }) =>
    colours.map((colour, index) => {
      const dot = element("i", {});
      dot.style.color = `rgb(${colour.join()})`;
      return element("span", {}, dot, words.title(names[index] ?? name));
    }),
  );
  const toggle = element("input", { type: "checkbox", checked: true });
  return element("figcaption", {}, ...entries, element("label", { className: "control" }, toggle, "Show"));
}

function signRows({ result: { dr_grade }, counts }: ScreenedPhoto): Row[] {
  const patches = Object.values(counts).flatMap((byClass) => Object.entries(byClass));
  const rows = patches.map(([name, count]): Row => [words.title(name), String(count)]);
  return dr_grade === null ? rows : [[words.title("dr_grade"), words.grade(dr_grade)], ...rows];
}

function findings({ result, declared }: ScreenedPhoto): Child[] {
  const diseases = Object.entries(result.diseases)
    .filter(([name]) => name !== "normal")
    .sort(([, a], [, b]) => Number(b.flagged) - Number(a.flagged) || b.probability - a.probability)
    .map(([name, { probability, flagged }]): Row => {
      return [words.title(name), `${flagged ? "Flagged · " : ""}${words.percent(probability)}`, flagged];
    });
  const measurements = Object.entries(result.measurements).map(([name, each]): Row => [
    words.title(name),
    words.amount(each),
  ]);
  const own = declared
    .filter(({ keys, type }) => keys.length === 0 && type !== "point")
    .flatMap(({ name, unit }): Row[] => {
      const value = result.outputs[name] as number | Record<string, number>;
      if (typeof value === "number")
        return [[words.title(name), words.amount({ value, unit, reason: null })]];
      return Object.entries(value).map(([part, share]) => [
        `${words.title(name)}: ${part}`,
        words.percent(share),
      ]);
    });
  return [
    table(
      "diseases",
      "Findings",
      diseases,
      "Flags are set for screening, so a low probability can be flagged.",
    ),
    table("measurements", "Measurements", measurements),
    table("outputs", "Other outputs", own),
  ];
}

function table(kind: string, heading: string, rows: Row[], note?: string): Child {
  const lines = rows.map(([name, value, flagged]) =>
    element(
      "div",
      { className: flagged ? "flagged" : "" },
      element("dt", {}, name),
      element("dd", {}, value),
    ),
  );
  const parts = [
    heading && element("h4", {}, heading),
    element("dl", {}, ...lines),
    note && element("small", {}, note),
  ];
  return rows.length > 0 && element("section", { className: kind }, ...parts);
}
