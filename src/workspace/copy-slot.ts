import { mkdirSync, readFileSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { uptime } from "node:os";
import { join, relative } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { removeTree } from "../snapshot/disk.ts";
import { writeJsonAtomically } from "../state/atomic.ts";
import type { ExcludedState } from "./excluded-files.ts";
import { getProjectRoot } from "./unmounted-copy.ts";

interface SlotState {
  /** What the content depends on: the boot, the workspace's path and how commands see it. */
  environment: string;
  excluded: ExcludedState;
}

/**
 * The storage of one working copy. Nothing in it is synced to disk, so it is valid only until the next boot, and it
 * can be deleted whenever no run is using it: the ledger's snapshots hold all recorded work.
 */
export class CopySlot {
  readonly copyDirectory: string;
  readonly scanFile: string;
  state: SlotState;

  constructor(
    readonly directory: string,
    private readonly workspace: string,
  ) {
    this.copyDirectory = join(directory, "root", relative(getProjectRoot(workspace), workspace));
    this.scanFile = join(directory, "scan.json");
    this.state = ignoreErrors(() => JSON.parse(readFileSync(this.#stateFile, "utf8"))) ?? createState("");
  }

  /** The run or item whose unmerged work the copy contains. */
  get owner(): string | undefined {
    return this.#readMarker("owner");
  }

  set owner(owner: string | undefined) {
    this.#writeMarker("owner", owner);
  }

  /** Whether the content can be trusted. After a power failure, files may be empty or missing. */
  get isFromThisBoot(): boolean {
    return this.state.environment.startsWith(`${getBootId()} ${this.copyDirectory} `);
  }

  /** The snapshot that the copy stands for while an interrupted reset or check has left other content in it. */
  getResetTarget(): SnapshotId | undefined {
    return this.#readMarker("reset-target");
  }

  setResetTarget(snapshot: SnapshotId | undefined): void {
    this.#writeMarker("reset-target", snapshot);
  }

  /** Empties the slot unless it was last used in this boot and in the same `mode`. Returns whether it was kept. */
  async prepare(mode: string): Promise<boolean> {
    const environment = `${getBootId()} ${this.copyDirectory} ${this.workspace} ${mode}`;
    const isKept = this.state.environment === environment;
    if (!isKept) await removeTree(this.directory);
    mkdirSync(this.copyDirectory, { recursive: true, mode: 0o700 });
    if (isKept) return true;
    this.state = createState(environment);
    this.save();
    return false;
  }

  save(): void {
    writeJsonAtomically(this.#stateFile, this.state);
  }

  get #stateFile(): string {
    return join(this.directory, "state.json");
  }

  /** A marker is a symbolic link, which is written in one system call and is never partial. */
  #readMarker(name: string): string | undefined {
    return ignoreErrors(() => readlinkSync(join(this.directory, name)));
  }

  #writeMarker(name: string, value: string | undefined): void {
    rmSync(join(this.directory, name), { force: true });
    if (value !== undefined) symlinkSync(value, join(this.directory, name));
  }
}

const createState = (environment: string): SlotState => ({ environment, excluded: { clones: {}, overlays: {} } });

/** Where the kernel has no boot id, the minute of the boot is used. A spurious change only discards a cache. */
function getBootId(): string {
  const bootId = ignoreErrors(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim());
  return bootId ?? String(Math.round((Date.now() / 1000 - uptime()) / 60));
}
