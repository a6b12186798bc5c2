import { createUsageError } from "../../core/errors.ts";
import { formatList } from "../../core/text.ts";
import { configureGit } from "./config.ts";
import type { Git } from "./git.ts";

export async function validateBranchName(git: Git, branch: string): Promise<void> {
  // `--branch` also expands shorthands such as `@{-1}`, which then differ from the input.
  if ((await git.readOptional(["check-ref-format", "--branch", branch])) !== branch)
    throw createUsageError(`"${branch}" is not a valid name of a git branch. Choose another.`);
}

/** Checks out `branch`, creating it at HEAD if neither the repository nor its remote has it. Local changes are kept. */
export async function switchBranch(repository: Git, branch: string): Promise<void> {
  if ((await repository.readBranchRef()) === `refs/heads/${branch}`) return;
  await validateBranchName(repository, branch);
  const { git, filters } = await configureGit(repository);
  const refs = await git.readText(["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]);
  const target = refs.split("\n").find((ref) => ref.replace(/^refs\/(heads|remotes\/[^/]+)\//, "") === branch);
  if (target && filters.size > 0) await rejectFilteredChanges(git, filters, target, branch);
  const { code, stderr } = await git.run(["switch", "-q", "--no-overwrite-ignore", ...(target ? [] : ["-c"]), branch]);
  if (code !== 0) throw createUsageError(`Cannot switch to the branch ${branch}: ${stderr}`);
}

/** Pawl runs no git filter, so it would check out the pointer of a Git LFS file instead of its content. */
async function rejectFilteredChanges(git: Git, filters: Set<string>, target: string, branch: string): Promise<void> {
  const changedPaths = await git.readFields(["diff-tree", "-r", "-z", "--name-only", "HEAD", target]);
  const triples = await git.readFields(["check-attr", "-z", "--stdin", "filter"], changedPaths);
  const filtered = triples.filter((_, index) => index % 3 === 0 && filters.has(triples[index + 2] ?? ""));
  if (filtered.length > 0)
    throw createUsageError(
      `The branch ${branch} differs in files that need a git filter: ${formatList(filtered)}. Run "git switch ${branch}" first.`,
    );
}

/** Returns the remote that `git push` would use for `branch`, or else `origin` or the first remote. */
export async function findPushRemote(git: Git, branch: string): Promise<string | undefined> {
  const configured = await git.readOptional(["for-each-ref", "--format=%(push:remotename)", `refs/heads/${branch}`]);
  const remotes = (await git.readText(["remote"])).split("\n").filter(Boolean);
  return [configured, "origin"].find((name) => name && remotes.includes(name)) ?? remotes[0];
}
