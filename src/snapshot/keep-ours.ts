import type { SnapshotId } from "../core/snapshot.ts";
import type { Snapshots } from "./snapshots.ts";

/** Computes a three-way merge in which each conflicting file keeps its version from `ours`. */
export async function mergeKeepingOurs(
  snapshots: Snapshots,
  base: SnapshotId,
  ours: SnapshotId,
  theirs: SnapshotId,
): Promise<{ merged: SnapshotId; conflicts: string[] }> {
  const first = await snapshots.merge(base, ours, theirs);
  if ("merged" in first) return { merged: first.merged, conflicts: [] };
  const second = await snapshots.merge(base, ours, await snapshots.replacePaths(theirs, base, first.conflicts));
  return { merged: "merged" in second ? second.merged : ours, conflicts: first.conflicts };
}
