import { expect } from "@playwright/test";
import { arrive, choosePassword, follow, inspect, PASSWORD, press, signIn, test } from "./fixtures.ts";
import { dropEverywhere, sample, totals } from "./lab.ts";

// It runs under a path prefix, so that it also finds any address that lacks one.
test("a copy to a protected cluster waits for a second person", async ({ page, decant, browser }) => {
  const table = sample("offline", "--days", "2");
  const second = await (await browser.newContext()).newPage();
  try {
    await decant.restartWith({ DECANT_PUBLIC_URL: `${decant.url}/ops/decant` });
    const strays: string[] = [];
    page.on("request", (request) => request.url().startsWith(decant.url) || strays.push(request.url()));
    decant.appoint("asker", PASSWORD);
    decant.registerLab();
    await page.goto(`${decant.url}/clusters/west/connection`);
    await signIn(page, "asker", PASSWORD);
    await arrive(page, "Connection to west");
    await page.getByRole("radio", { name: /^Protected/ }).check();
    await press(page, "Save the mode");
    await expect(page.getByText("west is protected now.")).toBeVisible();
    await inspect(page);

    await follow(page, "People");
    await arrive(page, "People");
    await press(page, "Add a person");
    const dialog = page.getByRole("dialog", { name: "Add a person" });
    await dialog.getByLabel("Name").fill("approver");
    await dialog.getByRole("radio", { name: /^Operator of some/ }).check();
    await dialog.getByRole("checkbox", { name: "east" }).check();
    await dialog.getByRole("checkbox", { name: "west" }).check();
    await press(page, "Add, and make their link");
    await second.goto(await page.locator(".issued").innerText());
    await inspect(page);
    await page.keyboard.press("Escape");
    await expect(page.getByRole("row", { name: /approver Operator of east, west/ })).toBeVisible();
    await inspect(page);
    await arrive(second, "Choose your password");
    await choosePassword(second, "Save and sign in");
    await second.getByRole("navigation").getByRole("link", { name: /^Jobs/ }).click();

    const mapping = ["--broker-tenant", "shop", "--server-tenant", "shop", "--tag", "hdd_OFFLINE=cold_OFFLINE"];
    const plan = JSON.parse(decant.run("copy", table, "--from", "east", "--to", "west", ...mapping, "--json"));
    await page.goto(`${decant.url}/plans/${plan.id}`);
    await arrive(page, plan.title);
    await expect(page.getByRole("button", { name: "Start copy", disabled: false })).toHaveCount(0);
    await press(page, "Ask for approval");
    await expect(page.getByText("Waiting for a second person.")).toBeVisible();
    await expect(page.getByRole("button", { name: "Approve" })).toHaveCount(0);

    await follow(second, "Review the plan");
    await arrive(second, plan.title);
    await inspect(second);
    expect(await totals("west", table)).toBeUndefined();
    await press(second, "Approve");
    await expect(page.getByText(/approver approved on/)).toBeVisible();
    await press(page, "Start copy");
    await expect(page.getByText("Verified", { exact: true }).first()).toBeVisible({ timeout: 120_000 });
    expect(await totals("west", table)).toEqual(await totals("east", table));

    await follow(page, "Audit log");
    await arrive(page, "Audit log");
    await expect(page.getByRole("row", { name: /approver.*Approved/ })).toBeVisible();
    await expect(page.getByRole("row", { name: /asker.*Wrote.*west.*POST \/tables/ }).first()).toBeVisible();
    await inspect(page);

    // One page of each kind, by the shape of its address.
    const [todo, shapes] = [[page.url()], new Set<string>()];
    for (const url of todo) {
      const html = await (await page.request.get(url)).text();
      for (const [, path = ""] of html.matchAll(/ (?:href|src|action)="(\/[^"]*)"/g)) {
        const shape = path.replace(/\?.*/, "").replace(/(tables|servers|jobs|plans|copy)\/[^/]+/, "$1/*");
        if (!path.startsWith("/ops/decant/")) {
          strays.push(`${path} on ${url}`);
        } else if (!shapes.has(shape) && !/actions|assets/.test(path)) {
          shapes.add(shape);
          todo.push(new URL(path.replaceAll("&amp;", "&"), url).href);
        }
      }
    }
    expect(shapes.size).toBeGreaterThan(20);
    expect(strays).toEqual([]);
  } finally {
    await second.context().close();
    await dropEverywhere(table);
  }
});
