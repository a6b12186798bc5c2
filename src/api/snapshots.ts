import type { SnapshotId } from "../core/snapshot.ts";
import { openSnapshots } from "../snapshot/open.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import type { RunPaths, WorkspacePaths } from "../state/paths.ts";
import type { RunState } from "../state/run-state.ts";
import { CopyPool } from "../workspace/copy-pool.ts";

export const openWorkspaceSnapshots = (
  { workspace, snapshots, home }: WorkspacePaths,
  reader = false,
): Promise<Snapshots> => openSnapshots({ workspace, store: snapshots, reader, exclude: [home] });

/** Returns the content of the run's main working copy while a session works in it, and otherwise the recorded tree. */
export async function captureWorkInProgress(
  { paths, run }: { paths: WorkspacePaths; run: RunPaths },
  { openSessions, work }: RunState,
  snapshots: Snapshots,
): Promise<SnapshotId> {
  const usesMainCopy = [...openSessions.values()].some(({ item }) => !item || work.records.get(item)?.lane?.serial);
  const copies = new CopyPool(paths.copies, paths.workspace, snapshots);
  const snapshot = usesMainCopy ? await copies.peekSnapshot({ run: run.id }) : undefined;
  return snapshot ?? work.tree;
}
