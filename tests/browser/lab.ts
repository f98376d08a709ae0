// The running lab, and `decant serve` as a real process.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export type ClusterName = "east" | "west";

interface Status {
  zookeeper: string;
  clusters: Record<ClusterName, { controller: string; broker: string }>;
}

const environment = { ...process.env, PYTHONPATH: join(import.meta.dirname, "..") };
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
  private readonly data = mkdtempSync(join(tmpdir(), "decant-"));
  private process?: ChildProcess;

  /** After the first start, it comes back on the same port. */
  async start(): Promise<void> {
    const started = spawn(binary, ["serve", "--listen", this.url, "--data", this.data], {
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.process = started;
    const [line] = await once(started.stdout, "data");
    this.url = String(line).trim().replace(/.* /, "");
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
    return execFileSync(binary, ["--url", this.url, ...words], { encoding: "utf8", stdio: "pipe" });
  }

  registerLab(): void {
    for (const name of ["east", "west"] as const) {
      const { controller } = addresses.clusters[name];
      this.run("cluster", "add", name, "--controller", controller, "--zookeeper", addresses.zookeeper);
    }
  }
}
