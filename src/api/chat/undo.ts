import { getCheckpointKind } from "../../core/checkpoint.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { formatList } from "../../core/text.ts";
import { mergeIntoWorkspace } from "../../runner/merge.ts";
import type { VerificationContext } from "../../runner/run.ts";
import { saveCheckpoint } from "../../runner/tree.ts";
import { readEvents } from "../../state/log.ts";

export interface UndoResult {
  restored: string[];
  /** Files that were not reverted, because they have changed again since. */
  skipped: string[];
  /** The checkpoint that contains the files as they were before the undo. */
  checkpoint: string;
}

/** The file changes of one message. */
interface ChangeSet {
  before: SnapshotId;
  after: SnapshotId;
  paths: string[];
}

/** Reverts the last message's changes, but never the user's own edits. Each call goes one message further back. */
export async function undoLastChanges(
  context: VerificationContext,
  notifyModel: (note: string) => void,
): Promise<UndoResult | undefined> {
  const { tree } = context;
  const changeSet = listActiveChangeSets(context.store.paths.ledger).at(-1);
  if (!changeSet) return undefined;
  const snapshot = await tree.sync(context);
  const changedSince = new Set((await tree.snapshots.changes(changeSet.after, snapshot)).map(({ path }) => path));
  const restored = changeSet.paths.filter((path) => !changedSince.has(path));
  const checkpoint = saveCheckpoint(context, "undo", "before /undo");
  if (restored.length > 0) {
    const reverted = await tree.snapshots.replacePaths(snapshot, changeSet.before, restored);
    await mergeIntoWorkspace(context, { base: snapshot, snapshot: reverted });
    notifyModel(`The user undid your last changes to ${formatList(restored, 20)}.`);
  }
  return { restored, skipped: changeSet.paths.filter((path) => changedSince.has(path)), checkpoint };
}

function listActiveChangeSets(ledger: string): ChangeSet[] {
  const changeSets: ChangeSet[] = [];
  let before = "";
  for (const event of readEvents(ledger)) {
    if (event.type === "session.started") before = event.snapshot;
    if (event.type === "tree.changed" && event.session !== undefined && event.changes.length > 0)
      changeSets.push({ before, after: event.snapshot, paths: event.changes.map(({ path }) => path) });
    if (event.type === "tree.changed") before = event.snapshot;
    if (event.type === "checkpoint.saved" && getCheckpointKind(event) === "undo") changeSets.pop();
  }
  return changeSets;
}
