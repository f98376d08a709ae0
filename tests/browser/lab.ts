// The running lab, and `decant serve` as a real process.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export type ClusterName = "east" | "west";

interface Status {
  zookeeper: string;
  clusters: Record<ClusterName, { controller: string; broker: string }>;
}

const environment = {
  ...process.env,
  PYTHONPATH: join(import.meta.dirname, ".."),
  DECANT_LAB_OWNER: `${process.pid} browser`,
};
const binary = process.env.DECANT_BIN ?? "decant";

export function lab(...words: string[]): string {
  return execFileSync("python3", ["-m", "lab", ...words], { env: environment, encoding: "utf8" });
}

export const addresses: Status = JSON.parse(lab("status"));

/** Creates a table on east, and returns its name. */
export function sample(kind: string, ...options: string[]): string {
  const name = `${kind}_${Date.now().toString(36)}`;
  lab("sample", kind, name, ...options);
  return name;
}

export function trickle(table: string): ChildProcess {
  return spawn("python3", ["-m", "lab", "trickle", table], { env: environment, stdio: "ignore" });
}

/** A call that changes something on east. */
export async function tellEast(method: string, path: string): Promise<void> {
  const reply = await fetch(addresses.clusters.east.controller + path, { method });
  if (!reply.ok) {
    throw new Error(`${method} ${path}: ${await reply.text()}`);
  }
}

export async function dropEverywhere(table: string): Promise<void> {
  for (const { controller } of [addresses.clusters.east, addresses.clusters.west]) {
    for (const kind of ["tables", "schemas"]) {
      await fetch(`${controller}/${kind}/${table}`, { method: "DELETE" });
    }
  }
}

/** COUNT(*), DISTINCTCOUNT(id) and SUM(amount), straight from a broker. */
export async function totals(cluster: ClusterName, table: string): Promise<number[] | undefined> {
  const body = JSON.stringify({ sql: `SELECT COUNT(*), DISTINCTCOUNT(id), SUM(amount) FROM ${table}` });
  const reply = await fetch(`${addresses.clusters[cluster].broker}/query/sql`, { method: "POST", body });
  return (await reply.json()).resultTable?.rows[0];
}

export class Decant {
  url = "http://127.0.0.1:0";
  /** Variables for `decant serve`. */
  settings: Record<string, string> = {};
  /** What commands sign in with. */
  token = "";
  /** What it has printed since it started. */
  printed = "";
  private readonly data = mkdtempSync(join(tmpdir(), "decant-"));
  private process?: ChildProcess;

  /** After the first start, it comes back on the same port. */
  async start(): Promise<void> {
    const started = spawn(binary, ["serve", "--listen", new URL(this.url).origin, "--data", this.data], {
      stdio: ["ignore", "pipe", "ignore"],
      env: { ...process.env, ...this.settings },
    });
    this.process = started;
    this.printed = "";
    started.stdout.on("data", (text) => {
      this.printed += text;
    });
    await once(started.stdout, "data");
    this.url = this.printed.match(/http\S+/)?.[0] ?? "";
  }

  /** The link with its key. */
  link(): string {
    return this.printed.match(/http\S+\?key=\w+/)?.[0] ?? "";
  }

  async restartWith(settings: Record<string, string>): Promise<void> {
    await this.stop();
    this.settings = settings;
    await this.start();
  }

  /** Makes an admin on the console's host. Later commands run as that. */
  appoint(name: string, password: string): void {
    const file = join(this.data, "password");
    writeFileSync(file, `${password}\r\n`);
    this.run("data", "admin", name, "--password-file", file, "--data", this.data);
    this.token = this.run("data", "token", name, "tests", "--data", this.data).trim();
  }

  async stop(): Promise<void> {
    if (this.process?.kill("SIGKILL")) {
      await once(this.process, "exit");
    }
  }

  async discard(): Promise<void> {
    await this.stop();
    rmSync(this.data, { recursive: true });
  }

  run(...words: string[]): string {
    const env = { ...process.env, DECANT_TOKEN: this.token };
    return execFileSync(binary, ["--url", this.url, ...words], { encoding: "utf8", stdio: "pipe", env });
  }

  registerLab(): void {
    for (const name of ["east", "west"] as const) {
      const { controller } = addresses.clusters[name];
      this.run("cluster", "add", name, "--controller", controller, "--zookeeper", addresses.zookeeper);
    }
  }
}
