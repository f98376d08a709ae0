import { readFileSync } from "node:fs";
import { expect, type Locator } from "@playwright/test";
import { arrive, inspect, press, saved, test } from "./fixtures.ts";
import { dropEverywhere, sample, totals, trickle } from "./lab.ts";

test("a realtime table is copied, verified and undone by clicking", async ({ page, decant }) => {
  const table = sample("realtime", "--rows", "9000");
  const rows = trickle(table);
  try {
    decant.registerLab();
    await page.goto("/jobs");
    await page.getByRole("navigation").getByRole("link", { name: "Copy a table" }).click();
    await arrive(page, "Copy a table");
    await page.getByRole("searchbox", { name: "Find a table" }).fill(table.toUpperCase());
    await expect(page.getByRole("radio")).toHaveCount(1);
    await page.getByRole("radio", { name: table }).check();
    await inspect(page);
    await press(page, "Continue");

    await arrive(page, `Copy ${table} from east`);
    await expect(page.getByLabel("Server tenant")).toHaveValue("shop");
    await inspect(page);
    await press(page, "Continue");

    await expect(page.getByRole("radio", { name: "The whole table" })).toBeChecked();
    await inspect(page);
    await press(page, "Make the plan");

    await expect(page).toHaveURL(/\/plans\//);
    await arrive(page, `Copy ${table} from east to west`);
    await expect(page.getByRole("row", { name: /tenants\. ?server retail shop Your choice/ })).toBeVisible();
    await expect(page.getByRole("row", { name: /jaas.*Same, hidden/ })).toBeVisible();
    await inspect(page);
    await page.getByRole("link", { name: "Side by side" }).click();
    await expect(page.locator("ins", { hasText: '"server": "shop"' })).toBeVisible();
    await page.getByRole("link", { name: "With calls" }).click();
    await expect(page.getByText(`POST /tables/${table}/pauseConsumption`)).toBeVisible();
    expect(await totals("west", table)).toBeUndefined();
    await press(page, "Start copy");

    await expect(page.getByRole("button", { name: "Pause" })).toBeVisible();
    await page.evaluate(() => Object.assign(window, { neverReloaded: true }));
    await expect(page.getByText("with no row lost or doubled")).toBeVisible({ timeout: 180_000 });
    await expect(page.getByText(/^100%/)).toBeVisible();
    expect(await page.evaluate(() => "neverReloaded" in window)).toBe(true);
    await inspect(page);
  } finally {
    rows.kill();
  }
  await expect(async () => {
    const [east, west] = [await totals("east", table), await totals("west", table)];
    expect(west).toEqual(east);
    expect(west?.[0]).toBeGreaterThan(9000);
    expect(west?.[0]).toBe(west?.[1]);
  }).toPass({ timeout: 60_000 });

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download the receipt" }).click();
  const receipt = JSON.parse(readFileSync(await (await download).path(), "utf8"));
  expect(receipt.checks.map((check: { outcome: string }) => check.outcome)).toEqual(Array(8).fill("passed"));

  // This button arrived with a live update, so using it shows that late islands wake too.
  await press(page, "Plan an undo");
  await arrive(page, `Undo the copy of ${table} on west`);
  await page.getByLabel("to confirm").fill("something else");
  await press(page, "Drop the copy");
  await expect(page.getByRole("alert").getByText(`Type ${table} to confirm.`)).toBeVisible();
  await page.getByLabel("to confirm").fill(table);
  await press(page, "Drop the copy");
  await expect(page.getByText("is gone, and the source is still there")).toBeVisible({ timeout: 60_000 });

  await page.getByRole("navigation").getByRole("link", { name: "Jobs" }).click();
  await arrive(page, "Jobs");
  await expect(page.getByRole("row", { name: /Verified/ })).toHaveCount(2);
  await page.getByLabel("Operation").selectOption("Undo a copy");
  await expect(page.getByRole("row", { name: /Verified/ })).toHaveCount(1);
  await page.reload();
  await expect(page.getByRole("row", { name: /Verified/ })).toHaveText(/Undo the copy/);
  await inspect(page);
  await dropEverywhere(table);
});

test("a table is copied by keyboard alone", async ({ page, decant }) => {
  const table = sample("realtime", "--rows", "500");
  const tabTo = async (target: Locator) => {
    await expect(target).toBeVisible();
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      expect(presses, "Tab reaches it").toBeLessThan(60);
      await page.keyboard.press("Tab");
    }
  };
  const enter = async (role: "link" | "button", name: string, next: RegExp) => {
    await tabTo(page.getByRole(role, { name, exact: true }).first());
    await page.keyboard.press("Enter");
    await expect(page).toHaveURL(next);
    await arrive(page, /Copy/);
  };
  decant.registerLab();
  await page.goto("/jobs");
  await arrive(page, "Jobs");
  await enter("link", "Copy a table", /\/table/);
  await tabTo(page.getByRole("searchbox", { name: "Find a table" }));
  await page.keyboard.type(table);
  await expect(page.getByRole("radio")).toHaveCount(1);
  await tabTo(page.getByRole("radio", { name: table }));
  await page.keyboard.press("Space");
  await enter("button", "Continue", /\/destination$/);
  await enter("button", "Continue", /\/data$/);
  await enter("button", "Make the plan", /\/plans\//);
  await enter("button", "Start copy", /\/jobs\//);
  await expect(page.getByText("with no row lost or doubled")).toBeVisible({ timeout: 180_000 });
  expect(await totals("west", table)).toEqual(await totals("east", table));
  await dropEverywhere(table);
});

test("back, forward and reload keep what was entered, mistakes included", async ({ page, decant }) => {
  const table = sample("hybrid", "--rows", "2000", "--days", "5");
  decant.registerLab();
  await page.goto(`/copy?from=east&table=${table}`);
  await arrive(page, "Copy a table");
  await press(page, "Continue");
  await arrive(page, `Copy ${table} from east`);

  const name = page.getByLabel("Name on the target");
  await name.fill("two words");
  await press(page, "Continue");
  await expect(page.getByRole("alert")).toContainText("can hold letters, digits");
  await saved(page, () => name.fill(`${table}_b`));
  await page.reload();
  await expect(name).toHaveValue(`${table}_b`);

  await press(page, "Edit the config");
  await expect(page).toHaveURL(/config$/);
  await arrive(page, /Copy/);
  const editor = page.getByLabel("Table config as JSON");
  const original = await editor.inputValue();
  expect(original).toContain('"sasl.jaas.config": "••••••"');
  const broken = "{\n</textarea><img src=x> &amp;";
  await editor.fill(broken);
  await press(page, "Use this config");
  await expect(page.getByRole("alert")).toContainText("not valid at line 2, column 1");
  await page.reload();
  await arrive(page, /Copy/);
  await expect(editor).toHaveValue(broken);
  await inspect(page);
  const retention = '"retentionTimeUnit": "DAYS", "retentionTimeValue": "3", "timeColumnName"';
  await editor.fill(original.replace('"timeColumnName"', retention));
  await press(page, "Use this config");
  await expect(page.getByText("You have edited the target's config.")).toBeVisible();

  await press(page, "Continue");
  await expect(page).toHaveURL(/data$/);
  await arrive(page, /Copy/);
  await saved(page, () => page.getByLabel("Segments in transfer at once").fill("7"));
  await page.goBack();
  await expect(name).toHaveValue(`${table}_b`);
  await page.goForward();
  await expect(page.getByLabel("Segments in transfer at once")).toHaveValue("7");
  await press(page, "Make the plan");

  await expect(page.getByText("west has no live server tagged hdd_OFFLINE")).toBeVisible();
  await expect(page.getByRole("button", { name: "Start copy" })).toBeDisabled();
  await inspect(page);
  await page.getByRole("link", { name: "Destination" }).click();
  await page.getByLabel("Tag for tier cold").selectOption("cold_OFFLINE");
  await press(page, "Continue");
  await press(page, "Make the plan");

  await expect(page.getByRole("row", { name: /retentionTimeValue not set 3 Your edit/ })).toBeVisible();
  await expect(page.getByText(/retention will purge \d copied segments/)).toBeVisible();
  await expect(page.getByText("7 at a time")).toBeVisible();
  await press(page, "Start copy");
  await expect(page.getByLabel("I have read the warning")).toBeFocused();
  await page.getByLabel("I have read the warning").check();
  await press(page, "Start copy");

  await expect(page).toHaveURL(/\/jobs\//);
  await arrive(page, /Copy/);
  await press(page, "Pause");
  await expect(page.getByRole("button", { name: "Resume" })).toBeVisible();
  await press(page, "Cancel");
  await expect(page.getByRole("dialog")).toContainText("the target");
  await press(page, "Cancel the job");
  await expect(page.getByText("Cancelled.", { exact: true })).toBeVisible();
  await Promise.all([table, `${table}_b`].map(dropEverywhere));
});
