import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, sample } from "./lab.ts";

test("a policy is edited with a live preview, scheduled, and applied", async ({ page, decant }) => {
  const table = sample("offline", "--days", "20", "--rows-per-day", "100");
  decant.registerLab();
  await page.goto("/jobs");
  await follow(page, "Tiers");
  await arrive(page, "Tiers");
  await inspect(page);
  await follow(page, `${table}_OFFLINE`);
  await arrive(page, `${table}_OFFLINE`);
  await expect(page.getByText("Every replica is where it should be.")).toBeVisible();
  await inspect(page);
  await follow(page, "Edit the policy");
  await arrive(page, `Tier policy of ${table}_OFFLINE`);

  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  const counts = page.getByRole("region", { name: "Preview" }).locator(".figure");
  await expect(counts).toHaveText(["0 segments", "20 segments"]);
  await page.getByLabel("Older than").fill("5d");
  await expect(counts).toHaveText(["15 segments", "5 segments"]);
  await expect(page.locator(".boundary")).toHaveText("← cold");
  await page.getByLabel("Older than").fill("5 weeks");
  await expect(page.getByText("Write the age of cold")).toBeVisible();
  // The page's event stream may open after the page has arrived.
  expect(requests.filter((url) => !url.includes("/tiers/edit") && !url.includes("/events?"))).toEqual([]);

  await page.getByText("As JSON").click();
  const pasted = { name: "old", segmentSelectorType: "time", segmentAge: "9d", serverTag: "none_OFFLINE", note: 1 };
  await page.getByLabel("Policy as JSON").fill(JSON.stringify([pasted]));
  await expect(page.getByText("No server has the tag none_OFFLINE.")).toBeVisible();
  await page.getByLabel("Server tag").selectOption("hdd_OFFLINE");
  await press(page, "Add a tier");
  const second = page.getByRole("group", { name: "Tier 2" });
  await second.getByLabel("Older than").pressSequentially("1");
  await second.getByLabel("Older than").fill("14d");
  await expect(counts).toHaveText(["6 segments", "5 segments", "9 segments"]);
  await page.getByLabel(/^Room on Server_east_1/).fill("0.0002");
  await expect(page.getByText(/overflows on \d{4}-/)).toBeVisible();
  const download = page.waitForEvent("download");
  await follow(page, "Download it");
  const downloaded = JSON.parse(readFileSync(await (await download).path(), "utf8"));
  expect(downloaded[0]).toMatchObject({ note: 1 });
  await inspect(page);
  // Pinot would drop that key, which draws a warning.
  await page.getByLabel("Policy as JSON").fill(JSON.stringify([{ ...downloaded[0], note: undefined }, downloaded[1]]));
  await press(page, "Make the plan");

  await arrive(page, `Change the tiers of ${table}_OFFLINE on east`);
  await expect(page.getByRole("row", { name: /^old hdd_OFFLINE 5 / })).toBeVisible();
  await page.getByText("Run it later").click();
  await expect(page.getByLabel("In the time zone")).toHaveValue("Asia/Tokyo");
  await page.getByLabel("Begin at").fill("2099-01-01T09:00");
  await inspect(page);
  await press(page, "Apply the policy");
  await expect(page.getByText("It goes on at Thu 1 Jan 00:00 UTC.").first()).toBeVisible();
  await arrive(page, /Change the tiers/);
  await press(page, "Cancel");
  await press(page, "Cancel the job");
  await expect(page.getByText("Cancelled.", { exact: true })).toBeVisible();
  await follow(page, "see the plan");
  await press(page, "Plan again");
  await press(page, "Apply the policy");
  await expect(page.getByText("is on its tier's servers")).toBeVisible({ timeout: 90_000 });
  await dropEverywhere(table);
});
