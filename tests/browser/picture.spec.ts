import { expect, type Page } from "@playwright/test";
import { arrive, follow, inspect, test } from "./fixtures.ts";
import { dropEverywhere, sample, tellEast } from "./lab.ts";

let table: string;
test.beforeAll(() => {
  table = sample("hybrid", "--rows", "4000", "--days", "60", "--rows-per-day", "50", "--prefix", "a b+é#%&'");
});
test.afterAll(() => dropEverywhere(table));
test.beforeEach(({ decant }) => decant.registerLab());

/** Follows a link, then loads the same address directly. */
async function visit(page: Page, link: string | RegExp, heading: string | RegExp, sign: string | RegExp) {
  await follow(page, link);
  for (const again of [false, true]) {
    if (again) {
      await page.reload();
    }
    await expect(page.getByRole("main")).toContainText(sign);
    await arrive(page, heading);
  }
  await inspect(page);
}

test("every page of the picture opens by link and directly", async ({ page }) => {
  await page.goto("/jobs");
  await visit(page, "Overview", "Overview", "Largest tables");
  await visit(page, "Tables", "Tables", `${table}_REALTIME`);
  await visit(page, `${table}_REALTIME`, `${table}_REALTIME`, "Slowest replicas at");
  await expect(page.getByRole("row", { name: /^Partition 1 Healthy .* 0$/ })).toBeVisible();
  await visit(page, "Config and schema", `${table}_REALTIME`, '"sasl.jaas.config": "••••••"');
  await visit(page, /Offline half/, `${table}_OFFLINE`, "Segments over data time");
  await page.locator(".bars a").last().click();
  await expect(page.getByText("1 segment, out of 60")).toBeVisible();
  await visit(page, /^a b\+é#%&'_/, /^a b\+é#%&'_/, "segment.download.url");
  await visit(page, /^Server_east_/, /^Server_east_/, "Replicas serving");
  await visit(page, `${table}_OFFLINE`, `${table}_OFFLINE`, "out of 60");
  await visit(page, "Servers", "Servers", "Server_east_3");

  await page.goto(`/clusters/EAST/tables/${table.toUpperCase()}/segments/?health=healthy`);
  await expect(page).toHaveURL(new RegExp(`east/tables/${table}_REALTIME/segments\\?health=healthy$`));
  await follow(page, "Copy to another cluster");
  await expect(page.getByRole("radio", { name: table })).toBeChecked();
});

test("filters, order and page live in the address", async ({ page }) => {
  await page.goto(`/clusters/east/tables/${table}_OFFLINE/segments`);
  await arrive(page, `${table}_OFFLINE`);
  const first = page.locator("tbody a").first();
  const oldest = await first.innerText();
  await follow(page, "Newest row");
  await expect(first).not.toHaveText(oldest);
  await follow(page, "Next");
  await expect(page.getByText("51 to 60 of 60 segments")).toBeVisible();
  await page.reload();
  await expect(page.locator("tbody a").last()).toHaveText(oldest);
  await arrive(page, `${table}_OFFLINE`);
  await page.getByRole("searchbox").pressSequentially(oldest.toUpperCase().slice(5));
  await expect(page.locator("tbody a")).toHaveText([oldest]);
  await expect(page).toHaveURL(/\?q=.*&sort=-time$/);
  await page.getByLabel("Health").selectOption("In error");
  await expect(page.getByText("No segment matches these filters.")).toBeVisible();
});

test("an open page follows the cluster, over one event stream", async ({ page }) => {
  const streams: string[] = [];
  page.on("request", (request) => request.url().includes("/events") && streams.push(request.url()));
  await page.goto("/clusters/east");
  await arrive(page, "Overview");
  await tellEast("POST", `/tables/${table}/pauseConsumption`);
  await expect(page.getByText(`${table}_REALTIME is paused.`)).toBeVisible();
  await inspect(page);
  await tellEast("POST", `/tables/${table}/resumeConsumption`);
  await expect(page.getByText(`${table}_REALTIME is paused.`)).toBeHidden();
  expect(streams).toHaveLength(1);
});

test("the jump box and the cluster picker work by keyboard", async ({ page }) => {
  await page.goto("/clusters/east");
  await arrive(page, "Overview");
  await page.keyboard.press("/");
  await page.keyboard.type(table.toUpperCase());
  await expect(page.getByRole("dialog").getByRole("link")).toHaveCount(2);
  await inspect(page);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await arrive(page, `${table}_REALTIME`);

  await page.keyboard.press("Control+k");
  await page.keyboard.type("west_2\n");
  await arrive(page, "Server_west_2");
  await page.getByTitle("Switch to another cluster").press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/east\/servers$/);
  await page.goto("/jump?q=east_1");
  await visit(page, /^Server_east_1/, "Server_east_1", "Version");
});

test("a first visit loads at most 450 kB", async ({ page }) => {
  await page.goto("/clusters/east");
  await arrive(page, "Overview");
  const loaded = await page.evaluate(() =>
    (performance.getEntries() as PerformanceResourceTiming[]).map(({ name, transferSize }) => ({ name, transferSize })),
  );
  expect(loaded.some(({ name, transferSize }) => name.endsWith(".wasm") && transferSize > 10_000)).toBe(true);
  expect(loaded.reduce((sum, { transferSize }) => sum + (transferSize ?? 0), 0)).toBeLessThanOrEqual(450_000);
});
