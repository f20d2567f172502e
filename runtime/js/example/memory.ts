/**
 * Chromium lets a thread's unused pictures and arrays pile up until its arrays have grown by 64 MB. This array
 * counts towards that, and takes no memory, since nothing is written to it.
 */
export function collectSoon(): void {
  setTimeout(() => new ArrayBuffer(2 ** 26).byteLength);
}
