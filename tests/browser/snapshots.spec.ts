import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, sample, tellEast, totals } from "./lab.ts";

const JOB = { timeout: 120_000 };

/** A second query can meet a replica that is still loading, so this keeps the answer that had every row. */
function wholeTotals(table: string, rows: number): Promise<unknown> {
  let found: Awaited<ReturnType<typeof totals>>;
  const count = async () => {
    found = await totals("east", table);
    return found?.[0];
  };
  return expect
    .poll(count, JOB)
    .toBe(rows)
    .then(() => found);
}

test("a table is saved, dropped, and recovered on both clusters by clicking", async ({ page, decant }) => {
  test.setTimeout(400_000);
  const table = sample("offline", "--days", "3", "--rows-per-day", "100");
  const expected = await wholeTotals(table, 300);
  const store = mkdtempSync(join(tmpdir(), "decant-store-"));
  await decant.restartWith({ DECANT_STORES__VAULT__URL: store });
  decant.registerLab();

  await page.goto("/clusters/east/snapshots");
  await arrive(page, "Snapshots");
  await page.getByRole("combobox", { name: "Of" }).selectOption(table);
  await press(page, "Plan a snapshot");
  await arrive(page, `Snapshot ${table} of east to vault`);
  await inspect(page);
  await press(page, "Take the snapshot");
  await expect(page.getByText(`vault has a whole snapshot of ${table}.`)).toBeVisible(JOB);
  await inspect(page);

  await tellEast("DELETE", `/tables/${table}`);
  await page.goto("/clusters/east");
  const dropped = page.locator(".notice", { hasText: `${table}_OFFLINE has been dropped` });
  await expect(dropped.getByRole("button", { name: "Plan a recovery" })).toBeVisible(JOB);
  await arrive(page, "Overview");
  await inspect(page);
  await follow(page, "Snapshots");
  await arrive(page, "Snapshots");
  await inspect(page);
  await page.locator(`#dropped-${table}`).getByRole("button", { name: "Recover the snapshot" }).click();
  await arrive(page, `Recover ${table} on east`);
  await inspect(page);
  await press(page, "Recover");
  await expect(page.getByText(`${table} on east has the rows of the snapshot`)).toBeVisible(JOB);
  await inspect(page);
  expect(await totals("east", table)).toEqual(expected);

  // West has other tenants and tags, which the blocked plan asks for.
  await page.goto("/clusters/west/snapshots");
  await arrive(page, "Snapshots");
  await press(page, "Recover");
  await arrive(page, `Recover ${table} of east on west`);
  await expect(page.getByText("Blocked", { exact: true })).toBeVisible();
  await inspect(page);
  await page.getByLabel("Name", { exact: true }).fill(`${table}_b`);
  await page.getByLabel("Broker tenant").fill("shop");
  await page.getByLabel("Server tenant").fill("shop");
  await page.getByLabel("Tag for hdd_OFFLINE").fill("cold_OFFLINE");
  await press(page, "Plan with these");
  await arrive(page, `Recover ${table} of east on west as ${table}_b`);
  await press(page, "Recover");
  await expect(page.getByText(`${table}_b on west has the rows of the snapshot`)).toBeVisible(JOB);
  expect(await totals("west", `${table}_b`)).toEqual(expected);

  await dropEverywhere(table);
  await dropEverywhere(`${table}_b`);
  rmSync(store, { recursive: true });
});

test("a copy is cut over by clicking", async ({ page, decant }) => {
  test.setTimeout(400_000);
  const table = sample("realtime", "--rows", "1500");
  const expected = await wholeTotals(table, 1500);
  decant.registerLab();
  const route = ["--from", "east", "--to", "west", "--broker-tenant", "shop", "--server-tenant", "shop"];
  const copy = JSON.parse(decant.run("copy", table, ...route, "--apply", "--accept-warnings", "--json"));

  await page.goto(`/jobs/${copy.id}`);
  await arrive(page, /^Copy/);
  await press(page, "Plan the cut-over");
  await arrive(page, `Cut ${table} over from east to west`);
  await page.getByLabel("Grace period").fill("2s");
  await press(page, "Plan with these");
  await expect(page.getByText("Keep the way back open for 2 s")).toBeVisible();
  await arrive(page, `Cut ${table} over from east to west`);
  await inspect(page);
  await page.locator("#start").getByRole("checkbox").check();
  await page.locator("#start").getByRole("textbox").first().fill(table);
  await press(page, "Start the cut-over");
  await expect(page.getByRole("button", { name: "They have moved" })).toBeVisible(JOB);
  await inspect(page);
  await press(page, "They have moved");
  await page.getByRole("button", { name: `Drop ${table} from east` }).click(JOB);
  await expect(page.getByText(`west has taken over ${table}, with every row.`)).toBeVisible(JOB);
  await inspect(page);
  expect([await totals("east", table), await totals("west", table)]).toEqual([undefined, expected]);
  await dropEverywhere(table);
});
