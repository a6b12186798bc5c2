import type { ExcludedPaths, FileChange, SnapshotId } from "../core/snapshot.ts";

export interface StoredFile {
  kind: "file" | "link";
  /** Permission bits. */
  mode: number;
  /** A file's content, or a link's target. */
  bytes: Buffer;
}

/** The snapshots of one directory, in a private store. Paths are relative to that directory. Calls may overlap. */
export interface Snapshots {
  capture(): Promise<SnapshotId>;
  /** Returns the number of files and directories that the last capture scanned. */
  getEntryCount(): number;
  getExcludedPaths(): ExcludedPaths;
  changes(from: SnapshotId, to: SnapshotId): Promise<FileChange[]>;
  /** Maps each of `paths` in `to` to the files of `from` with the same content. Omits paths that have none. */
  findFilesWithSameContent(from: SnapshotId, to: SnapshotId, paths: readonly string[]): Map<string, string[]>;
  /** Returns a unified diff, limited to `paths` if given. */
  patch(from: SnapshotId, to: SnapshotId, paths?: readonly string[]): Promise<string>;
  /** Lists every file and link. */
  list(snapshot: SnapshotId): Promise<string[]>;
  read(snapshot: SnapshotId, path: string): Promise<Buffer | undefined>;
  file(snapshot: SnapshotId, path: string): StoredFile | undefined;
  /**
   * Writes those of `paths` that are files or links in `snapshot` into `directory`, and returns them. Renames any entry
   * that blocks one.
   */
  copyOut(snapshot: SnapshotId, paths: readonly string[], directory: string): Promise<string[]>;
  /** Makes the directory, or only `paths` in it, equal to `snapshot`. Captures first, and returns that capture. */
  restore(snapshot: SnapshotId, paths?: readonly string[]): Promise<SnapshotId>;
  /**
   * Writes the difference between `from` and `to` to the directory without scanning it. Returns the paths that no
   * longer match `from`; those are never overwritten, and if there are any the update is incomplete.
   */
  applyChanges(from: SnapshotId, to: SnapshotId): Promise<string[]>;
  /** Returns `base` with `paths` replaced by their versions in `source`. Does not change the directory. */
  replacePaths(base: SnapshotId, source: SnapshotId, paths: readonly string[]): Promise<SnapshotId>;
  /** Returns `base` with the contents of `files`, by path. An existing file keeps its mode. The directory is not touched. */
  writeFiles(base: SnapshotId, files: ReadonlyMap<string, string | Buffer>): Promise<SnapshotId>;
  /** Returns a string that changes whenever the file, link or directory at `path` does; undefined if there is none. */
  getFingerprint(snapshot: SnapshotId, path: string): string | undefined;
  /** Computes a three-way merge. Does not change the directory. */
  merge(
    base: SnapshotId,
    ours: SnapshotId,
    theirs: SnapshotId,
  ): Promise<{ merged: SnapshotId } | { conflicts: string[] }>;
  /** Checks `snapshot` out into the empty `directory`, and returns that directory's snapshots, in the same store. */
  fork(snapshot: SnapshotId, directory: string): Promise<Snapshots>;
  /** Returns the snapshots of a private copy at `directory`, in the same store. `scanFile` caches its last scan. */
  openCopy(directory: string, scanFile: string): CopySnapshots;
  /** Deletes every snapshot except those in `keep`. */
  prune(keep: readonly SnapshotId[]): Promise<void>;
}

export interface CopySnapshots extends Snapshots {
  /** Makes the copy, as last captured, equal to the last capture of the original directory, modification times included. */
  mirrorOrigin(): Promise<SnapshotId>;
  /** Excludes `directories` from captures whatever they contain. */
  setExcludedDirectories(directories: string[]): void;
}
