import type { CheckpointKind } from "../core/checkpoint.ts";
import type { Plan } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import { deriveProtection, type Protection } from "../verify/protection.ts";
import { getFileVersions } from "../workspace/file-operations.ts";
import type { PlanSource } from "./plan-source.ts";
import type { RunLog } from "./run.ts";

/** A workspace with this many entries is not scanned again this soon between two items. */
const RESCAN_LIMIT = { entryCount: 1000, ms: 1000 };

export interface TrackerOptions {
  workspace: string;
  snapshots: Snapshots;
  planSource: PlanSource;
  editable: string[];
  /** Paths to protect in addition to the plan's. */
  protect?: string[];
}

/** Tracks the user's directory: its last snapshot, the plan in it, and the protection derived from both. */
export class WorkspaceTracker {
  readonly directory: string;
  readonly snapshots: Snapshots;
  #derived?: { plan: Plan; originals: SnapshotId; protection: Protection };
  #scannedAt = -Infinity;

  constructor(private readonly options: TrackerOptions) {
    this.directory = options.workspace;
    this.snapshots = options.snapshots;
  }

  get planFault(): string | undefined {
    return this.options.planSource.validationError;
  }

  get protection(): Protection {
    if (!this.#derived) throw new Error("protection was read before the first call of sync");
    return this.#derived.protection;
  }

  /** Whether the directory was scanned a moment ago and is slow to scan. A merge never relies on this. */
  get isFresh(): boolean {
    const isRecent = performance.now() - this.#scannedAt < RESCAN_LIMIT.ms;
    return isRecent && this.snapshots.getEntryCount() >= RESCAN_LIMIT.entryCount;
  }

  /** Records the user's changes, and reloads the plan and the protection. `captured` is a snapshot taken just now. */
  async sync(runLog: RunLog, captured?: SnapshotId): Promise<SnapshotId> {
    if (!captured) this.#scannedAt = performance.now();
    const snapshot = captured ?? (await this.snapshots.capture());
    await recordUserChanges(runLog, this.snapshots, snapshot);
    this.#recordLargeFileChanges(runLog);
    await this.options.planSource.refresh(runLog, this.snapshots);
    await this.#updateProtection(runLog);
    return snapshot;
  }

  /** No snapshot shows a change to a file over the size limit, but the run's evidence may depend on one that it made. */
  #recordLargeFileChanges({ state, record }: RunLog): void {
    const { largeFiles: recorded, originals, tree } = state.work;
    const largeFiles = getFileVersions(this.directory, Object.keys(recorded));
    const paths = Object.keys(recorded).filter((path) => largeFiles?.[path] !== recorded[path]);
    if (paths.length === 0) return;
    record({ type: "user.changed", item: undefined, paths, shared: [], originals });
    record({ type: "tree.changed", item: undefined, snapshot: tree, changes: [], largeFiles });
  }

  async #updateProtection({ state, record }: RunLog): Promise<void> {
    const { originals, plan } = state.work;
    if (this.#derived?.plan === plan && this.#derived.originals === originals) return;
    const { workspace, snapshots, editable, planSource, protect = [] } = this.options;
    const protection = await deriveProtection({
      workspace,
      plan: { ...plan, protect: [...plan.protect, ...protect] },
      alongside: planSource.guarding,
      planFile: planSource.pathInWorkspace,
      editable,
      snapshots,
      originals,
    });
    if (String(protection.paths) !== String(this.#derived?.protection.paths))
      record({ type: "protection.set", paths: protection.paths, uncovered: snapshots.getExcludedPaths() });
    this.#derived = { plan, originals, protection };
  }
}

/**
 * Brings the ledger up to `current`, a capture of the user's directory. Pawl writes there only after `merge.started`,
 * so every other difference is the user's.
 */
export async function recordUserChanges(runLog: RunLog, snapshots: Snapshots, current: SnapshotId): Promise<void> {
  const { state, record } = runLog;
  await recordInterruptedMerge(runLog, snapshots, current);
  if (current === state.work.tree) return;
  const paths = (await snapshots.changes(state.work.tree, current)).map(({ path }) => path);
  if (paths.length > 0) {
    const originals = await snapshots.replacePaths(state.work.originals, current, paths);
    record({ type: "user.changed", item: undefined, paths, shared: [], originals });
  }
  record({ type: "tree.changed", item: undefined, snapshot: current, changes: [] });
}

/** The files that already have their merged content are the run's changes. */
async function recordInterruptedMerge(
  { state, record }: RunLog,
  snapshots: Snapshots,
  current: SnapshotId,
): Promise<void> {
  const { pendingMerge, tree } = state.work;
  if (!pendingMerge) return;
  const unwritten = new Set((await snapshots.changes(pendingMerge.snapshot, current)).map(({ path }) => path));
  const changes = (await snapshots.changes(tree, pendingMerge.snapshot)).filter(({ path }) => !unwritten.has(path));
  const paths = changes.map(({ path }) => path);
  const snapshot = await snapshots.replacePaths(tree, pendingMerge.snapshot, paths);
  record({ type: "tree.changed", item: pendingMerge.item, snapshot, changes });
}

/** Names `snapshot`, so that `pawl rewind` can restore it. Returns the checkpoint's id. */
export function saveCheckpoint(
  { state, record }: RunLog,
  kind: CheckpointKind,
  label: string,
  snapshot: SnapshotId = state.work.tree,
): string {
  const checkpoint = `c${state.checkpoints.length}`;
  record({ type: "checkpoint.saved", checkpoint, snapshot, kind, label });
  return checkpoint;
}
