import { WASTED_TURN } from "../agent/request.ts";
import type { EventOf } from "../core/events.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import type { Repository } from "../snapshot/repository.ts";
import type { CopyPool } from "../workspace/copy-pool.ts";
import { closeSession } from "./handoff.ts";
import type { MergeContext } from "./merge.ts";
import { withScope } from "./run.ts";
import { recordUserChanges } from "./tree.ts";
import { recordWork } from "./working-copies.ts";

/**
 * Closes the sessions that a killed process left open, and records what it left in their working copies. Writes
 * nothing to the user's directory. Interrupted calls are not repeated: the next prompt reports that they may have run.
 * Returns the first and last snapshot of each session.
 */
export async function closeCrashedSessions(
  context: MergeContext,
  copies: CopyPool,
  repository?: Repository,
): Promise<{ base: SnapshotId; snapshot: SnapshotId }[]> {
  const { state, tree } = context;
  if (state.openSessions.size === 0 && !state.work.pendingMerge) return [];
  const recovered = [];
  await recordUserChanges(context, tree.snapshots, await tree.snapshots.capture());
  for (const started of [...state.openSessions.values()]) {
    const { item, session, recordsCalls } = started;
    const scoped = withScope(context, { item, session });
    // A session that died outside a call was most likely waiting for the model, and budgets must count that request.
    const wasInCall = [...state.recentOperations.values()].some((each) => each.session === session && !each.outcome);
    if (recordsCalls && !wasInCall) scoped.record(WASTED_TURN);
    const snapshot = await recoverWork(scoped, copies, started);
    const stop = { reason: "crashed", detail: "Pawl was killed" } as const;
    await closeSession(scoped, snapshot, session, { stop }, await repository?.branch());
    recovered.push({ base: started.snapshot, snapshot });
  }
  return recovered;
}

async function recoverWork(
  context: MergeContext,
  copies: CopyPool,
  { item, snapshot: startSnapshot }: EventOf<"session.started">,
): Promise<SnapshotId> {
  const { work } = context.state;
  const run = context.store.paths.id;
  if (item === undefined) return (await copies.peekSnapshot({ run })) ?? startSnapshot;
  const lane = work.records.get(item)?.lane;
  if (lane?.stage !== "working") return lane?.snapshot ?? work.tree;
  const snapshot = (await copies.peekSnapshot({ run, item: lane.serial ? undefined : item })) ?? lane.snapshot;
  if (snapshot !== lane.snapshot) await recordWork(context, { id: item }, { ...lane, snapshot });
  return snapshot;
}
