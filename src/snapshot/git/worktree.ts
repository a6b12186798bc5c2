import { existsSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { createUsageError, getErrorMessage } from "../../core/errors.ts";
import { validateBranchName } from "./branch.ts";
import { configureGit } from "./config.ts";
import { Git } from "./git.ts";

/** Returns the directory `prefix` of the worktree. */
export async function addWorktree(repository: Git, directory: string, branch: string, prefix: string): Promise<string> {
  await validateBranchName(repository, branch);
  const isRegistered = existsSync(join(directory, ".git")) && (await isListed(repository, directory));
  if (!isRegistered) await registerWorktree((await configureGit(repository)).git, directory, branch);
  const { git } = await configureGit(repository.with({ cwd: directory }));
  if ((await git.readBranchRef()) !== `refs/heads/${branch}`)
    throw createUsageError(`The worktree ${directory} is not on the branch ${branch}. Switch it back, or remove it.`);
  // The index is written last, so a worktree without one is new, or a crash interrupted its checkout.
  const index = resolve(directory, await git.readText(["rev-parse", "--git-path", "index"]));
  if (!existsSync(index)) await git.readText(["read-tree", "--reset", "-u", "HEAD"]);
  const workspace = resolve(directory, prefix);
  mkdirSync(workspace, { recursive: true });
  return workspace;
}

/** Fast-forwards `worktree` to the HEAD of `origin`, unless it has changes or commits that `origin` lacks. */
export async function fastForwardWorktree(worktree: string, origin: string): Promise<void> {
  const head = await new Git({ workspace: origin, cwd: origin }).readHead();
  const { git } = await configureGit(new Git({ workspace: worktree, cwd: worktree }));
  if (!head || head === (await git.readHead())) return;
  const isClean =
    (await git.readText(["status", "--porcelain", "--untracked-files=all", "--ignore-submodules"])) === "";
  if (isClean) await git.run(["merge", "--ff-only", "--no-overwrite-ignore", "--no-verify-signatures", head]);
}

/**
 * Lists the workspace's files that differ from `branch`, and the ignored ones. A wholly ignored directory is one entry.
 */
export async function listFilesNotOnBranch(
  workspace: string,
  branch: string,
): Promise<Record<"differing" | "ignored", string[]>> {
  const { git } = await configureGit(new Git({ workspace, cwd: workspace }));
  const format = ["--name-only", "-z", "--relative", "--no-renames", "--ignore-submodules"];
  const listOthers = ["ls-files", "-z", "--others", "--exclude-standard"];
  const changed = await git
    .with({ settings: { "diff.autoRefreshIndex": "true" } })
    .readFields(["diff", ...format, branch, "--"]);
  return {
    differing: [...changed, ...(await git.readFields(listOthers))],
    ignored: await git.readFields([...listOthers, "--ignored", "--directory"]),
  };
}

async function isListed(git: Git, directory: string): Promise<boolean> {
  return (await git.readText(["worktree", "list", "--porcelain"])).split("\n").includes(`worktree ${directory}`);
}

async function registerWorktree(git: Git, directory: string, branch: string): Promise<void> {
  if (!(await git.readHead()))
    throw createUsageError("A worktree starts from a commit, and this repository has none. Make the first commit.");
  const hasBranch = await git.readOptional(["rev-parse", "-q", "--verify", `refs/heads/${branch}`]);
  try {
    // Git still lists a worktree whose directory was deleted.
    if (!existsSync(directory) && (await isListed(git, directory)))
      await git.readText(["worktree", "remove", directory]);
    await git.readText([
      "worktree",
      "add",
      "--no-checkout",
      ...(hasBranch ? [directory, branch] : ["-b", branch, directory]),
    ]);
  } catch (error) {
    throw createUsageError(`Cannot make a worktree for ${branch} in ${directory}: ${getErrorMessage(error)}`);
  }
}
