import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, lab, sample } from "./lab.ts";

test("a rebalance is chosen, watched, and shared until the link is revoked", async ({ page, decant, browser }) => {
  const tenant = `tenant${Date.now().toString(36)}`;
  lab("tenant", "east", tenant, "1", "2");
  const table = sample("offline", "--tenant", tenant, "--days", "12", "--rows-per-day", "100");
  lab("tenant", "east", tenant, "2", "3");
  decant.registerLab();
  await page.goto(`/clusters/east/tables/${table}`);
  await page.getByRole("main").getByRole("link", { name: "Rebalance" }).click();
  await arrive(page, "Rebalance");
  await page.getByText("Pinot's options").click();
  await inspect(page);
  await page.getByLabel("Check a step every").fill("soon");
  await press(page, "Make the plan");
  await expect(page.getByRole("alert")).toContainText("must be a whole number");
  await page.getByLabel("Check a step every").fill("6000");
  await press(page, "Make the plan");

  await arrive(page, `Rebalance ${table}_OFFLINE on east`);
  await expect(page.getByRole("row", { name: /^Default Recommended.* This plan$/ })).toBeVisible();
  await expect(page.getByRole("row", { name: /^Server_east_3 .* 0 → 12 \+12/ })).toBeVisible();
  await inspect(page);
  await page.getByRole("row", { name: "Batches of 2" }).getByRole("button").click();
  await expect(page.getByRole("row", { name: /^Batches of 2 .* This plan$/ })).toBeVisible();
  await arrive(page, /Rebalance/);
  await press(page, "Start rebalance");

  const chart = page.getByRole("img", { name: /^Replicas left to move/ });
  await expect(chart).toHaveAccessibleName(/from 12 to 10$/);
  await expect(chart).toHaveAccessibleName(/from 12 to 8$/);
  await press(page, "Share");
  await press(page, "Make a link");
  const url = await page.locator(".issued").innerText();

  const stranger = await (await browser.newContext({ viewport: { width: 375, height: 800 } })).newPage();
  await stranger.goto(url);
  await arrive(stranger, `Rebalance ${table}_OFFLINE on east`);
  await expect(stranger.getByRole("button")).toHaveCount(0);
  await expect(stranger.locator('meta[property="og:description"]')).toHaveAttribute("content", /of 12 replicas done/);
  await follow(stranger, "Bytes");
  await expect(stranger.getByRole("img", { name: /^Bytes left to move.* to 0 B$/ })).toBeVisible({ timeout: 90_000 });
  await expect(stranger.getByText("is serving where it should be")).toBeVisible();
  await inspect(stranger);
  await inspect(page);

  await press(page, "Revoke");
  await expect(stranger.getByText("This link has expired, was revoked")).toBeVisible();
  expect((await stranger.reload())?.status()).toBe(404);
  await stranger.context().close();
  await dropEverywhere(table);
});
