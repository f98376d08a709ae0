import { expect } from "@playwright/test";
import { arrive, choosePassword, follow, inspect, PASSWORD, press, signIn, test } from "./fixtures.ts";
import { client, startProvider } from "./provider.ts";

test("without accounts, only the printed link or its key lets a browser in", async ({ page, decant, tolerated }) => {
  // An open page still asks for its events when its cookie is taken away.
  tolerated.push(/status of 401/);
  await page.context().clearCookies();
  await page.goto("/jobs?state=failed");
  await arrive(page, "Enter the key");
  await page.getByLabel("Key").fill("a guess");
  await press(page, "Open Decant");
  await expect(page.getByText("That is not the key.")).toBeVisible();
  await inspect(page);
  await page.getByLabel("Key").fill(decant.run("key"));
  await press(page, "Open Decant");
  await expect(page).toHaveURL("/jobs?state=failed");

  await page.context().clearCookies();
  await page.goto(decant.link());
  await arrive(page, "Connect your first cluster");
  expect(page.url()).not.toContain("key");
  await page.goto("/people");
  await arrive(page, "People");
  await press(page, "Make the first admin");
  await arrive(page, "Make the first admin");
  await page.getByLabel("Name").fill("first");
  await choosePassword(page, "Make the account");
  await arrive(page, "Connect your first cluster");
  expect(() => decant.run("key")).toThrow(/needs sign-in/);
});

test("the first admin comes from the printed link, signs in with a password, and makes a token", async ({
  page,
  decant,
}) => {
  await decant.restartWith({ DECANT_PUBLIC_URL: decant.url });
  await page.goto("/jobs");
  await arrive(page, "Sign in");
  await expect.poll(() => decant.printed).toContain("/welcome/");
  await page.goto(decant.printed.match(/http\S+\/welcome\/\w+/)?.[0] ?? "");
  await arrive(page, "Make the first admin");
  await inspect(page);
  await page.getByLabel("Name").fill("first");
  await choosePassword(page, "Make the account");
  await arrive(page, "Connect your first cluster");

  await page.getByTitle("Your account").click();
  await arrive(page, "first");
  await page.getByLabel("What it is for").fill("Nightly top-up");
  await press(page, "Make a token");
  decant.token = await page.locator(".issued").innerText();
  expect(decant.run("user", "list")).toMatch(/first +admin/);
  await expect(page.getByRole("row", { name: /Nightly top-up/ })).toBeVisible();
  await inspect(page);
  await page.getByRole("button", { name: /Revoke/ }).click();
  await expect(page.getByRole("row", { name: /Nightly top-up/ })).toBeHidden();
  expect(() => decant.run("user", "list")).toThrow(/needs sign-in/);

  await press(page, "Sign out");
  await arrive(page, "Sign in");
  await page.goto("/audit?action=signed_in");
  await signIn(page, "first", "not the password");
  await expect(page.getByRole("alert")).toContainText("The name or the password is wrong.");
  await signIn(page, " First ", PASSWORD);
  await arrive(page, "Audit log");
  await expect(page.getByRole("row", { name: /first.*Signed in/ })).toHaveCount(2);
});

test("an identity provider signs people in, and their groups decide their role", async ({
  page,
  decant,
  tolerated,
}) => {
  tolerated.push(/status of 403/);
  const { issuer, server } = await startProvider(`${decant.url}/sign-in/callback`);
  const enter = async (account: string) => {
    await page.context().clearCookies();
    await page.goto("/jobs?state=failed");
    await follow(page, "Sign in with Lab ID");
    await page.getByLabel("Account").fill(account);
    await press(page, "Continue");
  };
  try {
    await decant.restartWith({
      DECANT_OIDC__NAME: "Lab ID",
      DECANT_OIDC__ISSUER: `${issuer}/`,
      DECANT_OIDC__CLIENT_ID: client.client_id,
      DECANT_OIDC__CLIENT_SECRET: client.client_secret,
      DECANT_OIDC__SCOPES: "profile groups",
      DECANT_OIDC__ROLES__STAFF: "viewer",
      DECANT_OIDC__ROLES__ONCALL: "operator:east",
    });
    await enter("guest");
    await arrive(page, "Sign in");
    await expect(page.getByText("None of your groups has a role")).toBeVisible();
    await inspect(page);

    await enter("staff.oncall");
    await arrive(page, "Jobs");
    await expect(page).toHaveURL("/jobs?state=failed");
    await expect(page.getByTitle("Your account")).toHaveText(/staff\.oncall\s*Operator of east/);
    await page.goto("/people");
    await arrive(page, "Not for your role");

    await page.context().clearCookies();
    await page.goto("/sign-in/callback?code=made-up&state=made-up");
    await expect(page.getByText("This sign-in is too old, or did not begin")).toBeVisible();
  } finally {
    server.close();
    server.closeAllConnections();
  }
});
