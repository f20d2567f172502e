import { fileURLToPath } from "node:url";

import { defineConfig } from "vite";
import { VitePWA } from "vite-plugin-pwa";

const built = (name: string) => fileURLToPath(new URL(`../dist/src/${name}.js`, import.meta.url));

export default defineConfig({
  base: "./",
  // An app of your own installs the package, and needs no alias.
  resolve: { alias: { "edgeretina/web": built("web"), edgeretina: built("index") } },
  worker: { format: "es" },
  plugins: [
    VitePWA({
      // Everything is stored on the first visit, and an update waits until the app is closed,
      // so the code and the bundle always come from one build.
      workbox: {
        globPatterns: ["**/*"],
        maximumFileSizeToCacheInBytes: 64 * 2 ** 20,
        clientsClaim: true,
        // One file, so that the browser's check for an update is one request, for sw.js.
        inlineWorkboxRuntime: true,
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
