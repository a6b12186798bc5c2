import { relative } from "node:path";
import { isWithin } from "../../core/paths.ts";
import { createQueue } from "../../core/queue.ts";
import type { Backend, SandboxInstance } from "../backend.ts";
import { findOverlay, getUserDirectory, rebasePath } from "../copy-paths.ts";
import { findHostPaths, type HostPaths } from "../layout/mount-table.ts";
import type { Access, Overlay, SandboxOptions } from "../sandbox.ts";
import type { Scratch } from "../scratch.ts";
import { probeSandbox, type SandboxCapabilities } from "./capabilities.ts";
import { BubblewrapInstance } from "./instance.ts";
import { Loopback } from "./loopback.ts";
import { getMountArguments } from "./mounts.ts";
import { createStagingArgv, type Mount } from "./staging.ts";

/** The state that all instances of one sandbox share. Each part is detected or started on first use. */
export class BubblewrapBackend implements Backend {
  readonly kind = "bubblewrap";
  readonly #probeResults = new Map<string, Promise<boolean>>();
  #hostPaths: HostPaths | undefined;
  #loopback: Loopback | undefined;
  readonly #queue = createQueue();
  /** The options in the sandbox's path space: `workspace` is the path at which commands see `copyDirectory`. */
  readonly options: SandboxOptions;
  readonly copyDirectory: string;
  /** Counts the commands that could write to an overlay's upper layer. */
  writeCount = 0;

  constructor(
    options: SandboxOptions,
    readonly capabilities: SandboxCapabilities,
    readonly scratch: Scratch,
  ) {
    this.copyDirectory = options.workspace;
    this.options = { ...options, workspace: getUserDirectory(options) };
  }

  get hostPaths(): HostPaths {
    this.#hostPaths ??= {
      ...findHostPaths(this.options.workspace, this.scratch.directory),
      getSource: (path) => this.getSource(path),
    };
    return this.#hostPaths;
  }

  /** Git metadata, Pawl's state and the lower layers of overlays are not in the copy. They are never mounted writable. */
  getSource(path: string): string {
    const { workspace, secret, spillDirectory } = this.options;
    if (!isWithin(workspace, path)) return path;
    const stateDirectories = secret.filter((each) => isWithin(workspace, each) && isWithin(each, spillDirectory));
    const uncopied = [...stateDirectories, ...this.hostPaths.repositories.metadata];
    const isUncopied = uncopied.some((directory) => isWithin(workspace, directory) && isWithin(directory, path));
    return isUncopied || findOverlay(this.options, relative(workspace, path)) ? path : this.toCopyPath(path);
  }

  toCopyPath(path: string): string {
    return rebasePath(path, this.options.workspace, this.copyDirectory);
  }

  get loopback(): Loopback | undefined {
    return this.#loopback?.alive ? this.#loopback : undefined;
  }

  createInstance(access: Access, writesOnly?: string[]): SandboxInstance {
    return new BubblewrapInstance(
      this,
      access,
      writesOnly?.map((path) => rebasePath(path, this.copyDirectory, this.options.workspace)),
    );
  }

  async supportsOverlay(overlay: Overlay): Promise<boolean> {
    // These characters separate an overlay's mount options.
    if (/[,:\\"]/.test(overlay.upper)) return false;
    const mount: Mount = { source: overlay.lower, target: overlay.lower, view: "write", overlay };
    return (await this.findMounter([mount])) !== undefined;
  }

  /** Finds by trial what can mount the overlays in `mounts`: that depends on bubblewrap, the kernel and the file system. */
  async findMounter(mounts: Mount[]): Promise<"bubblewrap" | "staging" | undefined> {
    const args = mounts.flatMap(getMountArguments);
    if (
      await this.#probeOnce(`bubblewrap ${args}`, () => probeSandbox(this.capabilities, args, this.options.workspace))
    ) {
      return "bubblewrap";
    }
    return (await this.canStage(mounts)) ? "staging" : undefined;
  }

  canStage(mounts: Mount[]): Promise<boolean> {
    const { capabilities, options, scratch } = this;
    const before = (): string[] => createStagingArgv(mounts, scratch.newDirectory(), capabilities, options.workspace);
    return this.#probeOnce(`staging ${JSON.stringify(mounts)}`, () =>
      probeSandbox(capabilities, [], options.workspace, before()),
    );
  }

  shareLoopback(): Promise<void> {
    return this.#queue(async () => {
      if (this.options.network || this.loopback) return;
      this.#loopback = await Loopback.open(this.capabilities, this.options.workspace, this.options.ports);
    });
  }

  close(): Promise<void> {
    return this.#queue(async () => this.#loopback?.close());
  }

  #probeOnce(name: string, probe: () => Promise<void>): Promise<boolean> {
    const result =
      this.#probeResults.get(name) ?? Promise.allSettled([probe()]).then(([end]) => end.status === "fulfilled");
    this.#probeResults.set(name, result);
    return result;
  }
}
