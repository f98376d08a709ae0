import { expect } from "@playwright/test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { PASSWORD, test } from "./fixtures.ts";
import { addresses, dropEverywhere, sample } from "./lab.ts";

test("real requests and replies fit the OpenAPI document", async ({ request, decant }) => {
  const table = sample("offline", "--days", "2");
  try {
    decant.appoint("first", PASSWORD);
    decant.registerLab();
    const headers = { authorization: `Bearer ${decant.token}` };
    const document = await (await request.get("/api/v1/openapi.json", { headers })).json();
    const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(document, "api");
    const names: Record<string, string> = { cluster: "east", table, name: "second", server: "Server_east_1" };
    const called = new Set<string>();

    const call = async (method: string, route: string, data?: object, status = 200) => {
      const [pattern = "", query = ""] = route.split("?");
      const path = pattern.replace(/\{(\w+)\}/g, (_, name) => names[name] ?? "");
      const reply = await request.fetch(`/api/v1${path}?${query}`, { method, headers, data });
      const body = await reply.json();
      expect(reply.status(), `${method} ${route}: ${body.error}`).toBe(status);
      const fits = (part: string, value: unknown) => {
        const operation = `api#/paths/${encodeURIComponent(pattern.replaceAll("/", "~1"))}/${method}`;
        const valid = ajv.validate(`${operation}/${part}/content/application~1json/schema`, value);
        expect(valid, `${method} ${route} ${part}: ${ajv.errorsText()}`).toBe(true);
      };
      fits(`responses/${status === 200 ? 200 : "default"}`, body);
      if (data) {
        fits("requestBody", data);
      }
      called.add(`${method} ${pattern}`);
      return body;
    };

    const mapping = ["--broker-tenant", "shop", "--server-tenant", "shop", "--tag", "hdd_OFFLINE=cold_OFFLINE"];
    const job = JSON.parse(
      decant.run("copy", table, "--from", "east", "--to", "west", ...mapping, "--apply", "--json"),
    );
    const segments = await call("get", "/clusters/{cluster}/tables/{table}/segments");
    await call("get", `/clusters/{cluster}/tables/{table}/segment?name=${segments.rows[0].name}`);
    await call("get", `/clusters/{cluster}/safe-to-stop?servers=${names.server}`);
    await call("post", "/compare", { table, from: "east", to: "west" });
    names.id = (await call("post", "/plans", { operation: "compare", intent: { table, from: "east", to: "west" } })).id;
    names.id = (await call("post", "/plans/{id}/start", {})).id;
    await expect.poll(async () => (await call("get", "/jobs/{id}")).state, { timeout: 60_000 }).toBe("verified");
    await call("get", "/jobs/{id}/comparison");
    await call("post", "/shares", { subject: job.id });
    await call("get", `/shares?subject=${job.id}`);
    await call("post", "/accounts", { name: "second", role: "viewer" });
    await call("put", "/accounts/{name}/role", { role: "operator:east" });
    await call("put", "/clusters/{cluster}/mode", { mode: "protected" });
    await call("put", "/clusters/{cluster}", { controllers: [addresses.clusters.east.controller] });
    names.id = (await call("post", "/plans", { operation: "top_up", intent: { job: job.id } })).id;
    await call("get", "/plans/{id}");
    await call("post", "/plans/{id}/start", {}, 409);
    names.id = job.id;
    await call("get", "/jobs/{id}/instructions", undefined, 400);

    for (const [path, operations] of Object.entries<{ get?: object }>(document.paths)) {
      if (operations.get && !called.has(`get ${path}`) && !path.endsWith("/export") && path !== "/incidents/{id}") {
        await call("get", path);
      }
    }

    // A dropped table is an incident.
    await dropEverywhere(table);
    const incidents = async () => (await call("get", "/clusters/{cluster}/incidents")).open;
    const ofTheDrop = async () =>
      (await incidents()).find((one: object) => JSON.stringify(one).includes("table.dropped"));
    await expect.poll(ofTheDrop, { timeout: 60_000 }).toBeDefined();
    names.id = (await ofTheDrop()).id;
    await call("get", "/incidents/{id}");
    await call("post", "/incidents/{id}/answer", { answer: "silence", reason: "A test", duration: "1h" });
  } finally {
    await dropEverywhere(table);
  }
});
