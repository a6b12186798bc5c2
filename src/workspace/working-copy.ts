import type { FileChange, SnapshotId } from "../core/snapshot.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import type { Backup } from "./backup.ts";

/**
 * A private copy of the workspace. Nothing done to it reaches the user's directory until the runner merges it.
 * It has one user at a time: calls must not overlap.
 */
export interface WorkingCopy {
  /** The copy's location on the host, for code in Pawl's process. Equal to `sandbox.options.workspace`. */
  readonly directory: string;
  /** Runs commands in the copy. Under bubblewrap they see it at the workspace's own path. */
  readonly sandbox: Sandbox;
  /** The workspace's snapshot store, bound to `directory`. */
  readonly snapshots: Snapshots;
  /** Selects the files that running services write, such as a database. `withSnapshot` leaves them in place. */
  isLiveData: (path: string) => boolean;
  captureSnapshot(): Promise<SnapshotId>;
  /** Makes the copy equal to `snapshot`. Paths that snapshots exclude, such as installed packages, are not changed. */
  resetTo(snapshot: SnapshotId): Promise<void>;
  /**
   * Runs `action` while the copy holds `snapshot`, then restores the previous content, also after a crash. Only the
   * files that differ are written. Calls may be nested, and a nested call does not rescan the copy under bubblewrap.
   * Shells opened by `action` must set `discardWrites`.
   */
  withSnapshot<Result>(snapshot: SnapshotId, action: () => Promise<Result>): Promise<Result>;
  /** Declares that no worker will write to the copy before the next `resetTo`, which saves scanning it until then. */
  markIdle(): void;
  /** Lists the unmerged changes to files that snapshots exclude: dependency and build directories, and large files. */
  listExcludedChanges(): Promise<FileChange[]>;
  /**
   * Returns the host path from which the workspace-relative `path` can be read. It differs from `directory`/`path`
   * only inside a large excluded directory, which is an overlay whose unchanged files stay in the user's directory.
   */
  resolveReadPath(path: string): string;
  /** Brings in the user's current excluded files, as found by the last capture of their directory. */
  refreshExcluded(): Promise<void>;
  /** Drops the changes that `listExcludedChanges` reports. */
  discardExcludedChanges(): Promise<void>;
  /** Applies some of those changes to the user's directory. Returns the paths that the user changed too, which stay. */
  mergeExcludedChanges(changes: FileChange[], backup: Backup): Promise<string[]>;
}
