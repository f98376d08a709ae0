// Remakes the pictures in docs/ by using the demo. Run it with `./x screenshots`.
import { join } from "node:path";
import { expect, test } from "@playwright/test";
import { arrive, press } from "./fixtures.ts";

test("copy the demo's realtime table", async ({ page }) => {
  const shoot = (name: string) => page.screenshot({ path: join(import.meta.dirname, `../../docs/images/${name}.png`) });
  await page.goto("/copy");
  await page.getByRole("radio", { name: "orders", exact: true }).check();
  await press(page, "Continue");
  await arrive(page, "Copy orders from east");
  await press(page, "Continue");
  await press(page, "Make the plan");
  await expect(page).toHaveURL(/\/plans\//);
  await arrive(page, "Copy orders from east to west");
  await shoot("review");

  await press(page, "Start copy");
  await expect(page.getByText("with no row lost or doubled")).toBeVisible({ timeout: 180_000 });
  await page.emulateMedia({ colorScheme: "dark" });
  await shoot("receipt");
});
