/** The page's side of sw.ts: the first download, and its repair. */

import { proxy, wrap } from "comlink";

import type { Download, OnProgress } from "./sw.js";

const SCRIPT = new URL("sw.js", document.baseURI);
// Absent on a page that is neither HTTPS nor localhost.
const serviceWorkers = navigator.serviceWorker as ServiceWorkerContainer | undefined;

/** Stores the app on the device, unless it is there. False where the browser allows no offline use. */
export async function install(onProgress: OnProgress): Promise<boolean> {
  if (!serviceWorkers) return false;
  if ((await serviceWorkers.getRegistration())?.active?.scriptURL === SCRIPT.href) return true;
  await download(false, onProgress);
  const registration = await serviceWorkers.register(SCRIPT).catch(() => undefined);
  const worker = registration?.installing;
  if (!worker) return Boolean(registration?.active);
  return new Promise((resolve) =>
    worker.addEventListener("statechange", () => {
      if (worker.state === "activated" || worker.state === "redundant") resolve(worker.state === "activated");
    }),
  );
}

/** Replaces every stored file, for the next load. With no connection it throws, and loses nothing. */
export async function reinstall(onProgress: OnProgress): Promise<void> {
  if (!serviceWorkers) return;
  await download(true, onProgress);
  const registration = await serviceWorkers.getRegistration();
  // The server may have a newer build than the one that is running.
  if (registration?.active?.scriptURL === SCRIPT.href) await registration.unregister();
}

async function download(again: boolean, onProgress: OnProgress): Promise<void> {
  const worker = new Worker(SCRIPT);
  try {
    await Promise.race([wrap<Download>(worker)(again, proxy(onProgress)), failureOf(worker)]);
  } catch (error) {
    if ((error as Error).name === "QuotaExceededError") throw error;
    throw Object.assign(new Error((error as Error).message), { name: "DownloadError" });
  } finally {
    worker.terminate();
  }
}

/** Rejects if the worker's script does not load. Calls to it would otherwise wait for ever. */
export function failureOf(worker: Worker): Promise<never> {
  return new Promise((_, reject) =>
    worker.addEventListener("error", ({ message }) => reject(new Error(message || "A script did not load."))),
  );
}
