import { mkdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { split } from "shlex";
import untildify from "untildify";
import { ignoreErrors } from "../core/errors.ts";
import { isWithin } from "../core/paths.ts";
import type { Backend } from "./backend.ts";
import { BubblewrapBackend } from "./bubblewrap/backend.ts";
import { detectCapabilities } from "./bubblewrap/capabilities.ts";
import { getUserDirectory, replacePathInText } from "./copy-paths.ts";
import { listProgramFiles } from "./layout/toolchains.ts";
import { resolveRealLocation } from "./locations.ts";
import { createCleanEnvironment } from "./process/environment.ts";
import { getDefaultMemoryLimit } from "./process/memory-limit.ts";
import { spawnPiped } from "./process/piped.ts";
import type { SpawnOptions } from "./process/process-tree.ts";
import { ServiceSet } from "./process/services.ts";
import { SandboxShell } from "./process/shell.ts";
import { findProgram, findSystemProgram, listTrustedPath } from "./programs.ts";
import type { Access, Overlay, PipedProcess, Sandbox, SandboxOptions } from "./sandbox.ts";
import { Scratch } from "./scratch.ts";
import { SandboxUnavailableError } from "./unavailable.ts";
import { createUnconfinedBackend } from "./unconfined.ts";

export { SandboxUnavailableError as SandboxUnavailable };

/** Throws `SandboxUnavailableError` if `isolate` is set and no backend works on this system. */
export async function openSandbox(input: SandboxOptions): Promise<Sandbox> {
  const options = { ...input, workspace: resolveRealLocation(resolve(input.workspace)) };
  mkdirSync(options.spillDirectory, { recursive: true });
  const scratch = new Scratch(getUserDirectory(options));
  try {
    return new OpenSandbox(options, await openBackend(options, scratch), scratch);
  } catch (error) {
    await scratch.close();
    throw error;
  }
}

async function openBackend(options: SandboxOptions, scratch: Scratch): Promise<Backend> {
  if (!options.isolate) return createUnconfinedBackend(getUserDirectory(options));
  if (process.platform === "linux") {
    const host = new BubblewrapBackend(options, await detectCapabilities(getUserDirectory(options)), scratch);
    if (options.ports?.length) await host.shareLoopback();
    return host;
  }
  if (process.platform === "darwin") return (await import("./seatbelt.ts")).openSeatbelt(options, scratch);
  throw new SandboxUnavailableError(
    `Pawl has no sandbox backend for ${process.platform}.`,
    "Run it on Linux, in WSL 2 or on macOS.",
  );
}

class OpenSandbox implements Sandbox {
  readonly kind: Sandbox["kind"];
  readonly cwd: string;
  readonly services: ServiceSet;
  readonly #shells = new Set<SandboxShell>();
  readonly #spawned = new Set<PipedProcess>();

  constructor(
    readonly options: SandboxOptions,
    private readonly backend: Backend,
    private readonly scratch: Scratch,
  ) {
    this.kind = backend.kind;
    this.cwd = backend.kind === "bubblewrap" ? getUserDirectory(options) : options.workspace;
    this.services = new ServiceSet({
      options,
      shareLoopback: () => backend.shareLoopback(),
      shell: (access, writesOnly) => this.shell({ ...access, discardWrites: false }, writesOnly),
    });
  }

  async supportsOverlay(overlay: Overlay): Promise<boolean> {
    return this.backend.supportsOverlay?.(overlay) ?? false;
  }

  shell(access: Access, writesOnly?: string[]): SandboxShell {
    const shell: SandboxShell = new SandboxShell(this.backend.createInstance(access, writesOnly), {
      ...this.#getSpawnOptions(access),
      scratch: this.scratch,
      maxMemoryBytes: this.options.maxMemoryBytes ?? getDefaultMemoryLimit(),
      redact: (text) => this.options.redact(text),
      // The model can read the spill directory, and must not see what a hidden check printed.
      spillDirectory: access.discardWrites ? undefined : this.options.spillDirectory,
      onClose: () => this.#shells.delete(shell),
    });
    this.#shells.add(shell);
    return shell;
  }

  async spawn(command: string, access: Access, env: Record<string, string> = {}): Promise<PipedProcess> {
    const readable = [...(access.grant?.readable ?? []), ...this.#listCommandFiles(command)];
    const instance = this.backend.createInstance({ ...access, grant: { ...access.grant, readable } });
    const spawnOptions = this.#getSpawnOptions(access);
    const piped = await spawnPiped(instance, command, { ...spawnOptions, env: { ...spawnOptions.env, ...env } });
    this.#spawned.add(piped);
    void piped.exited.then(() => this.#spawned.delete(piped));
    return piped;
  }

  async close(): Promise<void> {
    await this.services.stopAll();
    await Promise.all([
      ...[...this.#shells].map((shell) => shell.close()),
      ...[...this.#spawned].map((piped) => piped.kill()),
    ]);
    await this.backend.close();
    await this.scratch.close();
  }

  #getSpawnOptions(access: Access): SpawnOptions {
    const userDirectory = getUserDirectory(this.options);
    const bash = findSystemProgram("bash", userDirectory);
    const env = createCleanEnvironment(this.options, access);
    // An activated virtual environment or a PYTHONPATH entry must lead to the copy, wherever commands see it.
    for (const [name, value] of this.cwd === userDirectory ? [] : Object.entries(env))
      env[name] = replacePathInText(value, userDirectory, this.cwd);
    // Without SHELL, every bash would look the user up as it starts.
    return { bash, cwd: this.cwd, env: { SHELL: bash, ...env } };
  }

  /** Lists the program of `command` and its script. The user named them, so they are readable at any location. */
  #listCommandFiles(command: string): string[] {
    const workspace = getUserDirectory(this.options);
    const argv = ignoreErrors(() => split(command)) ?? [];
    const [program = "", script = ""] = argv.filter((word) => !/^(\w+=|-|exec$)/.test(word));
    const files = [findProgram(program, listTrustedPath(workspace)) ?? program, script];
    return files
      .map((word) => resolve(workspace, untildify(word)))
      .filter((file) => !isWithin(workspace, file) && ignoreErrors(() => statSync(file).isFile()))
      .flatMap(listProgramFiles);
  }
}
