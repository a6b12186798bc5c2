import { existsSync, mkdirSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createUsageError } from "../../core/errors.ts";
import type { Flags } from "../../core/events.ts";
import { computeHash } from "../../core/hash.ts";
import { formatList } from "../../core/text.ts";
import { saveCheckpoint } from "../../runner/tree.ts";
import { openRepository } from "../../snapshot/repository.ts";
import { PLAN_FILE } from "../../workers/planner/plan-draft.ts";
import type { PlanFiles } from "../../workers/planner/validation.ts";
import { listWorkspaceRuns } from "../records/runs.ts";
import type { LockedWorkspace } from "../workspace.ts";
import type { ValidPlan } from "./dry-run.ts";
import { getFileMode } from "./planning-workspace.ts";

/** Writes a valid plan to the workspace, and creates the run that `pawl run` will resume. Returns that run's id. */
export async function installPlan(
  workspace: LockedWorkspace,
  { plan, files }: ValidPlan,
  { force = false, flags }: { force?: boolean; flags?: Flags },
): Promise<string> {
  const { paths, snapshots } = workspace;
  const before = await snapshots.capture();
  writePlanFiles(files, paths.workspace, force);

  const earlierRuns = listWorkspaceRuns(paths).filter(({ started }) => started.source.kind !== "chat");
  const source = { kind: "file" as const, path: join(paths.workspace, PLAN_FILE) };
  const run = paths.newRun();
  const runLog = workspace.runLog(run);
  const [snapshot, repository] = await Promise.all([snapshots.capture(), openRepository(paths.workspace)]);
  const baseCommit = repository?.baseCommit;
  runLog.record({ type: "run.started", run: run.id, workspace: paths.workspace, source, snapshot, baseCommit, flags });
  saveCheckpoint(runLog, "backup", "before init", before);
  runLog.record({ type: "plan.loaded", plan });
  saveCheckpoint(runLog, "progress", "baseline");

  // Runs are ordered by when they were worked on, and this one has not been: it supersedes only the replaced plan's.
  const replaced = earlierRuns.findLast(({ started }) => computeHash(started.source) === computeHash(source));
  const modifiedAtMs = replaced ? replaced.touchedAt + 1 : earlierRuns[0] && earlierRuns[0].touchedAt - 1;
  if (modifiedAtMs) utimesSync(run.ledger, modifiedAtMs / 1000, modifiedAtMs / 1000);
  return run.id;
}

/** The plan file is renamed into place last, so that it never exists without its checkers. */
function writePlanFiles(files: PlanFiles, workspace: string, force: boolean): void {
  const existingPaths = [...files.keys()].filter(
    (path) => existsSync(join(workspace, path)) && !(force && path === PLAN_FILE),
  );
  if (existingPaths.length > 0)
    throw createUsageError(
      `${formatList(existingPaths)} appeared while the plan was being generated, so nothing was writtenFiles. Run pawl init again.`,
    );
  const writtenFiles: string[] = [];
  const write = (file: string, bytes: Buffer, mode: number): void => {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, bytes, { mode, flag: "wx" });
    writtenFiles.push(file);
  };
  const temporaryPath = join(workspace, `.${PLAN_FILE}.${process.pid}`);
  try {
    for (const [path, bytes] of files)
      write(path === PLAN_FILE ? temporaryPath : join(workspace, path), bytes, getFileMode(path, bytes));
    renameSync(temporaryPath, join(workspace, PLAN_FILE));
  } catch (error) {
    for (const file of [...writtenFiles, temporaryPath]) rmSync(file, { force: true });
    throw error;
  }
}
