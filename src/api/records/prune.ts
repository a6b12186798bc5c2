import { existsSync, rmSync } from "node:fs";
import { isBackupCheckpoint } from "../../core/checkpoint.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { Event } from "../../core/events.ts";
import { computeHash } from "../../core/hash.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import type { VerificationContext } from "../../runner/run.ts";
import type { Snapshots } from "../../snapshot/snapshots.ts";
import { isLogDamaged, readIntactEvents } from "../../state/log.ts";
import { WorkspacePaths } from "../../state/paths.ts";
import { RunState } from "../../state/run-state.ts";
import { lockWorkspace } from "../../state/workspace-registry.ts";
import { CopyPool } from "../../workspace/copy-pool.ts";
import type { Place } from "../run-locator.ts";
import { openWorkspaceSnapshots } from "../snapshots.ts";
import { listWorkspacePaths, listWorkspaceQuestions, listWorkspaceRuns, type StoredRun } from "./runs.ts";

const MAX_AGE_MS = 30 * 86_400_000;
const DEFAULT_RUN_COUNT = 50;

export interface PruneOptions extends Place {
  /** How many of the latest runs to retain, unless they are older than 30 days. Default: 50. */
  keep?: number;
  dryRun?: boolean;
}

export interface PruneResult {
  removed: string[];
  /** Runs that exceed the limits but are retained, each with the reason. */
  spared: { run: string; reason: string }[];
  /** Set if the runs were removed but the snapshot store could not be compacted, as on a full disk. */
  warning?: string;
}

/** Removes old runs and questions, and the snapshots that only they reference. */
export async function prune({ keep = DEFAULT_RUN_COUNT, dryRun, ...locator }: PruneOptions = {}): Promise<PruneResult> {
  const result: PruneResult = { removed: [], spared: [] };
  for (const paths of listWorkspacePaths(locator).filter(({ directory }) => existsSync(directory))) {
    const release = dryRun ? undefined : lockWorkspace(paths);
    try {
      const { expired, spared } = partitionRuns(listWorkspaceRuns(paths), keep);
      expired.push(...listExpiredQuestions(paths, keep));
      result.removed.push(...expired.map(({ run }) => run.id));
      result.spared.push(...spared);
      if (dryRun) continue;
      // Runs are deleted first: that frees space for the compaction, and a crash never leaves a run without snapshots.
      expired.forEach(deleteRun);
      const snapshots = await openWorkspaceSnapshots(paths);
      await new CopyPool(paths.copies, paths.workspace, snapshots).deleteUnreserved();
      await compactSnapshots(paths, snapshots).catch((error: unknown) => {
        result.warning = `Unused snapshots remain: compaction needs space for a copy of the others. ${getErrorMessage(error)}`;
      });
    } finally {
      release?.();
    }
  }
  return result;
}

/** Prunes with the default limits at the end of a run, whose process owns the lock. An error becomes a warning. */
export async function pruneAfterRun({ home }: Place, { tree, record }: VerificationContext): Promise<void> {
  try {
    const paths = new WorkspacePaths(tree.directory, home);
    const { expired } = partitionRuns(listWorkspaceRuns(paths), DEFAULT_RUN_COUNT);
    expired.forEach(deleteRun);
    if (expired.length > 0) await compactSnapshots(paths, tree.snapshots);
  } catch (error) {
    const text = `Old runs were not pruned: ${getErrorMessage(error)}`;
    record({ type: "notice", level: "warning", layer: "runtime", text });
  }
}

export const pruneQuestions = (paths: WorkspacePaths): void =>
  listExpiredQuestions(paths, DEFAULT_RUN_COUNT).forEach(deleteRun);

/** Questions take no lock, so a recent one that has not ended may still be running. */
const listExpiredQuestions = (paths: WorkspacePaths, keep: number): StoredRun[] =>
  selectOverLimit(listWorkspaceQuestions(paths), keep).filter(
    ({ run, touchedAt }) => !isRecent(touchedAt) || new RunState(readIntactEvents(run.ledger)).ended,
  );

const isRecent = (timeMs: number): boolean => Date.now() - timeMs < MAX_AGE_MS;

const selectOverLimit = (runs: StoredRun[], keep: number): StoredRun[] =>
  runs.filter(({ touchedAt }, index) => index < runs.length - keep || !isRecent(touchedAt));

function partitionRuns(runs: StoredRun[], keep: number): { expired: StoredRun[]; spared: PruneResult["spared"] } {
  const latestBySource = new Map(runs.map((stored) => [computeHash(stored.started.source), stored]));
  const candidates = selectOverLimit(runs, keep).map((stored) => {
    const isLatestOfSource = latestBySource.get(computeHash(stored.started.source)) === stored;
    const reason = stored === runs.at(-1) ? "it is the latest" : getRetentionReason(stored, isLatestOfSource);
    return { stored, reason };
  });
  return {
    expired: candidates.filter(({ reason }) => !reason).map(({ stored }) => stored),
    spared: candidates.flatMap(({ stored, reason }) => (reason ? { run: stored.run.id, reason } : [])),
  };
}

function getRetentionReason({ run, started, touchedAt }: StoredRun, isLatestOfSource: boolean): string | undefined {
  const { source } = started;
  if (isLatestOfSource && source.kind === "file" && existsSync(source.path)) return "it holds its plan's evidence";
  if (!isRecent(touchedAt)) return undefined;
  if (isLogDamaged(run.ledger)) return "its ledger is damaged, and may yet be restored";
  const { ended, checkpoints } = new RunState(readIntactEvents(run.ledger));
  if (checkpoints.some((checkpoint) => isBackupCheckpoint(checkpoint) && isRecent(checkpoint.at)))
    return "it holds files that a rewind or a rollback replaced";
  const isComplete = ended?.outcome === "verified" || ended?.outcome === "unproven";
  return !isComplete || (isLatestOfSource && source.kind === "chat") ? "it can still be resumed" : undefined;
}

/** Frees the snapshots that no remaining run references. */
async function compactSnapshots(paths: WorkspacePaths, snapshots: Snapshots): Promise<void> {
  const referenced = new Set<SnapshotId>();
  const logs = paths.runs().flatMap(({ ledger, journal }) => (isLogDamaged(ledger) ? [ledger, journal] : [ledger]));
  for (const log of logs) {
    for (const event of readIntactEvents(log))
      for (const snapshot of listReferencedSnapshots(event)) referenced.add(snapshot);
  }
  await snapshots.prune([...referenced]);
}

/** A directory without a ledger is not a run, so no command sees a partly deleted one. */
function deleteRun({ run }: StoredRun): void {
  rmSync(run.ledger, { force: true });
  rmSync(run.directory, { recursive: true, force: true });
}

export function listReferencedSnapshots(event: Event): SnapshotId[] {
  if (event.type === "run.rewound") return [event.from, event.to];
  if (event.type === "approval.requested") return [event.base, event.candidate];
  if (event.type === "item.rejected" && event.approval) return [event.approval.base, event.approval.candidate];
  if (event.type === "lane.changed") return [event.base, event.snapshot];
  if (event.type === "user.changed") return [event.originals];
  if (event.type === "evidence.recorded") return [event.evidence.snapshot, event.evidence.checkers];
  return "snapshot" in event ? [event.snapshot] : [];
}
