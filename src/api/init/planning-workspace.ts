import { chmodSync, lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { SnapshotId } from "../../core/snapshot.ts";
import type { Snapshots } from "../../snapshot/snapshots.ts";
import { EMPTY_SNAPSHOT } from "../../snapshot/trees.ts";
import { PLAN_FILE } from "../../workers/planner/plan-draft.ts";
import type { WorkingCopy } from "../../workspace/working-copy.ts";
import type { Settings } from "../settings.ts";
import type { LockedWorkspace } from "../workspace.ts";

/** The working copy in which a plan is written. Only the files of the finished plan are copied out of it. */
export class PlanningWorkspace {
  /** The files that the model wrote with a file tool. */
  readonly authoredPaths = new Set<string>();

  private constructor(
    readonly workspace: LockedWorkspace,
    readonly workingCopy: WorkingCopy,
    /** The user's files, without any existing plan. */
    readonly inputs: SnapshotId,
    readonly inputPaths: ReadonlySet<string>,
  ) {}

  static async open(
    workspace: LockedWorkspace,
    settings: Settings,
    isUserPresent: boolean,
  ): Promise<PlanningWorkspace> {
    const { snapshots, paths } = workspace;
    const inputs = await snapshots.replacePaths(await snapshots.capture(), EMPTY_SNAPSHOT, [PLAN_FILE]);
    const copySettings = workspace.getCopySettings(paths.planning, settings, { isUserPresent });
    const workingCopy = await workspace.copies.acquire({ run: paths.planning.id }, copySettings);
    await workingCopy.discardExcludedChanges();
    await workingCopy.resetTo(inputs);
    return new PlanningWorkspace(workspace, workingCopy, inputs, new Set(await snapshots.list(inputs)));
  }

  get directory(): string {
    return this.workingCopy.directory;
  }

  get snapshots(): Snapshots {
    return this.workingCopy.snapshots;
  }

  /** Restores the user's files that were changed or deleted, and returns their paths. */
  async restoreInputs(): Promise<string[]> {
    const changes = await this.snapshots.changes(this.inputs, await this.snapshots.capture());
    const changedPaths = changes.filter(({ kind }) => kind !== "added").map(({ path }) => path);
    if (changedPaths.length > 0) await this.snapshots.restore(this.inputs, changedPaths);
    return changedPaths;
  }

  /** Returns the new files. Scripts among them are made executable, which the `write` tool cannot do. */
  async readNewFiles(): Promise<Map<string, Buffer>> {
    const files = new Map<string, Buffer>();
    for (const { path } of await this.snapshots.changes(this.inputs, await this.snapshots.capture())) {
      const file = join(this.directory, path);
      if (!lstatSync(file, { throwIfNoEntry: false })?.isFile()) continue;
      const bytes = readFileSync(file);
      chmodSync(file, getFileMode(path, bytes));
      files.set(path, bytes);
    }
    return files;
  }

  /** Runs `action` while the copy contains only the inputs and `paths`, then restores the planner's other files. */
  async withOnly<Result>(paths: string[], action: () => Promise<Result>): Promise<Result> {
    const { workingCopy } = this;
    const complete = await workingCopy.captureSnapshot();
    await workingCopy.discardExcludedChanges();
    await workingCopy.resetTo(await this.snapshots.replacePaths(this.inputs, complete, paths));
    return action().finally(async () => {
      await workingCopy.sandbox.services.stopAll();
      await this.snapshots.restore(complete);
    });
  }
}

export const getFileMode = (path: string, bytes: Buffer): number =>
  path.endsWith(".sh") || bytes.toString("latin1", 0, 2) === "#!" ? 0o755 : 0o644;
