// The life cycle of an item's work in a working copy. The ledger records it as the item's `lane`.

import type { LaneStage } from "../core/events.ts";
import { isWithin } from "../core/paths.ts";
import type { Item } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { formatCount, formatList } from "../core/text.ts";
import type { RunState } from "../state/run-state.ts";
import type { CopyPool } from "../workspace/copy-pool.ts";
import { type MergeContext, mergeIntoWorkspace, rebaseSnapshot, recordConflicts, writeToWorkspace } from "./merge.ts";
import { type VerificationContext, withScope } from "./run.ts";
import { saveCheckpoint } from "./tree.ts";

type ItemId = Pick<Item, "id">;

export interface RebasedWork {
  /** The snapshot of the user's directory. */
  base: SnapshotId;
  /** `base` with the item's unmerged changes. The working copy contains it. */
  candidate: SnapshotId;
  /** Files in which the item's changes were dropped in favour of the version in `base`. */
  conflicts: string[];
}

/** Whether `item` runs in its own copy, beside others. An item that was started in the main copy finishes there, alone. */
export function runsInParallel(state: RunState, item: Item, parallel: number): boolean {
  const { lane, start } = state.work.getRecord(item);
  return (lane !== undefined && !lane.serial) || (parallel > 1 && start === undefined);
}

/** Resets the working copy to the item's unmerged work on top of the user's directory as last recorded. */
export async function openWork(context: VerificationContext, item: ItemId, serial: boolean): Promise<RebasedWork> {
  const { tree, records } = context.state.work;
  const work = await rebase(context, records.get(item.id)?.lane ?? { base: tree, snapshot: tree });
  await context.workingCopy.resetTo(work.candidate);
  await recordWork(context, item, { base: work.base, snapshot: work.candidate, serial });
  return work;
}

/** Captures the working copy and records it as the item's work. Returns the snapshot. */
export async function saveWork(context: VerificationContext, item: ItemId): Promise<SnapshotId> {
  const { work } = context.state;
  const lane = work.records.get(item.id)?.lane;
  if (!lane) return work.tree;
  const snapshot = await context.workingCopy.captureSnapshot();
  if (snapshot !== lane.snapshot) await recordWork(context, item, { ...lane, snapshot });
  return snapshot;
}

/** Saves the item's work, and brings the changes of the user and of other items into it. Call inside `run.queue`. */
export async function rebaseWork(context: VerificationContext, item: ItemId): Promise<RebasedWork> {
  const snapshot = await saveWork(context, item);
  await context.tree.sync(context);
  const base = context.state.work.getRecord(item).lane?.base ?? snapshot;
  const work = await rebase(context, { base, snapshot });
  if (work.base !== base) await resetWork(context, item, work.candidate, work.base);
  return work;
}

/** Replaces the item's work, in the working copy and in the ledger, with `snapshot`. */
export async function resetWork(
  context: VerificationContext,
  item: ItemId,
  snapshot: SnapshotId,
  newBase?: SnapshotId,
): Promise<void> {
  const { work } = context.state;
  const { lane } = work.getRecord(item);
  const target = { base: newBase ?? lane?.base ?? work.tree, snapshot, serial: lane?.serial };
  // Crash recovery must not pair the copy's old content with the new base.
  await recordWork(context, item, target, "moving");
  await context.workingCopy.resetTo(snapshot);
  await recordWork(context, item, target);
}

/**
 * Writes `candidate`, derived from the last `rebaseWork`, to the user's directory, with the copy's changes to excluded
 * files. Returns false if the user changed one of its files meanwhile; the caller must then rebase and verify again.
 */
export async function mergeWork(context: VerificationContext, item: ItemId, candidate: SnapshotId): Promise<boolean> {
  const { state, workingCopy } = context;
  const { lane } = state.work.getRecord(item);
  if (lane?.base !== state.work.tree) return false;
  if (lane.snapshot !== candidate) await resetWork(context, item, candidate);
  return writeToWorkspace(context, candidate, { workingCopy, changes: await workingCopy.listExcludedChanges() });
}

/**
 * Leaves the unaccepted work of a serial item in the user's directory, when the item is parked or the run stops.
 * Changes to the checks and to installed packages stay in the copy, or the next run would take them for the user's.
 */
export async function mergeUnfinishedWork(context: VerificationContext, item: ItemId): Promise<void> {
  const { state, tree, workingCopy } = context;
  const { lane, pendingApproval, metric } = state.work.getRecord(item);
  // An unmeasured attempt at a metric may be worse than the best one, which is already merged.
  if (!lane?.serial || pendingApproval || metric.best) return;
  const withheld = await listWithheldPaths(context, item, lane);
  if (withheld.length > 0) {
    const checkpoint = saveCheckpoint(context, "backup", `${item.id}, with its unverified check files`, lane.snapshot);
    const text = `Unverified changes to ${formatList(withheld)} stay out of the workspace. Checkpoint ${checkpoint} has them.`;
    context.record({ type: "notice", level: "warning", text });
  }
  const snapshot = await tree.snapshots.replacePaths(lane.snapshot, lane.base, withheld);
  const { folders } = workingCopy.snapshots.getExcludedPaths();
  const excluded = await workingCopy.listExcludedChanges();
  const changes = excluded.filter(({ path }) => !folders.some((directory) => isWithin(directory, path)));
  await mergeIntoWorkspace(context, { base: lane.base, snapshot }, { workingCopy, changes, isPartial: true });
  const base = state.work.tree;
  const remainder = await rebaseSnapshot(tree.snapshots, { base: snapshot, snapshot: lane.snapshot }, base);
  await recordWork(context, item, { base, snapshot: remainder.merged, serial: true });
}

/** Call when the run stops. Merges the unfinished work of serial items, and releases the main copy. */
export async function leaveUnfinishedWork(run: VerificationContext, copies: CopyPool): Promise<void> {
  const { work, openSessions } = run.state;
  if (openSessions.size > 0) return;
  for (const [id, { lane, parked }] of work.records) {
    const isUnmerged = lane?.serial && !parked && work.item(id) && lane.base !== lane.snapshot;
    if (isUnmerged) await mergeUnfinishedWork(withScope(run, { item: id }), { id });
  }
  await copies.release(run.workingCopy, true);
}

/** Merges the work of a chat reply, without the files that `listWithheldPaths` selects. Returns the conflicting paths. */
export async function mergeReply(
  context: VerificationContext,
  work: { base: SnapshotId; snapshot: SnapshotId },
): Promise<string[]> {
  const { tree, workingCopy } = context;
  const snapshot = await tree.snapshots.replacePaths(
    work.snapshot,
    work.base,
    await listWithheldPaths(context, undefined, work),
  );
  const withheld = await tree.snapshots.changes(snapshot, work.snapshot);
  if (withheld.length > 0) context.record({ type: "protection.restored", changes: withheld });
  const excluded = { workingCopy, changes: await workingCopy.listExcludedChanges() };
  return mergeIntoWorkspace(context, { base: work.base, snapshot }, excluded);
}

/** Lists the changed files of `work` that must not reach the user's directory without verification. */
export async function listWithheldPaths(
  { state, tree }: VerificationContext,
  item: ItemId | undefined,
  work: { base: SnapshotId; snapshot: SnapshotId },
): Promise<string[]> {
  const { base, snapshot: candidate } = work;
  const planItem = state.work.item(item?.id);
  const { reverted } = await tree.protection.revertDeniedChanges(base, candidate, planItem);
  const changeSet = { base, candidate, changes: await tree.snapshots.changes(base, candidate) };
  const checkChanges = (await tree.protection.selectCheckFileChanges(changeSet, planItem)).filter(
    ({ kind, fileKind, embedded }) => !embedded?.isAdditive && (kind !== "added" || fileKind !== "test"),
  );
  const approval = item && state.work.getRecord(item).rejections.at(-1)?.approval;
  const disputed = approval?.candidate === candidate ? approval.paths : [];
  return [...new Set([...[...reverted, ...checkChanges].map(({ path }) => path), ...disputed])];
}

/**
 * Returns the item's recorded work with its own changes since `target` reverted. A file that the user changed during
 * the attempt gets its version from the user's directory.
 */
export async function revertItemChanges(
  { state, tree }: MergeContext,
  item: ItemId,
  target: SnapshotId,
): Promise<SnapshotId> {
  const { work } = state;
  const { changed, startedAt, lane } = work.getRecord(item);
  const current = work.getItemTree(item);
  const paths = (await tree.snapshots.changes(target, current))
    .map(({ path }) => path)
    .filter((path) => changed.has(path));
  const sharedPaths = paths.filter((path) => (work.userChanges.get(path) ?? 0) >= startedAt);
  return tree.snapshots.replacePaths(
    await tree.snapshots.replacePaths(current, target, paths),
    lane?.base ?? work.tree,
    sharedPaths,
  );
}

/** Reverts the item's saved work to `target`, in the working copy alone. Returns whether any file changed. */
export async function rollBack(
  context: VerificationContext,
  item: ItemId,
  target: SnapshotId,
  reason: string,
): Promise<boolean> {
  const { state, tree, workingCopy } = context;
  const current = state.work.getItemTree(item);
  const reverted = await revertItemChanges(context, item, target);
  if (target === state.work.getRecord(item).start) await workingCopy.discardExcludedChanges();
  const changes = await tree.snapshots.changes(current, reverted);
  if (changes.length === 0) return false;
  const checkpoint = saveCheckpoint(context, "backup", `${item.id}, before a rollback`, current);
  await resetWork(context, item, reverted);
  const text = `Rolled back ${formatCount(changes.length, "file")} ${reason}. Checkpoint ${checkpoint} keeps them.`;
  context.record({ type: "notice", level: "info", text });
  return true;
}

/** Tells the model about the `conflicts` of a rebase. */
export const describeConflicts = (conflicts: string[]): string =>
  `The user or another item changed the same lines of ${formatList(conflicts)} meanwhile. These files now hold that ` +
  "version, or are gone with it. The rest of your work is kept: look at them, make your change again, and call finish.";

export async function recordWork(
  { tree, record }: MergeContext,
  item: ItemId,
  { base, snapshot, serial }: { base: SnapshotId; snapshot: SnapshotId; serial?: boolean },
  stage: LaneStage = "working",
): Promise<void> {
  const changes = await tree.snapshots.changes(base, snapshot);
  record({ type: "lane.changed", item: item.id, base, snapshot, changes, stage, serial: serial || undefined });
}

async function rebase(context: MergeContext, work: { base: SnapshotId; snapshot: SnapshotId }): Promise<RebasedWork> {
  const base = context.state.work.tree;
  const { merged, conflicts } = await rebaseSnapshot(context.tree.snapshots, work, base);
  if (conflicts.length > 0) recordConflicts(context, conflicts, work.snapshot);
  return { base, candidate: merged, conflicts };
}
