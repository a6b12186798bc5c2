// The only code that writes a run's changes to the user's directory.

import { join } from "node:path";
import type { FileChange, SnapshotId } from "../core/snapshot.ts";
import { formatList } from "../core/text.ts";
import { mergeKeepingOurs } from "../snapshot/keep-ours.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import { Backup } from "../workspace/backup.ts";
import { getFileVersions } from "../workspace/file-operations.ts";
import type { WorkingCopy } from "../workspace/working-copy.ts";
import type { RunLog } from "./run.ts";
import { recordUserChanges, saveCheckpoint, type WorkspaceTracker } from "./tree.ts";

export type MergeContext = RunLog & { tree: Pick<WorkspaceTracker, "directory" | "snapshots"> };

/** Changes to files outside snapshots, and the copy that contains them. */
export interface ExcludedChanges {
  workingCopy: WorkingCopy;
  changes: FileChange[];
  /** The copy has further changes, which it must keep. */
  isPartial?: boolean;
}

/** A merge is computed again when the user saves one of its files between the scan and the write. */
export const MAX_MERGE_ATTEMPTS = 5;

export const openBackup = ({ store, tree }: Pick<MergeContext, "store" | "tree">, seq: number): Backup =>
  new Backup(tree.directory, join(store.paths.directory, "replaced"), seq);

/** Returns `snapshot` with the changes from `base` to `newBase` applied. In a conflict, the `newBase` version is used. */
export async function rebaseSnapshot(
  snapshots: Snapshots,
  { base, snapshot }: { base: SnapshotId; snapshot: SnapshotId },
  newBase: SnapshotId,
): Promise<{ merged: SnapshotId; conflicts: string[] }> {
  if (base === newBase) return { merged: snapshot, conflicts: [] };
  return mergeKeepingOurs(snapshots, base, newBase, snapshot);
}

/**
 * Changes the user's directory from the ledger's snapshot to `snapshot`. If the user has since changed one of the
 * affected files, leaves that file alone, records the user's changes and returns false.
 */
export async function writeToWorkspace(
  context: MergeContext,
  snapshot: SnapshotId,
  excluded?: ExcludedChanges,
): Promise<boolean> {
  const { state, record, tree } = context;
  const base = state.work.tree;
  const { workingCopy, changes: excludedChanges = [] } = excluded ?? {};
  if (snapshot === base && excludedChanges.length === 0) return true;
  if (excludedChanges.some(({ kind }) => kind !== "added"))
    saveCheckpoint(context, "backup", "before files outside snapshots were replaced");
  record({ type: "merge.started", snapshot });
  const backup = openBackup(context, state.work.pendingMerge?.seq ?? 0);
  const mergeExcluded = async (isDeletion: boolean): Promise<string[]> => {
    const changes = excludedChanges.filter(({ kind }) => (kind === "deleted") === isDeletion);
    return (await workingCopy?.mergeExcludedChanges(changes, backup)) ?? [];
  };

  // A file that crosses the size limit is deleted on one side and added on the other, so deletions come first.
  const skippedDeletions = await mergeExcluded(true);
  if ((await tree.snapshots.applyChanges(base, snapshot)).length > 0) {
    await recordUserChanges(context, tree.snapshots, await tree.snapshots.capture());
    return false;
  }
  const skipped = skippedDeletions.concat(await mergeExcluded(false));
  const changes = await tree.snapshots.changes(base, snapshot);
  if (excludedChanges.length > 0) {
    // The capture finds any new excluded directories, which the copy takes over as its new base.
    await tree.snapshots.capture();
    if (!excluded?.isPartial) await workingCopy?.discardExcludedChanges();
  }
  const largeFiles = tree.snapshots
    .getExcludedPaths()
    .tooLarge.filter((file) => excludedChanges.some(({ path }) => path === file));
  record({
    type: "tree.changed",
    snapshot,
    changes,
    merged: true,
    largeFiles: getFileVersions(tree.directory, largeFiles),
  });
  workingCopy?.markIdle();
  if (skipped.length > 0) recordConflicts(context, skipped);
  return true;
}

/** Merges the changes from `work.base` to `work.snapshot` into the user's directory. Returns the conflicting paths. */
export async function mergeIntoWorkspace(
  context: MergeContext,
  work: { base: SnapshotId; snapshot: SnapshotId },
  excluded?: ExcludedChanges,
): Promise<string[]> {
  const { state, tree } = context;
  let conflicts: string[] | undefined;
  for (let attempt = 0; !conflicts && attempt < MAX_MERGE_ATTEMPTS; attempt++) {
    const rebased = await rebaseSnapshot(tree.snapshots, work, state.work.tree);
    if (await writeToWorkspace(context, rebased.merged, excluded)) conflicts = rebased.conflicts;
  }
  conflicts ??= (await tree.snapshots.changes(work.base, work.snapshot)).map(({ path }) => path);
  if (conflicts.length > 0) recordConflicts(context, conflicts, work.snapshot);
  return conflicts;
}

/** Tells the user that their version of `paths` was kept, and saves the run's version `snapshot` as a checkpoint. */
export function recordConflicts(runLog: RunLog, paths: string[], snapshot?: SnapshotId): void {
  const checkpoint = snapshot && saveCheckpoint(runLog, "backup", "before a merge conflict", snapshot);
  const backup = checkpoint ? ` Checkpoint ${checkpoint} has the run's version.` : "";
  const text = `A merge conflict in ${formatList(paths)}: the workspace's version stays.${backup}`;
  runLog.record({ type: "notice", level: "info", text });
}
