import { rmSync } from "node:fs";
import { join } from "node:path";
import type { FileChange, SnapshotId } from "../core/snapshot.ts";
import { resolveReadPath } from "../sandbox/copy-paths.ts";
import type { Origin, Sandbox } from "../sandbox/sandbox.ts";
import type { CopySnapshots, Snapshots } from "../snapshot/snapshots.ts";
import type { Backup } from "./backup.ts";
import type { CopySlot } from "./copy-slot.ts";
import { ExcludedFiles } from "./excluded-files.ts";
import { linkSurroundings } from "./unmounted-copy.ts";
import type { WorkingCopy } from "./working-copy.ts";

export interface DirectoryCopyOptions {
  slot: CopySlot;
  /** The snapshots of the user's directory. */
  userSnapshots: Snapshots;
  snapshots: CopySnapshots;
  sandbox: Sandbox;
  origin: Origin;
  allowOverlays: boolean;
}

/** A working copy stored as a plain directory, which persists between runs so that only differences are written. */
export class DirectoryCopy implements WorkingCopy {
  readonly directory: string;
  readonly sandbox: Sandbox;
  readonly snapshots: CopySnapshots;
  isLiveData: (path: string) => boolean = () => false;
  readonly #excluded: ExcludedFiles;
  /** The snapshot that the innermost `withSnapshot` call put in the directory. */
  #temporary?: SnapshotId;
  /** The result of the last `captureSnapshot` or `resetTo`. */
  #lastKnown?: SnapshotId;
  /** Whether no worker has had the copy since `#lastKnown` was taken. */
  #isIdle = false;

  constructor(private readonly options: DirectoryCopyOptions) {
    const { slot, sandbox, snapshots, origin, allowOverlays } = options;
    this.directory = slot.copyDirectory;
    this.sandbox = sandbox;
    this.snapshots = snapshots;
    this.#excluded = new ExcludedFiles({
      sandbox,
      origin,
      allowOverlays,
      layersDirectory: join(slot.directory, "layers"),
      getExcludedInCopy: () => snapshots.getExcludedPaths(),
      state: slot.state.excluded,
      saveState: () => slot.save(),
    });
  }

  /** Makes the copy equal to the user's directory as last captured. `keepChanges` resumes the previous owner's work. */
  async initialize(keepChanges: boolean): Promise<void> {
    const { origin, slot } = this.options;
    this.#lastKnown = await this.snapshots.capture();
    if (!keepChanges) {
      slot.setResetTarget(undefined);
      await this.#excluded.discardChanges();
      this.#lastKnown = await this.snapshots.mirrorOrigin();
    }
    await this.refreshExcluded();
    this.markIdle();
    if (this.sandbox.cwd !== origin.directory) linkSurroundings(origin.directory, this.directory);
    else rmSync(join(this.directory, ".git"), { recursive: true, force: true });
  }

  async captureSnapshot(): Promise<SnapshotId> {
    this.#lastKnown = await this.snapshots.capture();
    return this.#lastKnown;
  }

  async resetTo(snapshot: SnapshotId): Promise<void> {
    const current = await this.#getCurrentSnapshot();
    if (!this.#temporary) this.#isIdle = false;
    const target = await this.#keepNewLiveData(current, snapshot);
    if (this.#temporary) {
      await this.#write(current, target);
      this.#temporary = target;
      return;
    }
    if (current !== target) this.options.slot.setResetTarget(snapshot);
    await this.#write(current, target);
    this.options.slot.setResetTarget(undefined);
    this.#lastKnown = snapshot;
  }

  async withSnapshot<Result>(snapshot: SnapshotId, action: () => Promise<Result>): Promise<Result> {
    const outer = this.#temporary;
    const previous = outer ?? (await this.#getCurrentSnapshot());
    // Only bubblewrap can discard writes. Elsewhere they reach the directory, and a scan finds them.
    const discardsWrites = this.sandbox.kind === "bubblewrap";
    const needsMarker = !outer && (snapshot !== previous || !discardsWrites);
    if (needsMarker) this.options.slot.setResetTarget(previous);
    try {
      await this.#switchTo(previous, snapshot);
      return await action();
    } finally {
      await this.#switchTo(discardsWrites ? (this.#temporary ?? previous) : await this.snapshots.capture(), previous);
      this.#temporary = outer;
      if (needsMarker) this.options.slot.setResetTarget(undefined);
    }
  }

  markIdle(): void {
    // Elsewhere, a command outside `withSnapshot` could write to the copy.
    this.#isIdle = this.sandbox.kind === "bubblewrap";
  }

  listExcludedChanges(): Promise<FileChange[]> {
    return this.#excluded.listChanges();
  }

  resolveReadPath(path: string): string {
    return resolveReadPath(this.sandbox.options, path);
  }

  async refreshExcluded(): Promise<void> {
    const excluded = this.options.userSnapshots.getExcludedPaths();
    await this.#excluded.refresh(excluded);
    this.snapshots.setExcludedDirectories(excluded.folders);
  }

  async discardExcludedChanges(): Promise<void> {
    await this.#excluded.discardChanges();
    await this.refreshExcluded();
  }

  mergeExcludedChanges(changes: FileChange[], backup: Backup): Promise<string[]> {
    return this.#excluded.merge(changes, backup);
  }

  /** Skips the scan of an idle copy, unless a service or a check function may have written to it. */
  async #getCurrentSnapshot(): Promise<SnapshotId> {
    this.#isIdle &&= (await this.sandbox.services.status()).length === 0;
    return this.#isIdle && !this.#temporary && this.#lastKnown ? this.#lastKnown : this.snapshots.capture();
  }

  /** Adds to `snapshot` what services wrote since the last capture or reset, unless `snapshot` changes those files. */
  async #keepNewLiveData(current: SnapshotId, snapshot: SnapshotId): Promise<SnapshotId> {
    const written = await this.#listLiveChanges(this.#lastKnown ?? current, current);
    if (written.length === 0) return snapshot;
    const replaced = new Set(await this.#listLiveChanges(this.#lastKnown ?? current, snapshot));
    return this.snapshots.replacePaths(
      snapshot,
      current,
      written.filter((path) => !replaced.has(path)),
    );
  }

  async #switchTo(from: SnapshotId, to: SnapshotId): Promise<void> {
    const livePaths = await this.#listLiveChanges(from, to);
    const target = livePaths.length > 0 ? await this.snapshots.replacePaths(to, from, livePaths) : to;
    await this.#write(from, target);
    this.#temporary = target;
  }

  async #listLiveChanges(from: SnapshotId, to: SnapshotId): Promise<string[]> {
    return (await this.snapshots.changes(from, to)).map(({ path }) => path).filter(this.isLiveData);
  }

  /** Avoids a scan, unless the directory turns out not to contain `from`. */
  async #write(from: SnapshotId, to: SnapshotId): Promise<void> {
    if (from !== to && (await this.snapshots.applyChanges(from, to)).length > 0) await this.snapshots.restore(to);
  }
}
