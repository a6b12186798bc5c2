import { getCheckpointKind } from "../../core/checkpoint.ts";
import { createUsageError } from "../../core/errors.ts";
import type { EventOf } from "../../core/events.ts";
import type { FileChange } from "../../core/snapshot.ts";
import { formatList, formatSuggestion } from "../../core/text.ts";
import { openBackup } from "../../runner/merge.ts";
import { saveCheckpoint } from "../../runner/tree.ts";
import { readEvents } from "../../state/log.ts";
import type { RunState } from "../../state/run-state.ts";
import { withCleanup } from "../cleanup.ts";
import type { Place } from "../run-locator.ts";
import { readState } from "../run-log.ts";
import { captureWorkInProgress, openWorkspaceSnapshots } from "../snapshots.ts";
import { LockedWorkspace } from "../workspace.ts";
import { DiffReader } from "./diff-reader.ts";
import { ItemChanges } from "./item-changes.ts";
import { requireRun } from "./runs.ts";

export type Checkpoint = EventOf<"checkpoint.saved">;

export const checkpoints = (locator: Place = {}): Checkpoint[] => readState(requireRun(locator).run).checkpoints;

/** `target` is a checkpoint's id or label, `start`, an accepted item, or `undo` (the state before the last rewind). */
function findCheckpoint({ checkpoints: saved, work }: RunState, target: string): Checkpoint {
  const namedKind = target === "undo" ? "rewind" : target === "start" ? "start" : undefined;
  const match =
    saved.find(({ checkpoint }) => checkpoint === target) ??
    saved.findLast((checkpoint) => getCheckpointKind(checkpoint) === namedKind) ??
    saved.findLast((checkpoint) => getCheckpointKind(checkpoint) === "accepted" && checkpoint.item === target) ??
    saved.findLast(({ label }) => label === target);
  if (match) return match;
  if (work.records.has(target))
    throw createUsageError(`The item "${target}" has not been accepted. "pawl rewind" alone lists the checkpoints.`);
  const validTargets = ["start", ...work.records.keys(), ...saved.map(({ checkpoint }) => checkpoint)];
  const suggestion = formatSuggestion(target, validTargets) || ` Valid targets: ${formatList(validTargets)}.`;
  throw createUsageError(`There is no item or checkpoint "${target}".${suggestion}`);
}

/** Returns a unified diff of the whole run, of the item `target`, or of all changes since the checkpoint `target`. */
export async function diff({ target, ...locator }: Place & { target?: string } = {}): Promise<string> {
  const { paths, run } = requireRun(locator);
  const state = readState(run);
  const { work } = state;
  const snapshots = await openWorkspaceSnapshots(paths, true);
  const diffs = new DiffReader(paths.workspace, snapshots, work.originals);
  if (target === undefined) {
    const to = await captureWorkInProgress({ paths, run }, state, snapshots);
    return diffs.read([{ from: work.originals, to }]);
  }
  if (!work.records.has(target) && !work.item(target) && !work.getInstances(target))
    return diffs.read([{ from: findCheckpoint(state, target).snapshot, to: await snapshots.capture() }]);
  const itemChanges = new ItemChanges();
  for (const event of readEvents(run.ledger)) itemChanges.apply(event);
  return diffs.read(itemChanges.getRanges(work, target));
}

export interface RewindOptions extends Place {
  target: string;
  /** Receives the files that would change. Return false to cancel. */
  confirm?(changes: FileChange[]): Promise<boolean>;
}

export interface RewindResult {
  changes: FileChange[];
  /** The checkpoint that was restored. */
  restored: Checkpoint;
  /** The id of the checkpoint that contains the replaced files. */
  undo: string;
}

/** Restores the files and the item states of a checkpoint. Returns undefined if `confirm` cancels. */
export function rewind(options: RewindOptions): Promise<RewindResult | undefined> {
  return withCleanup(async (defer) => {
    const { paths, run } = requireRun(options);
    const workspace = await LockedWorkspace.open(paths, defer);
    const runLog = workspace.runLog(run);
    const target = findCheckpoint(runLog.state, options.target);
    await workspace.recover(runLog);
    const { snapshots } = workspace;
    const current = await snapshots.capture();
    const context = { ...runLog, tree: { directory: paths.workspace, snapshots } };
    const changes = [
      ...(await snapshots.changes(current, target.snapshot)),
      ...(await openBackup(context, 0).listChangesSince(target.seq)),
    ];
    if (options.confirm && !(await options.confirm(changes))) return undefined;

    // The user may have edited files while the confirmation prompt was open.
    const from = options.confirm ? await snapshots.capture() : current;
    const undo = saveCheckpoint(runLog, "rewind", "before a rewind", from);
    await snapshots.restore(target.snapshot);
    await openBackup(context, findCheckpoint(runLog.state, undo).seq).restoreSince(target.seq);
    runLog.record({ type: "run.rewound", target: options.target, from, to: target.snapshot, toSeq: target.seq });
    return { changes, restored: target, undo };
  });
}
