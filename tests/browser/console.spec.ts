import { expect } from "@playwright/test";
import { arrive, inspect, press, test } from "./fixtures.ts";
import { addresses } from "./lab.ts";

const east = addresses.clusters.east;

test("the first page asks for a cluster, and tests it", async ({ page }) => {
  await page.goto("/");
  await arrive(page, "Connect your first cluster");
  await page.getByLabel("Name").fill("east");
  await page.getByLabel("Controller").fill(east.broker);
  await press(page, "Test and connect");
  await expect(page.getByRole("alert")).toContainText("east was not saved");

  await page.getByLabel("Controller").fill(` ${east.controller.replace("http://", "")}/#/tables `);
  await press(page, "Test the connection");
  await expect(page.getByRole("row", { name: /Version Passed Pinot \d/ })).toBeVisible();
  await expect(page.getByRole("row", { name: "Writing Passed Allowed" })).toBeVisible();
  await inspect(page);
  // The page hears of the new cluster before the form has its answer, and must leave the next page to the form.
  await page.route("**/actions/clusters/save", async (route) => {
    const overview = page.waitForResponse(/\/clusters\/east$/);
    const response = await route.fetch();
    await (await overview).finished();
    await route.fulfill({ response });
  });
  await press(page, "Test and connect");

  await arrive(page, "Connection to east");
  await expect(page.getByLabel("Controller")).toHaveValue(east.controller);
  await page.getByRole("navigation").getByRole("link", { name: "Clusters" }).click();
  await arrive(page, "Clusters");
  await inspect(page);
  await page.goBack();
  await press(page, "Remove");
  await press(page, "Remove the cluster");
  await arrive(page, "Connect your first cluster");
});

test("pages and forms work before the WebAssembly arrives", async ({ page }) => {
  await page.route("**/*.wasm", () => {});
  await page.goto("/");
  await page.getByLabel("Name").fill("two words");
  await page.getByLabel("Controller").fill(east.controller);
  await press(page, "Test and connect");
  await expect(page.getByText("Name the cluster with")).toBeVisible();
  await page.getByLabel("Name").fill("east");
  await page.getByLabel("Controller").fill(east.controller);
  await press(page, "Test and connect");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Connection to east");
});

test("a chosen theme is drawn by the server from then on", async ({ page }) => {
  await page.goto("/jobs");
  await arrive(page, "Jobs");
  await press(page, "Dark");
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(23, 20, 22)");
  expect(await (await page.request.get("/jobs")).text()).toContain('data-theme="dark"');
});

test("a page says when the console is away, and recovers by itself", async ({ page, decant, tolerated }) => {
  tolerated.push(/net::ERR_/);
  await page.goto("/jobs");
  await arrive(page, "Jobs");
  await decant.stop();
  await expect(page.getByText("this page may be out of date")).toBeVisible();
  await decant.start();
  await expect(page.getByText("this page may be out of date")).toBeHidden();
});

test("names stay text, and times are in the reader's zone", async ({ page, decant, tolerated }) => {
  tolerated.push(/status of 404/);
  decant.registerLab();
  const table = "a</title><img src=x>&amp;'\"b";
  const reply = await page.request.post("/api/v1/plans", {
    data: { operation: "copy", intent: { table, from: "east", to: "west" } },
  });
  const plan = await reply.json();
  await page.goto(`/plans/${plan.id}/`);
  await arrive(page, `Copy ${table} from east to west`);
  await expect(page).toHaveTitle(`Copy ${table} from east to west · Decant`);
  const inTokyo = new Date(plan.created_at).toLocaleTimeString("en-GB", { timeZone: "Asia/Tokyo", timeStyle: "short" });
  await expect(page.locator("time")).toContainText(inTokyo);
  await expect(page.locator("time")).toHaveAttribute("title", /UTC$/);

  expect((await page.goto(`/jobs/${encodeURIComponent(table)}`))?.status()).toBe(404);
  await arrive(page, "Not found");
  await expect(page.locator("img")).toHaveCount(0);
});
