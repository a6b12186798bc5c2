import { mkdirSync, statSync, unlinkSync } from "node:fs";
import { relative, resolve } from "node:path";
import { createUsageError } from "../core/errors.ts";
import type { ExcludedPaths, FileChange, SnapshotId } from "../core/snapshot.ts";
import { type Capture, COST_PER_FILE, capture } from "./capture.ts";
import { checkout, checkoutIfUnchanged } from "./checkout.ts";
import { Coverage } from "./coverage.ts";
import { resolveRealPath } from "./disk.ts";
import { rejectHomeDirectory } from "./limits.ts";
import { Merge } from "./merge.ts";
import { mirrorScan } from "./mirror.ts";
import { toFsPath } from "./names.ts";
import type { ScanOptions } from "./scan.ts";
import type { CopySnapshots, Snapshots, StoredFile } from "./snapshots.ts";
import { Store } from "./store.ts";
import { EMPTY_SNAPSHOT, getLeaf, type Trees } from "./trees.ts";

interface SnapshotOptions {
  workspace: string;
  /** The store's directory. Only the owner of the workspace lock may open it for writing. */
  store: string;
  /** Writes nothing, so it is safe beside a live run. Its captures exist only in this process. */
  reader?: boolean;
  /** Paths to exclude, absolute or relative to the workspace. */
  exclude?: string[];
}

/** The scan is saved once it would avoid this much reading, in bytes, for the next process. */
const MIN_COST_TO_SAVE_SCAN = 8e6;

export async function openSnapshots(options: SnapshotOptions): Promise<Snapshots> {
  const root = resolveRealPath(options.workspace);
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory())
    throw createUsageError(`The workspace ${root} is not a directory. Create it first.`);
  rejectHomeDirectory(root);
  const excluded = [resolve(options.store), ...(options.exclude ?? [])];
  const exclude = new Set(excluded.map((path) => relative(root, resolveRealPath(resolve(root, path)))));
  const store = new Store(options.store, options.reader ?? false);
  return new DirectorySnapshots(store, { root, exclude, coverage: new Coverage(root, store.settled) }, "scan.json");
}

class DirectorySnapshots implements CopySnapshots {
  readonly #trees: Trees;
  #last?: Capture;
  #unsavedCost = 0;
  #cachedListing?: { snapshot: SnapshotId; paths: string[] };

  constructor(
    private readonly store: Store,
    private readonly directory: ScanOptions,
    private readonly scanFile?: string,
    /** Set for a fork or a copy. */
    private readonly origin?: DirectorySnapshots,
  ) {
    this.#trees = store.trees;
  }

  capture(): Promise<SnapshotId> {
    return this.store.enqueueAndSave(() => this.#capture());
  }

  getEntryCount(): number {
    return this.#last?.entryCount ?? 0;
  }

  getExcludedPaths(): ExcludedPaths {
    return this.#last?.excluded ?? { folders: [], tooLarge: [], unreadable: [] };
  }

  async changes(from: SnapshotId, to: SnapshotId): Promise<FileChange[]> {
    return this.#trees
      .listDifferences(from, to)
      .map(({ path, before, after }) => ({ path, kind: !before ? "added" : after ? "changed" : "deleted" }));
  }

  findFilesWithSameContent(from: SnapshotId, to: SnapshotId, paths: readonly string[]): Map<string, string[]> {
    const hashes = paths.map((path) => [path, this.#trees.find(to, path)?.hash] as const);
    const pathsByHash = new Map(hashes.map(([, hash]) => [hash, [] as string[]]));
    for (const { path, after } of this.#trees.listDifferences(EMPTY_SNAPSHOT, from))
      pathsByHash.get(after?.hash)?.push(path);
    const matches = hashes.map(([path, hash]) => [path, pathsByHash.get(hash) ?? []] as const);
    return new Map(matches.filter(([, files]) => files.length > 0));
  }

  async patch(from: SnapshotId, to: SnapshotId, paths?: readonly string[]): Promise<string> {
    const { formatDiff: patchOf } = await import("./patch.ts");
    const limited = paths ? await this.replacePaths(from, to, paths) : to;
    return patchOf(this.#trees.objects, this.#trees.listDifferences(from, limited));
  }

  async list(snapshot: SnapshotId): Promise<string[]> {
    if (this.#cachedListing?.snapshot !== snapshot)
      this.#cachedListing = {
        snapshot,
        paths: this.#trees.listDifferences(EMPTY_SNAPSHOT, snapshot).map(({ path }) => path),
      };
    return this.#cachedListing.paths.slice();
  }

  async read(snapshot: SnapshotId, path: string): Promise<Buffer | undefined> {
    return this.file(snapshot, path)?.bytes;
  }

  file(snapshot: SnapshotId, path: string): StoredFile | undefined {
    const entry = this.#trees.find(snapshot, path);
    if (!entry || entry.kind === "folder") return undefined;
    return { kind: entry.kind, mode: entry.mode, bytes: this.#trees.objects.get(entry.hash) };
  }

  copyOut(snapshot: SnapshotId, paths: readonly string[], directory: string): Promise<string[]> {
    return this.store.enqueue(async () => {
      const files = paths.filter((path) => getLeaf(this.#trees.find(snapshot, path)));
      mkdirSync(directory, { recursive: true });
      await checkout(this.#trees, directory, EMPTY_SNAPSHOT, this.#trees.replacePaths(EMPTY_SNAPSHOT, snapshot, files));
      return files;
    });
  }

  restore(snapshot: SnapshotId, paths?: readonly string[]): Promise<SnapshotId> {
    return this.store.enqueueAndSave(async () => {
      if (!this.#isWritable) throw new Error("restore was called on snapshots that were opened with reader: true");
      const current = await this.#capture();
      const target = paths ? this.#trees.replacePaths(current, snapshot, paths) : snapshot;
      await checkout(this.#trees, this.directory.root, current, target);
      return current;
    });
  }

  applyChanges(from: SnapshotId, to: SnapshotId): Promise<string[]> {
    return this.store.enqueue(() => checkoutIfUnchanged(this.#trees, this.directory.root, from, to));
  }

  replacePaths(base: SnapshotId, source: SnapshotId, paths: readonly string[]): Promise<SnapshotId> {
    return this.store.enqueueAndSave(() => this.#trees.replacePaths(base, source, paths));
  }

  writeFiles(base: SnapshotId, files: ReadonlyMap<string, string | Buffer>): Promise<SnapshotId> {
    return this.store.enqueueAndSave(() =>
      [...files].reduce((tree, [path, content]) => this.#trees.writeFile(tree, path, Buffer.from(content)), base),
    );
  }

  getFingerprint(snapshot: SnapshotId, path: string): string | undefined {
    const entry = this.#trees.find(snapshot, path);
    return entry && `${entry.kind} ${entry.mode} ${entry.hash}`;
  }

  merge(base: SnapshotId, ours: SnapshotId, theirs: SnapshotId): ReturnType<Snapshots["merge"]> {
    return this.store.enqueueAndSave(() => new Merge(this.#trees, this.directory.root).run([base, ours, theirs]));
  }

  fork(snapshot: SnapshotId, directory: string): Promise<Snapshots> {
    return this.store.enqueueAndSave(async () => {
      const root = resolveRealPath(directory);
      mkdirSync(root, { recursive: true });
      await checkout(this.#trees, root, EMPTY_SNAPSHOT, snapshot);
      return new DirectorySnapshots(this.store, { ...this.directory, root }, undefined, this);
    });
  }

  openCopy(directory: string, scanFile: string): CopySnapshots {
    return new DirectorySnapshots(this.store, { ...this.directory, root: directory }, scanFile, this);
  }

  mirrorOrigin(): Promise<SnapshotId> {
    return this.store.enqueue(async () => {
      const { origin = this } = this;
      const [current, source] = [this.#last, origin.#last];
      if (!current || !source) throw new Error("mirrorOrigin requires a capture of both directories");
      const context = {
        objects: this.#trees.objects,
        sourceRoot: origin.directory.root,
        targetRoot: this.directory.root,
      };
      const top = await mirrorScan(context, context.targetRoot, current.top, source.top);
      this.#last = { ...source, top };
      this.#saveScanIfCostly(
        current.id === source.id ? 0 : Math.abs(source.entryCount - current.entryCount) * COST_PER_FILE,
      );
      return source.id;
    });
  }

  setExcludedDirectories(directories: string[]): void {
    this.directory.excludedDirectories = new Set(directories);
  }

  prune(keep: readonly SnapshotId[]): Promise<void> {
    return this.store.enqueueAndSave(() => {
      this.#cachedListing = undefined;
      return this.#trees.keepOnly(keep);
    });
  }

  get #isWritable(): boolean {
    return !this.store.isReader || this.origin !== undefined;
  }

  async #capture(): Promise<SnapshotId> {
    const previousScan = this.#last?.top ?? (this.scanFile ? this.store.loadScan(this.scanFile) : undefined);
    this.#last = await capture(this.#trees, this.directory, previousScan);
    if (!this.store.isReader && this.#last.temporaryFiles.length > 0) {
      for (const path of this.#last.temporaryFiles) unlinkSync(toFsPath(`${this.directory.root}/${path}`));
      // A directory that contained nothing else is now empty, and snapshots do include empty directories.
      this.#last = await capture(this.#trees, this.directory, this.#last.top);
    }
    this.#saveScanIfCostly(this.#last.cost);
    return this.#last.id;
  }

  #saveScanIfCostly(cost: number): void {
    this.#unsavedCost += cost;
    if (!this.#last || !this.scanFile || this.#unsavedCost <= MIN_COST_TO_SAVE_SCAN) return;
    this.store.saveScan(this.scanFile, this.#last.top);
    this.#unsavedCost = 0;
  }
}
