import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { LaunchOptions } from "@playwright/test";

/** How to start the machine's own Chromium: `$CHROMIUM`, or the one on PATH. */
export function chromiumOptions(): LaunchOptions {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath =
    process.env.CHROMIUM ??
    ["chromium", "chromium-browser", "google-chrome"]
      .flatMap((name) => folders.map((folder) => join(folder, name)))
      .find(existsSync);
  if (!executablePath) throw new Error("Chromium is not on PATH: install it, or set CHROMIUM to its path");
  return { executablePath };
}
