import { execSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, sample } from "./lab.ts";

test("servers are checked, and a replacement is led up to its swap and abandoned", async ({ page, decant }) => {
  const table = sample("offline", "--days", "6", "--rows-per-day", "100");
  decant.registerLab();
  await page.goto("/clusters/east/servers/Server_east_1");
  await follow(page, "Safe to stop?");
  await expect(page.getByText("It is safe to stop Server_east_1.")).toBeVisible();
  await follow(page, "Server_east_2");
  await expect(page.getByText("It is not safe to stop Server_east_1 and Server_east_2.")).toBeVisible();
  await arrive(page, "Replace a server");
  await inspect(page);
  await follow(page, "Server_east_1");
  await expect(page.getByText("It is safe to stop Server_east_2.")).toBeVisible();
  await press(page, "Plan a replacement");
  await arrive(page, "Replace Server_east_2 on east");
  await inspect(page);
  await press(page, "Start replacement");

  await expect(page.getByText("Run the predownload on the new host.").first()).toBeVisible();
  await arrive(page, "Replace Server_east_2 on east");
  await inspect(page);
  const command = await page.locator("pre").innerText();
  await follow(page, "Kubernetes");
  await expect(page.locator("pre")).toContainText('"--instance=Server_east_2"');
  const folder = mkdtempSync(join(tmpdir(), "decant-"));
  const path = `${dirname(process.env.DECANT_BIN ?? "")}:${process.env.PATH}`;
  execSync(command.replace(/--data-dir \S+/, `--data-dir ${folder}`), { env: { ...process.env, PATH: path } });
  expect(readdirSync(join(folder, `${table}_OFFLINE`))).toHaveLength(4);
  rmSync(folder, { recursive: true });

  await expect(page.getByText("Stop the old server now").first()).toBeVisible({ timeout: 60_000 });
  await press(page, "Cancel");
  await press(page, "Cancel the job");
  await expect(page.getByText("Put the old server back in routing")).toBeVisible();
  await dropEverywhere(table);
});
