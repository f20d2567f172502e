/** What the app is doing: its progress, and the problem that stopped it. */

import { find } from "./dom.js";
import { adviceFor } from "./problems.js";

/** In `loading` and `failed`, patients can be read, printed and deleted, but nothing can be screened. */
export type State = "loading" | "ready" | "busy" | "failed";

export function setState(state: State): void {
  document.body.dataset.state = state;
  find("#progress").hidden = state === "ready" || state === "failed";
  for (const controls of document.querySelectorAll<HTMLFieldSetElement>(".screening"))
    controls.disabled = state !== "ready";
  // The photo in hand may change the outcome.
  for (const button of ["#print", "#share"]) find<HTMLButtonElement>(button).disabled = state === "busy";
}

/** With no `share` there is no bar. A moving one would take processor time from the work. */
export function showProgress(text: string, share?: number): void {
  const bar = find<HTMLProgressElement>("#progress progress");
  find("#progress span").textContent = text;
  bar.hidden = share === undefined;
  bar.value = share ?? 0;
}

export function showProblem(heading: string, error: Error): void {
  find("#problem h2").textContent = heading;
  find("#advice").textContent = adviceFor(error);
  find("#cause").textContent = `${error.name}: ${error.message}`;
  find("#problem").hidden = false;
  scrollTo(0, 0);
}

export function hideProblem(): void {
  find("#problem").hidden = true;
}
