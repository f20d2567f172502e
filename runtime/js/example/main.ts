/** The page: it hands files to the worker and shows what comes back. */

import { wrap } from "comlink";

import { amount, OUTCOMES, percent, title } from "./wording.js";
import type { Screened, Service } from "./worker.js";

type Row = [name: string, value: string, flagged?: boolean];

const find = <Kind extends HTMLElement>(selector: string) => document.querySelector<Kind>(selector)!;
const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
const service = wrap<Service>(worker);

function element(tag: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Also hides the last photo's findings, which must never stand under another photo's verdict. */
function announce(state: string, heading = "", meaning = "", advice: string[] = []): void {
  document.body.dataset.state = state;
  find("#title").textContent = heading;
  find("#meaning").textContent = meaning;
  find("#advice").replaceChildren(...advice.map((sentence) => element("li", sentence)));
  for (const part of document.querySelectorAll<HTMLElement>("figure, .card")) part.hidden = true;
  scrollTo(0, 0);
}

function fill(card: string, rows: Row[]): void {
  const lines = rows.map(([name, value, flagged]) => {
    const line = element("div", element("dt", name), element("dd", value));
    line.classList.toggle("flagged", flagged === true);
    return line;
  });
  find(`${card} dl`).replaceChildren(...lines);
  find(card).hidden = rows.length === 0;
}

function showPicture(canvas: string, picture: ImageBitmap): void {
  find<HTMLCanvasElement>(canvas).getContext("bitmaprenderer")!.transferFromImageBitmap(picture);
}

function showLegend(declared: Screened["declared"]): void {
  const entries = declared.flatMap(({ name, names, colours }) =>
    colours.map((colour, index) => {
      const dot = element("i");
      dot.style.color = `rgb(${colour.join()})`;
      return element("span", dot, title(names[index] ?? name));
    }),
  );
  find("#legend").replaceChildren(...entries, find("#legend label"));
}

function show({ result, declared, photo, overlay }: Screened): void {
  const outcome = result.outcome!; // every task ran
  const [heading, meaning] = OUTCOMES[outcome];
  announce(outcome, heading, `${meaning} ${result.explanation ?? ""}`, result.quality.advice);
  // A photo that cannot be judged still has numbers, and low ones would reassure.
  const judged = outcome === "refer" || outcome === "no_finding";
  showLegend(declared);
  showPicture("#photo", photo);
  showPicture("#overlay", overlay);
  find("#picture").hidden = false;
  find("#overlay").hidden = find("#legend").hidden = !judged;
  if (judged) {
    const diseases = Object.entries(result.diseases).filter(([name]) => name !== "normal");
    diseases.sort(([, a], [, b]) => Number(b.flagged) - Number(a.flagged) || b.probability - a.probability);
    fill(
      "#diseases",
      diseases.map(([name, { probability, flagged }]) => [
        title(name),
        `${flagged ? "Flagged · " : ""}${percent(probability)}`,
        flagged,
      ]),
    );
    fill(
      "#measurements",
      Object.entries(result.measurements).map(([name, measured]) => [title(name), amount(measured)]),
    );
  }
  const own = declared.filter(({ keys, type }) => judged && keys.length === 0 && type !== "point");
  fill(
    "#outputs",
    own.flatMap(({ name, unit }): Row[] => {
      const value = result.outputs[name] as number | Record<string, number>;
      if (typeof value === "number")
        return [[title(name), amount({ value, unit, reason: null, microns: null })]];
      return Object.entries(value).map(([part, share]) => [`${title(name)}: ${part}`, percent(share)]);
    }),
  );
  fill("#details", [
    ["File", result.source],
    ["Size", `${result.width} × ${result.height}`],
    ["Eye", title(result.eye ?? "unknown")],
    ["Quality", percent(result.quality.score)],
  ]);
}

function enable(enabled: boolean): void {
  find<HTMLFieldSetElement>("#controls").disabled = find<HTMLButtonElement>("#sample").disabled = !enabled;
}

async function screen(file: File | null): Promise<void> {
  const started = performance.now();
  enable(false);
  announce("busy", "Screening…", file?.name);
  try {
    const orientation = file && find<HTMLInputElement>("#inverted").checked ? "inverted" : "upright";
    show(await service.screen(file, { orientation }));
  } catch (error) {
    announce("error", "Not screened", (error as Error).message);
  }
  enable(true);
  performance.measure("screen", { start: started });
}

for (const input of document.querySelectorAll<HTMLInputElement>("input[type=file]")) {
  input.addEventListener("change", () => {
    const file = input.files?.[0];
    input.value = ""; // so that choosing the same file again counts as a change
    if (file) void screen(file);
  });
}
find("#sample").addEventListener("click", () => void screen(null));

worker.addEventListener("error", () =>
  announce("error", "Cannot start", "The app did not load. Connect and reload."),
);
// Absent on a page that is neither HTTPS nor localhost.
void navigator.serviceWorker?.ready.then(() => (find("#offline").hidden = false));
service.open(new URL("bundle", document.baseURI).href).then(
  () => {
    announce("ready");
    enable(true);
  },
  (error: Error) => announce("error", "Cannot start", error.message),
);
