/** The page: it starts the worker, shows the list or one patient, and connects the buttons. */

import { proxy, type Remote, wrap } from "comlink";
import type { Eye } from "edgeretina";

import { aimCamera } from "./camera.js";
import { element, find } from "./dom.js";
import { failureOf, install, reinstall } from "./offline.js";
import { allDrawn, asCanvas, asImage, releasePictures } from "./pictures.js";
import * as records from "./records.js";
import { share, sheetOf } from "./sheet.js";
import { hideProblem, setState, showProblem, showProgress } from "./status.js";
import { folded, listEntry, photoCard, photosOf, verdictCard } from "./views.js";
import { whyOutdated } from "./visit.js";
import { EYES, nameOf } from "./wording.js";
import type { Service } from "./worker.js";

const INVERTED_KEY = "edgeretina-inverted";
const name = find<HTMLInputElement>("#name");
const inverted = find<HTMLInputElement>("#inverted");
let service: Remote<Service>;
let shown: records.Patient | undefined;

/** Runs what a button does, and shows its failure under `heading`. */
function attempt(heading: string, action: () => Promise<unknown>): Promise<unknown> {
  return action().catch((error: Error) => showProblem(heading, error));
}

function onClick(selector: string, heading: string, action: () => Promise<unknown>): void {
  find(selector).addEventListener("click", () => void attempt(heading, action));
}

/** The patient whose number is in the address, or else the list. */
async function render(): Promise<void> {
  const address = location.hash;
  const patient = await records.getPatient(Number(address.slice(1)) || 0);
  const patients = patient ? [] : await records.listPatients();
  if (address !== location.hash) return;
  releasePictures();
  if (patient?.id !== shown?.id || document.activeElement !== name) name.value = patient?.name ?? "";
  shown = patient;
  document.body.dataset.view = patient ? "patient" : "list";
  find("#patients").replaceChildren(...patients.map(listEntry));
  find("#verdict").replaceChildren(patient ? verdictCard(patient) : "");
  for (const eye of Object.keys(EYES) as Eye[]) {
    const cards =
      patient &&
      photosOf(patient, eye).map((photo, index) => {
        const card = photoCard(patient, photo, asCanvas, removeButton(patient, photo));
        return index === 0 ? card : folded(photo, card);
      });
    find(`#${eye} .photos`).replaceChildren(...(cards ?? []));
  }
  // Ready beforehand, so that the browser's own Print finds its pictures loaded.
  find("#printed").replaceChildren(patient ? sheetOf(patient, asImage) : "");
  await allDrawn();
}

function removeButton({ id, verdict }: records.Patient, { time }: records.ScreenedPhoto): HTMLElement {
  const remove = () => changePhotos(id, (photos) => photos.filter((each) => each.time !== time));
  const onclick = () => {
    const warning =
      verdict?.outcome === "refer" ? " This patient is referred, and may lose the referral." : "";
    if (confirm(`Remove this photo? It will no longer count in the outcome.${warning}`))
      void work("Removing the photo…", "Not removed", remove);
  };
  const disabled = document.body.dataset.state !== "ready";
  return element(
    "fieldset",
    { className: "screening", disabled },
    element("button", { className: "quiet", onclick }, "Remove this photo"),
  );
}

async function changePhotos(id: number, change: records.Change): Promise<void> {
  await records.changePhotos(id, change, (photos) =>
    service.judge(photos.filter((photo) => !whyOutdated(photo, photos)).map(({ result }) => result)),
  );
  await render();
}

/** One job of the worker's at a time. */
async function work(doing: string, failure: string, job: () => Promise<unknown>): Promise<void> {
  hideProblem();
  showProgress(doing);
  setState("busy");
  await attempt(failure, job);
  setState("ready");
}

/** The photo goes to patient `id`, even if another is opened meanwhile. */
async function addPhoto(id: number, screen: () => Promise<records.ScreenedPhoto>): Promise<void> {
  const start = performance.now();

  await work("Screening…", "The photo was not screened", async () => {
    const photo = await screen();
    await changePhotos(id, (photos) => [...photos, photo]);
  });
  // The advice for a retake is beside its photo; any other outcome is at the top.
  if (shown?.id === id && shown.verdict?.outcome !== "retake") scrollTo(0, 0);
  performance.measure("screen", { start });
}

/** The app stays busy until the camera's last frame is judged, or that could go to the next eye or patient. */
async function addLivePhoto(id: number, eye: Eye, isInverted: boolean): Promise<void> {
  let isTaken = false;
  await work("Using the camera…", "The camera did not work", async () => {
    isTaken = await aimCamera(service, EYES[eye], isInverted);
  });
  if (isTaken) await addPhoto(id, () => service.screenBestFrame(eye, isInverted));
}

function showDownload(doneBytes: number, totalBytes: number): void {
  const megabytes = (bytes: number) => (bytes / 1e6).toFixed(0);
  showProgress(`Downloading: ${megabytes(doneBytes)} of ${megabytes(totalBytes)} MB`, doneBytes / totalBytes);
}

async function start(prepare: () => Promise<void>): Promise<void> {
  hideProblem();
  showProgress("Getting ready…");
  setState("loading");
  try {
    await prepare();
  } catch (error) {
    showProblem("Screening cannot start", error as Error);
    setState("failed");
  }
}

let isInstalled = false;
void start(async () => {
  isInstalled = await install(showDownload);
  find("#offline").hidden = !isInstalled;
  showProgress("Getting ready…");
  const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  service = wrap<Service>(worker);
  const onProgress = proxy((share: number) => showProgress("Checking this device…", share));
  await Promise.race([service.open(new URL("bundle", document.baseURI).href, onProgress), failureOf(worker)]);
  setState("ready");
});
// A download that broke off goes on from the files that it has checked.
find("#retry").addEventListener("click", () => {
  void start(async () => {
    if (isInstalled) await reinstall(showDownload);
    location.reload();
  });
});

for (const eye of Object.keys(EYES) as Eye[]) {
  const section = find(`#${eye}`);
  section.append(find<HTMLTemplateElement>("#eye").content.cloneNode(true));
  section
    .querySelector(".live")!
    .addEventListener("click", () => void addLivePhoto(shown!.id, eye, inverted.checked));
  for (const input of section.querySelectorAll<HTMLInputElement>("input[type=file]")) {
    input.addEventListener("change", () => {
      const file = input.files?.[0];
      input.value = ""; // so that choosing the same file again counts as a change
      if (file && shown) void addPhoto(shown.id, () => service.screenFile(file, eye, inverted.checked));
    });
  }
}

onClick(
  "#new",
  "The patient was not added",
  async () => (location.hash = String(await records.addPatient())),
);
onClick("#sample", "The patient was not added", async () => {
  const id = await records.addPatient("Sample patient");
  location.hash = String(id);
  await addPhoto(id, () => service.screenSample());
});
onClick("#delete-all", "Nothing was deleted", async () => {
  if (!confirm("Delete every patient and photo from this device? This cannot be undone.")) return;
  await records.deleteAllPatients();
  await render();
});
onClick("#delete", "Nothing was deleted", async () => {
  if (!confirm(`Delete ${nameOf(shown!)} and their photos from this device? This cannot be undone.`)) return;
  await records.deletePatient(shown!.id);
  location.replace("#");
});
onClick("#share", "Nothing was shared", () => share(shown!));
find("#print").addEventListener("click", () => print());

name.addEventListener("input", () => {
  const patient = Object.assign(shown!, { name: name.value });
  find("#printed h1").textContent = nameOf(patient);
  void attempt("The name was not saved", () => records.renamePatient(patient.id, patient.name));
});
inverted.addEventListener("change", () => localStorage.setItem(INVERTED_KEY, String(inverted.checked)));

const show = () => void attempt("The patients cannot be read", render);
addEventListener("hashchange", () => {
  if (document.body.dataset.state !== "failed") hideProblem();
  scrollTo(0, 0);
  show();
});
records.onChangeInOtherTab(show);
document.addEventListener("visibilitychange", () => document.hidden || show()); // a frozen tab hears nothing
// A photo that is being screened is not saved yet, and the outcome would stand without it.
addEventListener("beforeunload", (event) => document.body.dataset.state === "busy" && event.preventDefault());
show();

const recallSetting = () => (inverted.checked = localStorage.getItem(INVERTED_KEY) === "true");
addEventListener("storage", recallSetting);
recallSetting();
