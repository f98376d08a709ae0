// Clicks through the demo's guided list, and remakes the pictures in docs/ on the way. Run it with `./x screenshots`.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, type Page, test } from "@playwright/test";
import { arrive, follow, inspect, press } from "./fixtures.ts";

const ROOT = join(import.meta.dirname, "../..");
const JOB = { timeout: 180_000 };

test.describe.configure({ timeout: 400_000 });

test.beforeEach(({ context }) => context.request.get(process.env.DEMO_LINK ?? "", { maxRedirects: 0 }));

async function shoot(page: Page, name: string, colorScheme: "light" | "dark" = "light"): Promise<void> {
  await inspect(page);
  await page.emulateMedia({ colorScheme });
  await page.evaluate(() => scrollTo(0, 0));
  await page.screenshot({ path: join(ROOT, `docs/images/${name}.png`) });
}

function demo(...words: (string | number)[]): void {
  execFileSync(join(ROOT, "x"), ["demo", ...words.map(String)]);
}

/** Accepts the plan's warnings, if it has any. */
async function start(page: Page, button: string): Promise<void> {
  await expect(page).toHaveURL(/\/plans\//);
  await arrive(page, /./);
  await inspect(page);
  for (const consent of await page.getByLabel("I have read the warning").all()) {
    await consent.check();
  }
  await press(page, button);
}

async function verified(page: Page): Promise<void> {
  await expect(page.getByRole("status").filter({ hasText: "Verified" })).toBeVisible(JOB);
  await inspect(page);
}

async function open(page: Page, section: string): Promise<void> {
  await page.goto("/clusters/east");
  await follow(page, section);
  await arrive(page, section);
}

test("get paged, and repair the incident", async ({ page }) => {
  demo("incident");
  await open(page, "Overview");
  const notice = page.locator(".notice", { hasText: "orders_REALTIME has stopped consuming" });
  await expect(notice.getByText("Acknowledge or silence")).toBeVisible(JOB);
  await shoot(page, "overview");
  await notice.getByRole("button", { name: "Plan a repair" }).click();
  await start(page, "Repair");
  await verified(page);
});

test("copy a table", async ({ page }) => {
  await open(page, "Copy a table");
  await page.getByRole("radio", { name: "orders", exact: true }).check();
  await press(page, "Continue");
  await arrive(page, "Copy orders from east");
  await press(page, "Continue");
  await press(page, "Make the plan");
  await expect(page).toHaveURL(/\/plans\//);
  await arrive(page, "Copy orders from east to west");
  await shoot(page, "review");

  await press(page, "Start copy");
  await expect(page.getByText("with no row lost or doubled")).toBeVisible(JOB);
  await shoot(page, "receipt", "dark");
});

test("add a server, break the rebalance, share it and repair it", async ({ page }) => {
  demo("add", 4);
  await page.goto("/clusters/east/rebalance?table=history_OFFLINE");
  await arrive(page, "Rebalance");
  await press(page, "Make the plan");
  await arrive(page, /Rebalance history/);
  await shoot(page, "rebalance-plan");

  await page.getByRole("row", { name: "Batches of" }).getByRole("button").click();
  await expect(page.getByRole("row", { name: /^Batches of .* This plan$/ })).toBeVisible();
  await arrive(page, /Rebalance history/);
  await press(page, "Start rebalance");
  await expect(page.getByRole("img", { name: /^Replicas left to move/ })).toBeVisible();
  demo("freeze", 4);
  try {
    await expect(page.getByRole("status").filter({ hasText: "Stalled" })).toBeVisible(JOB);
    await shoot(page, "rebalance-stalled", "dark");
    await press(page, "Share");
    await press(page, "Make a link");
    await page.goto(await page.locator(".issued").innerText());
    await inspect(page);
  } finally {
    demo("thaw", 4);
  }
  await expect(page.getByText("is serving where it should be")).toBeVisible(JOB);
  await inspect(page);
});

test("add a cold tier", async ({ page }) => {
  await open(page, "Tiers");
  await follow(page, "history_OFFLINE");
  await follow(page, "Edit the policy");
  await arrive(page, /Tier policy/);
  await page.getByLabel("Older than").fill("14d");
  await shoot(page, "tier-editor");
  await press(page, "Make the plan");
  await arrive(page, /Change the tiers/);
  await inspect(page);
  await press(page, "Apply the policy");
  await expect(page.getByText("is on its tier's servers")).toBeVisible(JOB);
  await inspect(page);
});

test("add an index and a column", async ({ page }) => {
  await open(page, "Refresh");
  await page.getByLabel("Table", { exact: true }).selectOption("history_OFFLINE");
  await press(page, "Change its config or schema");
  await arrive(page, /Change/);
  await page.getByLabel("Range index on amount").check();
  await page.getByLabel("Name", { exact: true }).fill("channel");
  await press(page, "Make the plan");
  await arrive(page, "Refresh history on east");
  await shoot(page, "refresh-plan");
  await press(page, "Save and refresh");
  await expect(page.getByText("is up to date.")).toBeVisible(JOB);
  await inspect(page);
});

test("change a type, and restore it", async ({ page }) => {
  test.skip(!process.env.PINOT_HOME && !process.env.PINOT_CLASSPATH, "It needs a complete Pinot.");
  await page.goto("/clusters/east/tables/history_OFFLINE/refresh");
  await follow(page, "Change config or schema");
  await arrive(page, /Change/);
  await page.getByLabel("Type of amount").selectOption("LONG");
  await press(page, "Make the plan");
  await start(page, "Save and refresh");
  await verified(page);
  await press(page, "Plan a restore");
  await start(page, "Start restore");
  await verified(page);
});

test("replace a server", async ({ page }) => {
  await open(page, "Servers");
  await follow(page, "Server_east_1");
  await arrive(page, "Server_east_1");
  await press(page, "Plan a replacement");
  await arrive(page, /Replace/);
  await press(page, "Start replacement");
  await expect(page.getByRole("button", { name: "Go on without it" })).toBeVisible();
  await expect(page.getByRole("status").filter({ hasText: "Waiting" })).toBeVisible();
  await shoot(page, "replace");
  demo("replace", 1);
  await expect(page.getByRole("status").filter({ hasText: "Verified" })).toBeVisible(JOB);
  await inspect(page);
});

test("restart east", async ({ page }) => {
  test.setTimeout(900_000);
  await open(page, "Servers");
  await follow(page, "Restart");
  await arrive(page, "Restart");
  await press(page, "Make the plan");
  await arrive(page, "Restart all instances on east");
  await shoot(page, "restart-plan");
  await page.getByRole("checkbox").first().check();
  await press(page, "Start restart");
  await expect(page.getByText("Restarting", { exact: true })).toBeVisible(JOB);
  await inspect(page);
  await expect(page.getByRole("status").filter({ hasText: "Verified" })).toBeVisible({ timeout: 800_000 });
  await inspect(page);
});

test("retire a server", async ({ page }) => {
  await open(page, "Servers");
  await follow(page, "Retire servers");
  await arrive(page, "Retire servers");
  await page.getByLabel("Server_east_4").check();
  await press(page, "Make the plan");
  await start(page, "Start retirement");
  await expect(page.getByText(/Stop Server_east_4/).first()).toBeVisible(JOB);
  await inspect(page);
  demo("kill", 4);
  await verified(page);
});

test("take a snapshot, lose the table and recover it", async ({ page }) => {
  await open(page, "Snapshots");
  await page.getByRole("combobox", { name: "Of" }).selectOption("history");
  await page.getByRole("combobox", { name: "Store" }).selectOption("vault");
  await press(page, "Plan a snapshot");
  await start(page, "Take the snapshot");
  await verified(page);
  demo("drop");
  await open(page, "Overview");
  await page.getByRole("button", { name: "Plan a recovery" }).click(JOB);
  await start(page, "Recover");
  await verified(page);
});

test("migrate two tables, and cut over", async ({ page }) => {
  await open(page, "Copy a table");
  await follow(page, "Many tables");
  await arrive(page, "Migrate tables");
  for (const name of ["history", "payments"]) {
    await page.getByRole("checkbox", { name }).check();
  }
  await page.getByLabel("Broker tenant").selectOption("shop");
  await page.getByLabel("Server tenant").selectOption("shop");
  await page.getByLabel("Tag for hdd_OFFLINE").selectOption("cold_OFFLINE");
  await press(page, "Make the plan");
  await start(page, "Start migration");
  await verified(page);
  await press(page, "Plan the cut-over");
  await arrive(page, /^Cut/);
  await page.getByLabel("Grace period").fill("2s");
  await press(page, "Plan with these");
  await expect(page.getByText("Keep the way back open for 2 s")).toBeVisible();
  await arrive(page, /^Cut/);
  await page.locator("#start").getByRole("textbox").first().fill("east");
  await start(page, "Start the cut-over");
  await page.getByRole("button", { name: "They have moved" }).click(JOB);
  await page.getByRole("button", { name: /^Drop .* from east/ }).click(JOB);
  await verified(page);
});

test("look back on the week", async ({ page }) => {
  await open(page, "Jobs");
  await inspect(page);
  await follow(page, "Tables");
  await follow(page, "orders_REALTIME");
  await arrive(page, "orders_REALTIME");
  await shoot(page, "table");
});
