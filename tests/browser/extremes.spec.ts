// Pages with nothing to show, and pages whose names are far too long.
import { expect, type Page } from "@playwright/test";
import { arrive, inspect, press, test } from "./fixtures.ts";
import { addresses, dropEverywhere, lab } from "./lab.ts";

const OF_A_CLUSTER = ["", "/tables", "/servers", "/rebalance", "/tiers", "/refresh", "/safe-to-stop"];
const OF_A_TABLE = ["", "/segments", "/config", "/versions", "/refresh", "/tiers", "/tiers/edit", "/config/edit"];

// Each test runs axe on some twenty pages.
test.describe.configure({ timeout: 600_000 });

async function inspectOpenPage(page: Page): Promise<void> {
  await arrive(page, /./);
  expect(await page.evaluate(() => document.documentElement.scrollWidth), page.url()).toBe(1440);
  await inspect(page);
}

async function inspectEach(page: Page, paths: string[]): Promise<void> {
  for (const path of paths) {
    expect((await page.goto(path))?.status(), path).toBe(200);
    await test.step(path, () => inspectOpenPage(page));
  }
}

test("pages hold up with no table, job or person", async ({ page, decant }) => {
  decant.registerLab();
  const general = ["/copy?from=west", "/migrate?from=west", "/compare", "/jobs", "/people", "/jump?q=nothing"];
  await inspectEach(page, [...OF_A_CLUSTER.map((path) => `/clusters/west${path}`), ...general]);
});

test("very long names widen no page", async ({ page, decant }) => {
  const cluster = "production_europe_west_analytics_primary";
  const table = `${"CheckoutFunnelAttributionEventsByMerchant".repeat(2)}${Date.now().toString(36)}`;
  lab("sample", "offline", table, "--days", "3", "--rows-per-day", "100");
  decant.run("cluster", "add", cluster, "--controller", addresses.clusters.east.controller);
  decant.run("cluster", "add", "west", "--controller", addresses.clusters.west.controller);
  const tenants = ["--broker-tenant", "shop", "--server-tenant", "shop", "--tag", "hdd_OFFLINE=cold_OFFLINE"];
  const job = JSON.parse(decant.run("--json", "copy", table, "--from", cluster, "--to", "west", ...tenants, "--apply"));
  await inspectEach(page, [
    ...OF_A_CLUSTER.map((path) => `/clusters/${cluster}${path}`),
    ...OF_A_TABLE.map((path) => `/clusters/${cluster}/tables/${table}_OFFLINE${path}`),
    ...["/clusters", "/audit", "/jobs", `/jobs/${job.id}`, `/plans/${job.plan_id}`, `/migrate?from=${cluster}`],
    `/clusters/${cluster}/servers/Server_east_1`,
  ]);
  await press(page, "Plan a replacement");
  await expect(page).toHaveURL(/\/plans\//);
  await inspectOpenPage(page);
  await dropEverywhere(table);
});
