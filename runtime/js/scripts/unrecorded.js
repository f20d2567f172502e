/**
 * Chromium with its network recorder off, for measuring memory. Playwright turns the recorder on, and it then
 * keeps a copy of every download inside the page's process, which no user's browser does.
 */

import { spawn } from "node:child_process";
import { once } from "node:events";

import { chromium } from "playwright-core";

import { launchOptions } from "./chromium.js";

const FLAGS = [
  "--headless",
  "--no-sandbox",
  "--no-startup-window",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-extensions",
  "--disable-dev-shm-usage",
];

/** `profile` is an empty folder. */
export async function launchUnrecorded(profile, more) {
  const { executablePath, args } = launchOptions(more);
  const child = spawn(
    executablePath,
    [...args, ...FLAGS, "--remote-debugging-pipe", `--user-data-dir=${profile}`],
    {
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
    },
  );
  const [commands, answers] = child.stdio.slice(3);
  const exited = once(child, "close");
  const transport = {
    send(message) {
      const sent = message.method === "Network.enable" ? { ...message, method: "Network.disable" } : message;
      if (commands.writable) commands.write(`${JSON.stringify(sent)}\0`);
    },
    close: () => commands.end(), // on which Chromium exits
  };
  let unread = "";
  answers.setEncoding("utf8").on("data", (text) => {
    const messages = (unread + text).split("\0");
    unread = messages.pop();
    for (const message of messages) transport.onmessage?.(JSON.parse(message));
  });
  void exited.then(() => transport.onclose?.());
  return chromium.connectOverCDP(transport, { isLocal: true });
}
