import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, sample } from "./lab.ts";

test("a restart and a retirement are planned, and a restart is led up to its first wave", async ({ page, decant }) => {
  const table = sample("offline", "--days", "3", "--rows-per-day", "100");
  decant.registerLab();
  await page.goto("/clusters/east/servers");
  await follow(page, "Retire servers");
  await arrive(page, "Retire servers");
  await inspect(page);
  await page.getByLabel("Server_east_3").check();
  await press(page, "Make the plan");
  await arrive(page, "Retire Server_east_3 on east");
  await inspect(page);

  await follow(page, "Servers");
  await follow(page, "Restart");
  await arrive(page, "Restart");
  await inspect(page);
  await press(page, "Make the plan");
  await arrive(page, "Restart all instances on east");
  await expect(page.getByText("The cluster has a single live controller")).toBeVisible();
  await inspect(page);

  await page.goto("/clusters/east/servers/Server_east_1");
  await inspect(page);
  await page.getByRole("main").getByRole("link", { name: "Restart" }).click();
  await arrive(page, "Restart");
  await page.getByLabel("Instances", { exact: true }).fill("east_1, east_2");
  await press(page, "Make the plan");
  await arrive(page, "Restart Server_east_1 and Server_east_2 on east");
  await press(page, "Start restart");
  await expect(page.getByText(/Restart Server_east_[12] now/).first()).toBeVisible({ timeout: 60_000 });
  await inspect(page);
  await press(page, "Cancel");
  await press(page, "Cancel the job");
  await expect(page.getByText(/Put Server_east_[12] back in routing/)).toBeVisible();
  await dropEverywhere(table);
});
