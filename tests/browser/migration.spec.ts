import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, lab, sample, totals } from "./lab.ts";

test("two tables are migrated shallowly, then one is compared, made deep and topped up", async ({ page, decant }) => {
  const tables = [sample("offline", "--days", "3"), sample("offline", "--days", "2")] as const;
  const [table] = tables;
  decant.registerLab();
  await page.goto("/copy");
  await follow(page, "Many tables");
  await arrive(page, "Migrate tables");
  await press(page, "Make the plan");
  await expect(page.getByRole("alert")).toContainText("from 1 to 200 tables");
  for (const name of tables) {
    // The first keeps its tick through the search for the second.
    await page.getByRole("searchbox").fill(name);
    await expect(page).toHaveURL(new RegExp(`q=${name}`));
    await page.getByRole("checkbox", { name }).check();
  }
  await page.getByLabel("Broker tenant").selectOption("shop");
  await page.getByLabel("Server tenant").selectOption("shop");
  await page.getByLabel("Tag for hdd_OFFLINE").selectOption("cold_OFFLINE");
  await page.getByLabel("How files travel").selectOption("shallow");
  await inspect(page);
  await press(page, "Make the plan");

  await arrive(page, "Migrate 2 tables from east to west");
  await expect(page.getByRole("row", { name: "tenants.server retail shop All" })).toBeVisible();
  await inspect(page);
  await page.getByLabel("I have read the warning").check();
  await press(page, "Start migration");
  await expect(page.getByText("2 tables are on west")).toBeVisible({ timeout: 120_000 });
  await inspect(page);

  await follow(page, table);
  await arrive(page, `Copy ${table} from east to west`);
  const copy = page.url();
  await inspect(page);
  await press(page, "Make it deep");
  await arrive(page, `Give ${table} on west files of its own`);
  await press(page, "Make it deep");
  await expect(page.getByText("no longer depends on east")).toBeVisible({ timeout: 60_000 });

  lab("push", table, "--days", "1", "--prefix", "late");
  await expect.poll(async () => (await totals("east", table))?.[0]).toBe(8000);
  await page.goto(copy);
  await follow(page, "Compare");
  await arrive(page, "Compare two tables");
  await press(page, "Compare");
  await expect(page.getByText("Their answers differ in 1 of 3 days.")).toBeVisible();
  await expect(page.getByRole("row", { name: /Differs 4,000 2,000/ })).toBeVisible();
  await inspect(page);

  await page.goto(copy);
  await arrive(page, `Copy ${table} from east to west`);
  await press(page, "Plan a top-up");
  await arrive(page, `Top up ${table} on west from east`);
  await expect(page.getByRole("row", { name: /New on the source 1 2,000/ })).toBeVisible();
  await inspect(page);
  await press(page, "Start top-up");
  await expect(page.getByText("are those of east again")).toBeVisible({ timeout: 60_000 });
  expect(await totals("west", table)).toEqual(await totals("east", table));
  await Promise.all(tables.map(dropEverywhere));
});

test("a comparison that runs as a job shows the rows that differ", async ({ page, decant }) => {
  const table = sample("offline", "--days", "2", "--rows-per-day", "40");
  decant.registerLab();
  const mapping = ["--broker-tenant", "shop", "--server-tenant", "shop", "--tag", "hdd_OFFLINE=cold_OFFLINE"];
  decant.run("copy", table, "--from", "east", "--to", "west", ...mapping, "--apply");
  // The same ids, at other times.
  lab("push", table, "--cluster", "west", "--days", "1", "--rows-per-day", "38");
  await expect.poll(async () => (await totals("west", table))?.[0]).toBe(78);

  const intent = { table, from: "east", to: "west" };
  const plan = await page.request.post("/api/v1/plans", { data: { operation: "compare", intent } });
  await page.goto(`/plans/${(await plan.json()).id}`);
  await arrive(page, `Compare ${table} on east with ${table} on west`);
  await inspect(page);
  await press(page, "Compare");
  await expect(page.getByRole("heading", { name: "Rows that differ" })).toBeVisible({ timeout: 60_000 });
  await expect(page.locator(".row-pairs mark")).toHaveCount(74);
  await expect(page.getByText("No such row")).toHaveCount(2);
  await inspect(page);
  await dropEverywhere(table);
});
