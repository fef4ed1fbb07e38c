import { defineConfig } from "@playwright/test";
import { chromiumOptions } from "./tools/chromium";

export default defineConfig({
  testDir: "tests",
  outputDir: ".cache/test-results",
  reporter: "list",
  forbidOnly: true,
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    launchOptions: chromiumOptions(),
    // Small, because a machine with no graphics card draws the map in software.
    viewport: { width: 1000, height: 640 },
    timezoneId: "UTC",
    contextOptions: { reducedMotion: "reduce" },
    permissions: ["clipboard-read", "clipboard-write"],
    screenshot: "only-on-failure",
  },
});
