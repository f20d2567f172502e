/** A patient on one sheet, to print, or to share as a file that needs no app. */

import type { Eye } from "edgeretina";

import { element } from "./dom.js";
import type { Patient } from "./records.js";
import styles from "./results.css?inline";
import { type Show, photoCard, photosOf, verdictCard } from "./views.js";
import { EYES, nameOf, NOTICE, timeOf, when } from "./wording.js";

export function sheetOf(patient: Patient, show: Show): HTMLElement {
  const eyes = Object.entries(EYES).map(([eye, heading]) => {
    const cards = photosOf(patient, eye as Eye).map((photo) => photoCard(patient, photo, show));
    return element(
      "section",
      {},
      element("h2", {}, heading),
      ...(cards.length > 0 ? cards : ["Not photographed."]),
    );
  });
  const sheet = element(
    "div",
    { className: "sheet" },
    element("h1", { dir: "auto" }, nameOf(patient)),
    element("p", {}, `EdgeRetina screening, ${when(timeOf(patient))}. ${NOTICE}`),
    verdictCard(patient),
    element("div", { className: "eyes" }, ...eyes),
  );
  for (const details of sheet.querySelectorAll("details")) details.open = true;
  for (const control of sheet.querySelectorAll(".control")) control.remove();
  return sheet;
}

/** Through the device's share menu. Where that takes no files, the file is saved. */
export async function share(patient: Patient): Promise<void> {
  const file = await toFile(patient);
  if (navigator.canShare?.({ files: [file] })) {
    try {
      return await navigator.share({ files: [file] });
    } catch (error) {
      if ((error as Error).name === "AbortError") return; // the menu was closed
    }
  }
  const href = URL.createObjectURL(file);
  element("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function toFile(patient: Patient): Promise<File> {
  const pictures = patient.photos.flatMap(({ picture, overlay }) =>
    overlay ? [picture, overlay] : [picture],
  );
  const links = new Map(
    await Promise.all(pictures.map(async (each) => [each, await dataUrl(each)] as const)),
  );
  const head = [
    '<!doctype html><html lang="en"><meta charset="utf-8">',
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">`,
    `<title>EdgeRetina screening</title><style>${styles}</style>`,
  ];
  const body = sheetOf(patient, (picture, alt) => element("img", { src: links.get(picture), alt })).outerHTML;
  // The patient's name stays out of the file's, which notifications and download lists show.
  return new File([...head, body], `screening-${patient.id}.html`, { type: "text/html" });
}

function dataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error!);
    reader.readAsDataURL(blob);
  });
}
