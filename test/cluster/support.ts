// A real Temporal server on loopback, and worker processes with state directories of their own.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished, vi } from "vitest";
import { Fixture, getPawlBin } from "../support/fixture.ts";

const hasPackages = existsSync("node_modules/@temporalio/worker");
export const hasTemporal = hasPackages && spawnSync("temporal", ["--version"]).status === 0;

export const waitUntil = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 50 });

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((closed) => server.close(closed));
  return String(port);
}

let address: string;

export function useTemporal() {
  let server: ReturnType<typeof spawn>;
  beforeAll(async () => {
    const port = await findFreePort();
    address = `127.0.0.1:${port}`;
    server = spawn("temporal", ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]);
    let output = "";
    for (const stream of [server.stdout, server.stderr]) stream.on("data", (data) => (output += data));
    await waitUntil(() => output.includes(port));
  });
  afterAll(() => void server.kill("SIGKILL"));
}

/** The submitter's fixture, with a queue and a shared directory of its own. */
export class ClusterFixture extends Fixture {
  shared = join(this.root, "shared");
  clusterFlags = ["--queue", this.root.slice(-6), "--shared", this.shared, "--temporal", address];

  constructor() {
    super();
    mkdirSync(this.shared);
  }

  submit = (...args) => this.runPawl(...args, ...this.clusterFlags, "--takeover-after", "4s");

  /** Starts a worker whose model calls `script` with the request and the worker. */
  async startWorker(script, { flags = [], env = {} } = {}) {
    const home = mkdtempSync(join(this.root, "worker-"));
    const worker = { output: "" };
    worker.model = await this.serveModel((request) => script(request, worker));
    const model = ["--base-url", worker.model.url, "--model", "scripted"];
    const child = spawn(process.execPath, [getPawlBin(), "worker", ...this.clusterFlags, ...model, ...flags], {
      cwd: home,
      env: { ...this.env, PAWL_HOME: join(home, "state"), TMPDIR: home, ...env },
    });
    worker.ended = once(child, "exit");
    worker.signal = (name) => child.kill(name);
    onTestFinished(async () => {
      child.kill("SIGKILL");
      await worker.ended;
    });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (worker.output += data));
    await waitUntil(() => worker.output.includes("Waiting for jobs") || child.exitCode !== null);
    if (child.exitCode !== null) throw new Error(worker.output);
    return worker;
  }

  startTwoWorkers = (...args) => Promise.all([this.startWorker(...args), this.startWorker(...args)]);

  /** Returns the decoded payloads of this queue's workflows. */
  listPayloads() {
    const temporal = (...args) =>
      spawnSync("temporal", ["workflow", ...args, "--address", address, "-o", "json"], { encoding: "utf8" }).stdout;
    const workflows = JSON.parse(temporal("list")).filter(({ taskQueue }) => taskQueue === this.clusterFlags[1]);
    const histories = workflows.map(({ execution }) => temporal("show", "-w", execution.workflowId)).join("");
    return [...histories.matchAll(/"data":\s*"([^"]*)"/g)].map(([, data]) => Buffer.from(data, "base64").toString());
  }
}
