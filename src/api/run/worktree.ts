import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { createUsageError, ignoreErrors } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import type { Plan } from "../../core/plan.ts";
import { formatList } from "../../core/text.ts";
import { fastForwardWorktree, listFilesNotOnBranch } from "../../snapshot/git/worktree.ts";
import { createWorktree } from "../../snapshot/repository.ts";
import { acquireLock } from "../../state/lock.ts";
import { WorkspacePaths } from "../../state/paths.ts";
import { deriveProtection } from "../../verify/protection.ts";
import { clonePackages } from "../../workspace/installed-packages.ts";
import { openWorkspaceSnapshots } from "../snapshots.ts";

/** Creates or updates the workspace's git worktree on `branch`, and links to it so that commands find its runs. */
export async function openWorktree(origin: WorkspacePaths, branch: string): Promise<WorkspacePaths> {
  const name = basename(origin.directory);
  const workspace = await createWorktree(origin.workspace, join(origin.home, "worktrees", name), branch);
  mkdirSync(origin.directory, { recursive: true, mode: 0o700 });
  rmSync(origin.worktreePointer, { force: true });
  symlinkSync(workspace, origin.worktreePointer);
  const paths = new WorkspacePaths(workspace, origin.home);
  const release = acquireLock(paths.locks);
  await fastForwardWorktree(workspace, origin.workspace).finally(release);
  return paths;
}

export const worktreeBranch = (origin: WorkspacePaths): string => `pawl/${basename(origin.directory)}`;

/**
 * Copies the user's git-ignored check files and installed packages into `worktree`. Throws if another check file is
 * uncommitted: the model would then write the missing test itself, or be verified by an outdated one.
 */
export async function bringUsersChecks(
  origin: WorkspacePaths,
  worktree: string,
  branch: string,
  plan: Plan,
  editable: string[],
): Promise<void> {
  const { workspace } = origin;
  const { differing, ignored } = await listFilesNotOnBranch(workspace, branch);
  if (differing.length + ignored.length === 0) return;
  const snapshots = await openWorkspaceSnapshots(origin, true);
  const originals = await snapshots.capture();
  const protection = await deriveProtection({ workspace, plan, editable, snapshots, originals });
  const isCheckInput = (path: string): boolean => protection.isCheckFile(path) || !!protection.getWriteDenial(path);
  const uncommitted = differing.filter((path) => isCheckInput(path) && snapshots.file(originals, path));
  if (uncommitted.length > 0) {
    throw createUsageError(
      `The checks depend on files that are not on the worktree's branch as you have them: ${formatList(uncommitted)}. ` +
        `Commit them, and merge ${branch} if it holds earlier work; or run without --worktree.`,
    );
  }
  const isThere = (path: string): boolean =>
    isDeepStrictEqual(
      snapshots.file(originals, path)?.bytes,
      ignoreErrors(() => readFileSync(join(worktree, path))),
    );
  const missing = (await snapshots.list(originals)).filter(
    (path) => isCheckInput(path) && ignored.some((root) => isWithin(root, path)) && !isThere(path),
  );
  await snapshots.copyOut(originals, missing, worktree);
  // A plan with a setup installs its own packages.
  if (!plan.setup) await clonePackages(workspace, worktree, snapshots.getExcludedPaths().folders);
}
