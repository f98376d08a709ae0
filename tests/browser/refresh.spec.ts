import { expect } from "@playwright/test";
import { arrive, follow, inspect, press, test } from "./fixtures.ts";
import { dropEverywhere, sample } from "./lab.ts";

test("a column and an index are added in the form, reloaded, and can be taken back", async ({ page, decant }) => {
  const table = sample("offline", "--days", "4", "--rows-per-day", "100");
  const name = `${table}_OFFLINE`;
  decant.registerLab();
  await page.goto("/jobs");
  await follow(page, "Refresh");
  await arrive(page, "Refresh");
  await inspect(page);
  await page.goto(`/clusters/east/tables/${name}/refresh`);
  await expect(page.getByText("Every loaded copy is current.")).toBeVisible();
  await inspect(page);
  await follow(page, "Change config or schema");
  await arrive(page, `Change ${name}`);

  await follow(page, "Edit as JSON instead");
  await expect(page).toHaveURL(/view=json/);
  await arrive(page, `Change ${name}`);
  await inspect(page);
  const schema = page.getByLabel("Schema as JSON");
  await schema.fill('{\n  "schemaName": oops,\n  "other": 1\n}');
  await press(page, "Make the plan");
  await expect(schema).toBeFocused();
  const shown = (area: HTMLTextAreaElement) => [
    area.value.slice(area.selectionStart, area.selectionEnd),
    area.validationMessage,
  ];
  expect(await schema.evaluate(shown)).toEqual(['  "schemaName": oops,', expect.stringContaining("line 2, column 17")]);

  await follow(page, "Use the form instead");
  await page.getByLabel("Range index on amount").check();
  await arrive(page, `Change ${name}`);
  await page.getByLabel("Default value").fill("<b>web</b>");
  await press(page, "Make the plan");
  await expect(page.getByText("Give the new column a name.")).toBeVisible();
  await page.getByLabel("Name", { exact: true }).fill(" channel ");
  await inspect(page);
  await press(page, "Make the plan");

  await arrive(page, `Refresh ${table} on east`);
  await expect(page.getByRole("row", { name: /^Range index added to amount Reload 4 / })).toBeVisible();
  await expect(page.getByRole("row", { name: /^Column channel added Reload 4 / })).toBeVisible();
  await expect(page.getByText("<b>web</b>")).toBeVisible();
  await inspect(page);
  await press(page, "Save and refresh");
  await expect(page.getByText(`Every replica of ${name} is up to date.`)).toBeVisible({ timeout: 90_000 });
  await expect(page.getByText(/it went from .* \(\+/).first()).toBeVisible();

  await page.goto(`/clusters/east/tables/${name}/versions`);
  await arrive(page, name);
  await inspect(page);
  await press(page, "Plan going back to 1");
  await expect(page.getByRole("row", { name: /^Range index removed from amount/ })).toBeVisible();
  await expect(page.getByText("Queries that use channel will fail.")).toBeVisible();
  await expect(page.getByRole("region", { name: "What each change takes" }).getByRole("row")).toHaveCount(3);
  await dropEverywhere(table);
});
