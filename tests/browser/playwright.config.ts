import { defineConfig } from "@playwright/test";

if (!process.env.CHROMIUM || !process.env.DECANT_BIN) {
  throw new Error("Run these through `./x test browser`, which builds Decant, finds Chromium and starts the lab.");
}

export default defineConfig({
  timeout: 240_000,
  expect: { timeout: 20_000 },
  workers: 1,
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  use: {
    actionTimeout: 20_000,
    viewport: { width: 1440, height: 900 },
    timezoneId: "Asia/Tokyo",
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.CHROMIUM,
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
    },
  },
  projects: [
    { name: "tests", testMatch: "*.spec.ts" },
    { name: "screenshots", testMatch: "screenshots.ts", use: { baseURL: process.env.DECANT_URL, timezoneId: "UTC" } },
  ],
});
