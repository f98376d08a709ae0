import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, lab, sample } from "./lab.ts";

test("a stopped partition pages, is acknowledged and repaired, and its table is checked", async ({ page, decant }) => {
  const table = sample("realtime", "--rows", "2000");
  const name = `${table}_REALTIME`;
  await decant.restartWith({ DECANT_ALERT_AFTER: "2s" });
  decant.registerLab();
  await page.goto(`/clusters/east/tables/${name}`);
  await expect(page.getByRole("status").getByText("Healthy")).toBeVisible({ timeout: 90_000 });
  await expect(page.locator("#partitions tbody td:last-child")).toHaveText(["0", "0", "0"], { timeout: 90_000 });

  lab("incident", "gave-up", table);
  await page.goto("/clusters/east");
  const notice = page.locator(".notice", { hasText: `${name} has stopped consuming` });
  await expect(notice.getByText("Acknowledge or silence")).toBeVisible({ timeout: 30_000 });
  await arrive(page, "Overview");
  await inspect(page);
  await notice.getByText("Acknowledge or silence").click();
  await expect(page.getByRole("cell", { name: "Paged" })).toBeVisible({ timeout: 30_000 });
  await page.getByLabel("Reason").fill("<b>Looking</b>");
  await press(page, "Save");
  await expect(page.getByRole("cell", { name: "Acknowledged by local: <b>Looking</b>" })).toBeVisible();
  await inspect(page);

  await page
    .locator(".notice", { hasText: `${name} has stopped` })
    .getByRole("button")
    .click();
  await arrive(page, `Repair ${name} on east`);
  await inspect(page);
  await press(page, "Repair");
  await expect(page.getByText("The job lost no row, and doubled none.")).toBeVisible({ timeout: 120_000 });
  await inspect(page);

  await follow(page, "See the table");
  await follow(page, "Check and repair");
  await press(page, "Plan a check");
  await arrive(page, `Check ${name} on east`);
  await press(page, "Check");
  await expect(page.getByText("are whole, and its replicas agree.")).toBeVisible({ timeout: 60_000 });
  await follow(page, "See the table");
  await expect(page.getByRole("cell", { name: "Passed" })).toHaveCount(2);
  await inspect(page);

  await follow(page, "Incidents");
  await expect(page.getByText("Acknowledged by local")).toBeVisible();
  await inspect(page);
  await dropEverywhere(table);
});
