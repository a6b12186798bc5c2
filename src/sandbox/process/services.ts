import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createUsageError, ignoreErrors } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import type { Service } from "../../core/plan.ts";
import { resolveRealPaths } from "../locations.ts";
import type { Access, SandboxOptions, ServiceStatus, Services } from "../sandbox.ts";
import { BoundedOutput } from "./bounded-output.ts";
import type { SandboxShell } from "./shell.ts";

const READY_TIMEOUT_MS = 60_000;
const PROBE_TIMEOUT_MS = 5000;
/** Without a `ready` command, a service counts as up after running this long. */
const MIN_UPTIME_MS = 300;
const LOG = { headBytes: 16_000, tailBytes: 240_000, writeIntervalMs: 100 };

interface ServiceHost {
  options: SandboxOptions;
  shareLoopback(): Promise<void>;
  shell(access: Access, writesOnly: string[]): SandboxShell;
}

export class ServiceSet implements Services {
  readonly #started = new Map<string, RunningService>();

  constructor(private readonly host: ServiceHost) {}

  async start(service: Service, access: Access): Promise<ServiceStatus> {
    const writes = this.#createWritableDirectories(service);
    await this.host.shareLoopback();
    while (this.#started.has(service.name)) await this.stop(service.name);
    const { shell, options } = this.host;
    const running = new RunningService(service, shell(access, writes), shell(access, []), options);
    this.#started.set(service.name, running);
    return running.waitUntilReady();
  }

  status(): Promise<ServiceStatus[]> {
    return Promise.all([...this.#started.values()].map((running) => running.status()));
  }

  async stop(name: string): Promise<void> {
    const running = this.#started.get(name);
    this.#started.delete(name);
    await running?.stop();
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#started.keys()].map((name) => this.stop(name)));
  }

  #createWritableDirectories({ name, writes }: Service): string[] {
    const { workspace } = this.host.options;
    const directories = resolveRealPaths(workspace, writes);
    const invalidDirectory = directories.find(
      (directory) => !isWithin(workspace, directory) || directory.split("/").includes(".git"),
    );
    if (invalidDirectory)
      throw createUsageError(
        `The service ${name} cannot write to ${invalidDirectory}. Name a working directory in the workspace.`,
      );
    // A path that exists as a file is written in place.
    for (const directory of directories) ignoreErrors(() => mkdirSync(directory, { recursive: true }));
    return directories;
  }
}

class RunningService {
  readonly #log = new BoundedOutput(LOG.headBytes, LOG.tailBytes);
  readonly #logFile: string;
  readonly #ended: Promise<void>;
  #running = true;
  #pendingWrite: NodeJS.Timeout | undefined;

  constructor(
    private readonly service: Service,
    private readonly shell: SandboxShell,
    private readonly prober: SandboxShell,
    private readonly options: SandboxOptions,
  ) {
    this.#logFile = join(options.spillDirectory, `service-${encodeURIComponent(service.name)}.log`);
    this.#ended = shell
      .stream(service.run, { timeoutMs: Number.POSITIVE_INFINITY }, (bytes) => this.#record(bytes))
      .then(
        ({ ending, exitCode }) => (ending === "exited" ? `exited with code ${exitCode}` : "was stopped"),
        (error: Error) => `did not start. ${error.message}`,
      )
      .then((outcome) => {
        this.#running = false;
        this.#log.add(Buffer.from(`\n[The service ${outcome}]\n`));
        this.#writeLog();
      });
  }

  async waitUntilReady(): Promise<ServiceStatus> {
    const deadline = Date.now() + READY_TIMEOUT_MS;
    if (this.service.ready === undefined) await this.#sleepWhileRunning(MIN_UPTIME_MS);
    for (let delayMs = 20; ; delayMs = Math.min(2 * delayMs, 250)) {
      const status = await this.status();
      if (status.up || !this.#running || Date.now() > deadline) return status;
      await this.#sleepWhileRunning(delayMs);
    }
  }

  async status(): Promise<ServiceStatus> {
    const { name, ready } = this.service;
    const probe = this.#running && ready ? await this.prober.run(ready, { timeoutMs: PROBE_TIMEOUT_MS }) : undefined;
    this.#writeLog();
    return { name, up: this.#running && (probe?.exitCode ?? 0) === 0, logFile: this.#logFile };
  }

  async stop(): Promise<void> {
    await Promise.all([this.shell.close(), this.prober.close(), this.#ended]);
  }

  #sleepWhileRunning(ms: number): Promise<void> {
    return Promise.race([sleep(ms), this.#ended]);
  }

  #record(bytes: Buffer): void {
    this.#log.add(bytes);
    this.#pendingWrite ??= setTimeout(() => this.#writeLog(), LOG.writeIntervalMs);
  }

  /** Redacts and rewrites the whole log, without an incomplete last word, which may be the start of a secret. */
  #writeLog(): void {
    clearTimeout(this.#pendingWrite);
    this.#pendingWrite = undefined;
    const text = this.#log.getRedactedText(this.options.redact);
    const completeLength = Math.max(text.lastIndexOf("\n"), text.lastIndexOf(" ")) + 1;
    ignoreErrors(() => writeFileSync(this.#logFile, text.slice(0, completeLength)));
  }
}
