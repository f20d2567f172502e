/**
 * Keeps the app's files on the device. A file is stored only if it has the SHA-256 that the build gave it.
 *
 * As the service worker, this answers requests from the store and downloads updates. The page runs it as an
 * ordinary worker for the first download, so that it hears of the progress, and gets the memory back at once.
 */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { expose } from "comlink";

interface BuiltFile {
  url: string;
  /** Its SHA-256. */
  revision: string;
  bytes: number;
}
export type OnProgress = (doneBytes: number, totalBytes: number) => void;

declare const self: ServiceWorkerGlobalScope & { __WB_MANIFEST: BuiltFile[] };

const FOLDER = new URL(".", self.location.href).href;
const STORE = `edgeretina ${FOLDER}`;
/** Marks a download, which the service worker must not answer with the copy that it is to replace. */
const FROM_SERVER = "x-from-server";
const REPORT_BYTES = 250_000;
const FILES = new Map(self.__WB_MANIFEST.map((file) => [FOLDER + file.url, file]));
/** With the hash, so that an update can be stored beside the version that is running. */
const keyOf = ({ url, revision }: BuiltFile) => `${FOLDER}${url}?${revision}`;

/** Downloads the files that are not stored yet or, with `again`, all of them. */
async function download(again = false, onProgress?: OnProgress): Promise<void> {
  const store = await caches.open(STORE);
  const total = [...FILES.values()].reduce((sum, { bytes }) => sum + bytes, 0);
  let [done, reported] = [0, -Infinity];
  const count = (bytes: number) => {
    done += bytes;
    if (done - reported >= REPORT_BYTES) onProgress?.((reported = done), total);
  };
  for (const file of FILES.values()) {
    if (!again && (await store.match(keyOf(file)))) count(file.bytes);
    else await store.put(keyOf(file), await fetchChecked(file, count));
  }
}

async function fetchChecked({ url, revision }: BuiltFile, count: (bytes: number) => void): Promise<Response> {
  // Not from the HTTP cache, which would keep a damaged copy for as long as the server's ETag stands.
  const { ok, status, headers, body } = await fetch(FOLDER + url, {
    cache: "reload",
    headers: { [FROM_SERVER]: "1" },
  });
  if (!ok || !body) throw new Error(`${url} gave HTTP ${status}.`);
  const hash = sha256.create();
  const hashing = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream) {
      hash.update(chunk);
      count(chunk.length);
      stream.enqueue(chunk);
    },
  });
  const content = await new Response(body.pipeThrough(hashing)).blob();
  if (bytesToHex(hash.digest()) !== revision) throw new Error(`${url} arrived damaged: its SHA-256 differs.`);
  return new Response(content, { headers });
}

async function answer(request: Request, file: BuiltFile): Promise<Response> {
  return (await caches.match(keyOf(file), { cacheName: STORE })) ?? fetch(request);
}

async function dropOldVersions(): Promise<void> {
  const [store, current] = [await caches.open(STORE), [...FILES.values()].map(keyOf)];
  for (const request of await store.keys()) if (!current.includes(request.url)) await store.delete(request);
  await caches.delete(`workbox-precache-v2-${FOLDER}`); // where version 0.1.0 kept its files
}

export type Download = typeof download;

if (typeof ServiceWorkerGlobalScope === "undefined") {
  expose(download);
} else {
  // An update waits until the app is closed, so the code and the bundle always come from one build.
  self.addEventListener("install", (event) => event.waitUntil(download()));
  self.addEventListener("activate", (event) =>
    event.waitUntil(dropOldVersions().then(() => self.clients.claim())),
  );
  self.addEventListener("fetch", (event) => {
    const file = FILES.get(event.request.url.replace(/[?#].*/, "").replace(/\/$/, "/index.html"));
    if (file && !event.request.headers.has(FROM_SERVER)) event.respondWith(answer(event.request, file));
  });
}
