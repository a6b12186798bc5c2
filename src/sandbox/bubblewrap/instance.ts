import { statSync } from "node:fs";
import { resolve } from "node:path";
import { ignoreErrors } from "../../core/errors.ts";
import type { LaunchSpec, SandboxInstance } from "../backend.ts";
import { buildMountTable, listHostSockets, type MountTable } from "../layout/mount-table.ts";
import { hasNetwork } from "../process/environment.ts";
import type { Access, Overlay } from "../sandbox.ts";
import type { BubblewrapBackend } from "./backend.ts";
import { getIdentityArguments, getProcArguments } from "./capabilities.ts";
import { createInitLaunch } from "./init-process.ts";
import { planMounts } from "./mounts.ts";

export class BubblewrapInstance implements SandboxInstance {
  readonly #directories: string[] = [];
  readonly #watchedPaths: string[];
  #overlays: readonly Overlay[] | undefined;
  #overlayVersion = 0;
  #tmp: string | undefined;
  #mountTable: MountTable | undefined;

  constructor(
    private readonly host: BubblewrapBackend,
    private readonly access: Access,
    private readonly writesOnly?: string[],
  ) {
    const { workspace } = host.options;
    this.#watchedPaths = [".git", ...access.readOnly, ...access.hidden].map((path) => resolve(workspace, path));
  }

  async launch(): Promise<LaunchSpec> {
    const { host, access } = this;
    const { options, capabilities } = host;
    const online = hasNetwork(options, access);
    const loopback = online ? undefined : host.loopback;
    const mountTable = this.#buildMountTable();
    if (!access.discardWrites) this.#tmp ??= this.#createDirectory();
    const mounts = await planMounts(mountTable, host, {
      ownsOverlays: this.#ownsOverlays,
      tmp: this.#tmp,
      newDirectory: () => this.#createDirectory(),
    });
    const argv = [
      ...(loopback?.enterArgv ?? []),
      ...mounts.before,
      capabilities.bwrap,
      ...getIdentityArguments(capabilities),
      ...(online || loopback ? [] : ["--unshare-net"]),
      ...["--unshare-ipc", "--ro-bind", "/", "/", "--dev", "/dev", ...getProcArguments(capabilities)],
      ...mounts.args,
    ];
    return createInitLaunch(argv, options.workspace, capabilities);
  }

  /** A mount is attached to an inode, not a path, so it is lost when an editor replaces the file. */
  getFingerprint(): string {
    const shared = `${this.host.loopback?.enterArgv.join() ?? ""},${this.#getOverlayVersion()}`;
    // A restart would lose the discarded writes so far, and a stale mount cannot expose the real files to them.
    if (this.access.discardWrites && !this.#watchedPaths.includes(this.host.options.workspace)) return shared;
    const mountTable = this.#mountTable ?? this.#buildMountTable();
    const sockets = listHostSockets().filter((path) => mountTable.isVisible(path) || mountTable.has(path));
    return [shared, ...[...this.#watchedPaths, ...sockets].map((path) => getFileId(this.host.getSource(path)))].join();
  }

  onCommand(): void {
    if (this.#ownsOverlays) this.host.writeCount += 1;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#directories.map((directory) => this.host.scratch.remove(directory)));
  }

  /** An upper layer can be mounted writable only once, so services and checks get a throwaway layer on top of it. */
  get #ownsOverlays(): boolean {
    return !this.access.discardWrites && !this.writesOnly;
  }

  /** Changes when a layer was modified other than through this instance's own mounts, which would then be stale. */
  #getOverlayVersion(): string {
    const overlays = this.host.options.origin?.overlays;
    if (!overlays?.length) return "";
    if (overlays !== this.#overlays) this.#overlayVersion += 1;
    this.#overlays = overlays;
    return `${this.#overlayVersion}:${this.#ownsOverlays ? 0 : this.host.writeCount}`;
  }

  #buildMountTable(): MountTable {
    this.#mountTable = buildMountTable(this.host.options, this.access, this.host.hostPaths, this.writesOnly);
    return this.#mountTable;
  }

  #createDirectory(): string {
    const directory = this.host.scratch.newDirectory();
    this.#directories.push(directory);
    return directory;
  }
}

/** The inode number alone is insufficient: the second save of a file often reuses the first one's. */
function getFileId(path: string): string {
  const stats = ignoreErrors(() => statSync(path, { throwIfNoEntry: false }));
  return stats ? `${stats.ino}:${stats.birthtimeMs}` : "";
}
