// Remakes the pictures in docs/ by using the demo. Run it with `./x screenshots`.
import { join } from "node:path";
import { expect, type Page, test } from "@playwright/test";
import { arrive, press } from "./fixtures.ts";
import { lab } from "./lab.ts";

const HISTORY = "/clusters/east/tables/history_OFFLINE";

async function shoot(page: Page, name: string): Promise<void> {
  await page.screenshot({ path: join(import.meta.dirname, `../../docs/images/${name}.png`) });
}

test("copy the demo's realtime table", async ({ page }) => {
  await page.goto("/copy");
  await page.getByRole("radio", { name: "orders", exact: true }).check();
  await press(page, "Continue");
  await arrive(page, "Copy orders from east");
  await press(page, "Continue");
  await press(page, "Make the plan");
  await expect(page).toHaveURL(/\/plans\//);
  await arrive(page, "Copy orders from east to west");
  await shoot(page, "review");

  await press(page, "Start copy");
  await expect(page.getByText("with no row lost or doubled")).toBeVisible({ timeout: 180_000 });
  await page.emulateMedia({ colorScheme: "dark" });
  await shoot(page, "receipt");
});

test("edit a tier policy", async ({ page }) => {
  await page.goto(`${HISTORY}/tiers/edit`);
  await arrive(page, /Tier policy/);
  await page.getByLabel("Older than").fill("14d");
  await shoot(page, "tier-editor");
});

test("plan an index and a column", async ({ page }) => {
  await page.goto(`${HISTORY}/config/edit`);
  await arrive(page, /Change/);
  await page.getByLabel("Range index on amount").check();
  await page.getByLabel("Name", { exact: true }).fill("channel");
  await press(page, "Make the plan");
  await arrive(page, "Refresh history on east");
  await shoot(page, "refresh-plan");
});

test("begin to replace a server", async ({ page }) => {
  await page.goto("/clusters/east/servers/Server_east_1");
  await press(page, "Replace");
  await arrive(page, /Replace/);
  await press(page, "Begin the replacement");
  await expect(page.getByRole("button", { name: "Go on without it" })).toBeVisible();
  await expect(page.getByRole("status").filter({ hasText: "Waiting" })).toBeVisible();
  await shoot(page, "replace");
  await press(page, "Cancel");
  await press(page, "Cancel the job");
  await expect(page.getByText("Cancelled.", { exact: true })).toBeVisible();
});

test("rebalance onto a server that freezes", async ({ page }) => {
  lab("server", "east", "4");
  lab("tenant", "east", "retail", "1", "2", "3", "4");
  await page.goto("/clusters/east/rebalance?table=history_OFFLINE");
  await arrive(page, "Rebalance");
  await press(page, "Make the plan");
  await arrive(page, /Rebalance history/);
  await shoot(page, "rebalance-plan");

  await page
    .getByRole("row", { name: /^Batches of/ })
    .getByRole("button")
    .click();
  await expect(page.getByRole("row", { name: /^Batches of .* This plan$/ })).toBeVisible();
  await arrive(page, /Rebalance history/);
  await press(page, "Start rebalance");
  await expect(page.getByRole("img", { name: /^Replicas left to move/ })).toBeVisible();
  lab("freeze", "east-server4");
  await expect(page.getByRole("status").filter({ hasText: "Stalled" })).toBeVisible({ timeout: 120_000 });
  await page.emulateMedia({ colorScheme: "dark" });
  await shoot(page, "rebalance-stalled");
});
