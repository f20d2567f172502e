// React Native promises no TextDecoder, and a bundle's text is ASCII.

export function toAscii(bytes: Uint8Array): string {
  return Array.from(bytes, (code) => String.fromCharCode(code)).join("");
}

export function fromAscii(text: string): Uint8Array {
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}

/** Overwrite each run of `from` in `bytes` with `to`, which is as long. */
export function overwrite(bytes: Uint8Array, from: Uint8Array, to: Uint8Array): void {
  const first = from[0] ?? -1;
  for (let at = bytes.indexOf(first); at >= 0; at = bytes.indexOf(first, at + 1)) {
    if (from.every((byte, offset) => bytes[at + offset] === byte)) bytes.set(to, at);
  }
}

/**
 * Gives an array's memory back now, and leaves it empty. A collector hardly sees such memory, and lets
 * hundreds of megabytes pile up. An engine from before 2024 leaves it to the collector. Not for an array that
 * a browser's own API has touched: the browser would keep it, and the collector would stop counting it.
 */
export function free({ buffer }: ArrayBufferView): void {
  (buffer as { transfer?: (length: number) => unknown }).transfer?.(0);
}
