import { rmSync } from "node:fs";
import { withCleanup } from "../../api/cleanup.ts";
import { readState } from "../../api/run-log.ts";
import { LockedWorkspace } from "../../api/workspace.ts";
import type { Event } from "../../core/events.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { formatList } from "../../core/text.ts";
import { commitAccepted } from "../../runner/commit.ts";
import type { RunOutcome } from "../../runner/outcome.ts";
import { createFixedPlan, getRelativePathWithin } from "../../runner/plan-source.ts";
import { saveCheckpoint } from "../../runner/tree.ts";
import { mergeKeepingOurs } from "../../snapshot/keep-ours.ts";
import { openRepository } from "../../snapshot/repository.ts";
import type { Snapshots } from "../../snapshot/snapshots.ts";
import type { RunPaths, WorkspacePaths } from "../../state/paths.ts";
import { readReceipt } from "./send-run.ts";

interface MergeResult {
  /** Files that both the user and the run changed. */
  shared: string[];
  /** The subset that could not be merged. The user's version is retained. */
  conflicts: string[];
}

/** Merges the worker's result into the workspace, and commits. `outcome` ends a run that no worker ended. */
export function receiveRun(
  { paths, run }: { paths: WorkspacePaths; run: RunPaths },
  outcome: RunOutcome | undefined,
  onEvent?: (event: Event) => void,
): Promise<void> {
  return withCleanup(async (defer) => {
    const workspace = await LockedWorkspace.open(paths, defer);
    const { work, started, opened } = readState(run);
    const { shared, conflicts } = await mergeWorkerResult(workspace.snapshots, readReceipt(run).sent, work.tree);
    rmSync(run.receipt);

    const runLog = workspace.runLog(run, onEvent);
    if (shared.length > 0) runLog.record({ type: "user.changed", paths: [], shared, originals: work.originals });
    if (conflicts.length > 0) {
      const checkpoint = saveCheckpoint(runLog, "progress", "as the worker left it");
      const text = `You and the run both changed ${formatList(conflicts)}. Your version stays; "pawl diff ${checkpoint}" compares it with the run's.`;
      runLog.record({ type: "notice", level: "warning", text });
    }
    const planFile =
      started?.source.kind === "file" ? getRelativePathWithin(paths.workspace, started.source.path) : undefined;
    const tree = workspace.tree(createFixedPlan(work.plan, planFile), opened?.settings.editable ?? []);
    const repository = await openRepository(paths.workspace);
    await commitAccepted({ ...runLog, tree }, { repository, getSecrets: workspace.secrets });
    await repository?.refreshIndex();
    // Records the remaining differences from the logged snapshot as the user's changes.
    await tree.sync(runLog);
    await workspace.recover(runLog);
    if (outcome) runLog.record({ type: "run.ended", ...outcome });
  });
}

/** A three-way merge into the workspace. It is safe to repeat after a crash. */
async function mergeWorkerResult(snapshots: Snapshots, sent: SnapshotId, delivered: SnapshotId): Promise<MergeResult> {
  const listChangedPaths = async (from: SnapshotId, to: SnapshotId): Promise<string[]> =>
    (await snapshots.changes(from, to)).map(({ path }) => path);
  // On a case-insensitive file system, a `.GIT` directory from the worker would overwrite this repository's `.git`.
  const inRepository = (await listChangedPaths(sent, delivered)).filter((path) => /(^|\/)\.git(\/|$)/i.test(path));
  const result = await snapshots.replacePaths(delivered, sent, inRepository);
  const present = await snapshots.capture();
  const { merged, conflicts } = await mergeKeepingOurs(snapshots, sent, present, result);
  const replaced = await snapshots.restore(merged);
  // The user may have saved a file while the merge was computed.
  const justSaved = await listChangedPaths(present, replaced);
  if (justSaved.length > 0) await snapshots.restore(replaced, justSaved);

  const [userChanges, differing] = [
    new Set(await listChangedPaths(sent, replaced)),
    new Set(await listChangedPaths(replaced, result)),
  ];
  const shared = (await listChangedPaths(sent, result)).filter((path) => userChanges.has(path) && differing.has(path));
  return { shared: [...new Set([...shared, ...conflicts])], conflicts };
}
