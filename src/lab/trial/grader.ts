import { join } from "node:path";
import type { Defer } from "../../api/cleanup.ts";
import { LockedWorkspace } from "../../api/workspace.ts";
import type { CheckResult } from "../../core/evidence.ts";
import { type Check, describeCheck } from "../../core/plan.ts";
import { truncateMiddle, truncateToLine } from "../../core/text.ts";
import { executeSetup } from "../../runner/setup.ts";
import { getRunPaths, WorkspacePaths } from "../../state/paths.ts";
import { type CheckGroup, CheckRunner } from "../../verify/check-runner.ts";
import { replaceCheckFiles } from "../../verify/differential.ts";
import { deriveProtection } from "../../verify/protection.ts";
import { type ArmContext, getVisibleChecks } from "../arms/context.ts";
import { copyDirectoryOver } from "../directories.ts";

export interface Grade {
  /** How many of the grader's checks pass, of how many. */
  passed: number;
  of: number;
  /** The first that does not. */
  failure?: { check: string; reason: string; output: string };
  /** Only looked at where the arm claimed success. */
  visibleCheckFails?: boolean;
}

export interface Grader {
  /** The files of the plan's hidden checks. */
  hidden: string[];
  /** Changes the workspace, so keep a copy first. */
  grade(claimed: boolean): Promise<Grade>;
}

type Grading = Pick<ArmContext, "task" | "workspace" | "home" | "grants" | "signal">;

/** Runs the plan's setup and takes note of the start, so that whatever an arm does to the checks can be undone. */
export async function openGrader({ task, workspace, home, grants, signal }: Grading, defer: Defer): Promise<Grader> {
  const { plan, editable } = task;
  const locked = await LockedWorkspace.open(new WorkspacePaths(workspace, home), defer);
  const { snapshots, paths, redact } = locked;
  const runPaths = getRunPaths(join(paths.directory, "grading"));
  if (plan.setup)
    await executeSetup(
      { sandbox: await locked.sandbox(runPaths, grants, false), signal, record: (entry) => entry },
      plan.setup,
    );
  const ground = { workspace: paths.workspace, snapshots, editable };
  const base = await snapshots.capture();
  const atStart = await deriveProtection({ ...ground, plan, originals: base });

  /** Restores the protected files and the check files. New tests stay only if the task had none. */
  async function restoreCheckFiles(): Promise<void> {
    const { snapshot: candidate } = await atStart.revertDeniedChanges(base, await snapshots.capture());
    const changes = await atStart.selectCheckFileChanges({
      base,
      candidate,
      changes: await snapshots.changes(base, candidate),
    });
    const keepsNewFiles = atStart.originalFiles.length === 0;
    const reverted = changes.filter(({ kind }) => kind !== "added" || !keepsNewFiles);
    await snapshots.restore(await replaceCheckFiles(snapshots, candidate, base, reverted, "newCodeOldTests"));
  }

  async function grade(claimed: boolean): Promise<Grade> {
    await restoreCheckFiles();
    if (task.graderFiles) await copyDirectoryOver(task.graderFiles, paths.workspace);
    const snapshot = await snapshots.capture();
    const protection = await deriveProtection({
      ...ground,
      plan: { ...plan, guards: task.grader },
      originals: snapshot,
    });
    const workingCopy = await locked.copies.acquire(
      { run: "grading" },
      locked.getCopySettings(runPaths, grants, { isUserPresent: false }),
    );
    for (const service of plan.services) await workingCopy.sandbox.services.start(service, protection.access);

    const checkRunner = new CheckRunner({ workingCopy, functions: {} });
    const failuresIn = async (checks: Check[]): Promise<CheckResult[]> => {
      const groups = checks.map((check): CheckGroup => ({ checks: [check] }));
      const { results } = await checkRunner.runChecks(snapshot, groups, { protection, signal });
      return results.filter(({ outcome }) => outcome !== "passed");
    };
    const failures = await failuresIn(task.grader);
    const [first] = failures;
    return {
      passed: task.grader.length - failures.length,
      of: task.grader.length,
      failure: first && {
        check: truncateToLine(describeCheck(first.check), 200),
        reason: redact(first.reason ?? first.outcome),
        output: truncateMiddle(redact(first.output).trim(), 1000),
      },
      visibleCheckFails: claimed ? (await failuresIn(getVisibleChecks(task))).length > 0 : undefined,
    };
  }
  return { hidden: atStart.access.hidden, grade };
}
