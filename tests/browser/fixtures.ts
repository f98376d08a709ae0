// Every test gets a console of its own, and fails on any error or warning in the browser.
import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { Decant, lab } from "./lab.ts";

export const test = base.extend<{ decant: Decant; tolerated: RegExp[] }, { mendedLab: string }>({
  /** Playwright starts a new worker after each failure, which so removes what the failed test left. */
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  mendedLab: [async ({}, use) => use(lab("mend")), { scope: "worker", auto: true, timeout: 420_000 }],
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  decant: async ({}, use) => {
    const decant = new Decant();
    await decant.start();
    await use(decant);
    await decant.discard();
  },
  baseURL: async ({ decant }, use) => use(decant.url),
  /** It has followed the link that the console printed. */
  context: async ({ context, decant }, use) => {
    await context.request.get(decant.link(), { maxRedirects: 0 });
    await use(context);
  },
  /** A test adds the messages that it causes on purpose. */
  tolerated: [
    // Needing `decant` makes this end first, while the console still answers.
    async ({ page, decant: _ }, use) => {
      const [tolerated, complaints]: [RegExp[], string[]] = [[], []];
      page.on("pageerror", (error) => complaints.push(String(error)));
      page.on("console", (message) => {
        if (["error", "warning"].includes(message.type())) {
          complaints.push(message.text());
        }
      });
      await use(tolerated);
      expect(complaints.filter((text) => !tolerated.some((pattern) => pattern.test(text)))).toEqual([]);
    },
    { auto: true },
  ],
});

/** Waits for the page with this heading, and for its islands to wake. */
export async function arrive(page: Page, heading: string | RegExp): Promise<void> {
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(heading);
  await expect(page.locator("html[data-ready]")).toBeAttached();
}

export async function press(page: Page, name: string): Promise<void> {
  await page.getByRole("button", { name, exact: true }).click();
}

export async function follow(page: Page, name: string | RegExp): Promise<void> {
  await page.getByRole("link", { name, exact: true }).first().click();
}

export const PASSWORD = "a password for the tests";

export async function signIn(page: Page, name: string, password: string): Promise<void> {
  await arrive(page, "Sign in");
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await press(page, "Sign in");
}

export async function choosePassword(page: Page, button: string): Promise<void> {
  await page.getByLabel("New password").fill(PASSWORD);
  await page.getByLabel("The same again").fill(PASSWORD);
  await press(page, button);
}

/** Does something in a form that saves itself, and waits until it has. */
export async function saved(page: Page, action: () => Promise<unknown>): Promise<void> {
  await Promise.all([page.waitForResponse(/\/actions\//), action()]);
}

/** Keeps a picture of the whole page, if DECANT_SHOTS names a folder. */
async function keepPicture(page: Page, look: string): Promise<void> {
  if (process.env.DECANT_SHOTS) {
    const name = `${Date.now()} ${await page.title()} ${look}`.replace(/\W+/g, "-");
    await page.screenshot({ path: `${process.env.DECANT_SHOTS}/${name}.png`, fullPage: true });
  }
}

/** Fails on serious accessibility faults in either theme, and on a page wider than a phone. */
export async function inspect(page: Page): Promise<void> {
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    await keepPicture(page, colorScheme);
    const { violations } = await new AxeBuilder({ page }).analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`)).toEqual([]);
  }
  await page.setViewportSize({ width: 375, height: 800 });
  await keepPicture(page, "narrow");
  expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), page.url()).toBe(375);
  await page.setViewportSize({ width: 1440, height: 900 });
}
