import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { defineConfig } from "vite";
import { VitePWA } from "vite-plugin-pwa";

const built = (name: string) => fileURLToPath(new URL(`../dist/src/${name}.js`, import.meta.url));

/** What sw.ts needs to check a file's download, and to show its progress. */
function described<File extends { url: string; size: number }>(file: File) {
  const content = readFileSync(new URL(`dist/${file.url}`, import.meta.url));
  return { ...file, revision: createHash("sha256").update(content).digest("hex"), bytes: file.size };
}

export default defineConfig({
  base: "./",
  // An app of your own installs the package, and needs no alias.
  resolve: { alias: { "edgeretina/web": built("web"), edgeretina: built("index") } },
  worker: { format: "es" },
  plugins: [
    VitePWA({
      strategies: "injectManifest",
      srcDir: ".",
      filename: "sw.ts",
      injectRegister: false,
      injectManifest: {
        globPatterns: ["**/*"],
        maximumFileSizeToCacheInBytes: 64 * 2 ** 20,
        manifestTransforms: [(files) => ({ manifest: files.map(described) })],
        rollupFormat: "iife",
      },
      integration: {
        // The plugin would list the web manifest a second time, with no SHA-256.
        beforeBuildServiceWorker: ({ injectManifest }) =>
          void (injectManifest.additionalManifestEntries = []),
      },
      includeManifestIcons: false,
      manifest: {
        name: "EdgeRetina",
        short_name: "EdgeRetina",
        description: "Screens fundus photos on this device. For research use; not a medical device.",
        theme_color: "#0f1720",
        background_color: "#0f1720",
        icons: [
          { src: "icon.svg", sizes: "any", type: "image/svg+xml" },
          { src: "icon.png", sizes: "512x512", type: "image/png", purpose: "any maskable" },
        ],
      },
    }),
  ],
});
