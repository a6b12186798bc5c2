import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { createUsageError, getErrorMessage } from "../core/errors.ts";
import type { Delivery } from "../core/events.ts";
import { createQueue } from "../core/queue.ts";
import { truncateToLine } from "../core/text.ts";
import { listAncestors } from "../sandbox/locations.ts";
import { resolveRealPath } from "./disk.ts";
import { findPushRemote, switchBranch } from "./git/branch.ts";
import { type CommitResult, Committer } from "./git/committer.ts";
import { Git, type RepositoryLocation } from "./git/git.ts";
import { readCurrentBranch } from "./git/head.ts";
import type { CommitRequest } from "./git/selection.ts";
import { addWorktree } from "./git/worktree.ts";

/** The user's git repository. Paths are relative to the workspace. */
export interface Repository {
  /** HEAD when the repository was opened. Absent before the first commit. */
  readonly baseCommit?: string;
  /** Absent when HEAD is detached. */
  branch(): Promise<string | undefined>;
  /** Commits `paths` as they are in `snapshot`, and nothing else. Safe to repeat, also after a crash. */
  commit(request: CommitRequest): Promise<CommitResult>;
  /**
   * Refreshes the index's cached file times. It reads every tracked file's metadata, so call it once, after the last
   * commit.
   */
  refreshIndex(): Promise<void>;
}

/** Returns undefined outside a repository, and in a directory that the repository ignores. */
export async function openRepository(workspace: string): Promise<Repository | undefined> {
  const located = await locateRepository(workspace);
  if (!located) return undefined;
  if ("problem" in located) return createUnusableRepository(located.problem);
  const { git, location, head } = located;
  const committer = new Committer(git, location);
  const queue = createQueue();
  return {
    baseCommit: head,
    branch: async () => (await readCurrentBranch(git, location))?.replace(/^refs\/heads\//, ""),
    commit: (request) =>
      queue(() => committer.commit(request)).catch((error: unknown) => ({
        leftOut: [],
        problem: getErrorMessage(error),
      })),
    // The user's next `git status` does the same, so a failure costs nothing.
    refreshIndex: () => queue(() => committer.refreshIndex()).catch(() => {}),
  };
}

const createUnusableRepository = (problem: string): Repository => ({
  branch: async () => undefined,
  commit: async () => ({ leftOut: [], problem }),
  refreshIndex: async () => {},
});

/** Checks `branch` out in `directory`, unless it is there already. Returns the directory in it that matches the workspace. */
export async function createWorktree(workspace: string, directory: string, branch: string): Promise<string> {
  const { git, location } = await requireRepository(workspace, "A worktree");
  return addWorktree(git, resolveRealPath(directory), branch, location.prefix);
}

/** Switches the checkout of `workspace` to `branch`, which is created if it is absent. */
export async function checkOutBranch(workspace: string, branch: string): Promise<void> {
  await switchBranch((await requireRepository(workspace, "--branch")).git, branch);
}

/** Describes how `branch` relates to the branch that `workspace` is on, and where it would be pushed. */
export async function describeDelivery(workspace: string, branch: string): Promise<Delivery> {
  const { git, location } = await requireRepository(workspace, "--branch");
  const base = (await readCurrentBranch(git, location))?.replace(/^refs\/heads\//, "");
  return { branch, base: base === branch ? undefined : base, remote: await findPushRemote(git, branch) };
}

async function requireRepository(workspace: string, feature: string): Promise<LocatedRepository> {
  const repository = await locateRepository(workspace);
  if (!repository)
    throw createUsageError(`${feature} needs a git repository, and ${workspace} is in none. Run git init first.`);
  if ("problem" in repository) throw createUsageError(repository.problem);
  return repository;
}

interface LocatedRepository {
  git: Git;
  location: RepositoryLocation;
  head?: string;
}

async function locateRepository(directory: string): Promise<LocatedRepository | { problem: string } | undefined> {
  const workspace = resolveRealPath(directory);
  if (![workspace, ...listAncestors(workspace)].some((each) => existsSync(join(each, ".git")))) return undefined;
  const inWorkspace = new Git({ workspace, cwd: workspace });
  const args = ["rev-parse", "--show-toplevel", "--absolute-git-dir", "-q", "--verify", "HEAD^{commit}"];
  const result = await inWorkspace.run(args).catch(() => undefined);
  // Git rejects another user's repository with a message that includes the fix.
  if (result?.stderr.includes("safe.directory") && result.code !== 0)
    return { problem: truncateToLine(result.stderr, 500) };
  const [top, gitDirectory, head] = result?.stdout.toString().split("\n") ?? [];
  if (!top || !gitDirectory) return undefined;
  const prefix = top === workspace ? "" : `${relative(top, workspace)}/`;
  const git = inWorkspace.with({ cwd: top });
  if (prefix && (await git.readOptional(["check-ignore", "-q", `./${prefix.slice(0, -1)}`])) !== undefined)
    return undefined;
  return { git, location: { top, gitDirectory, prefix }, head: head || undefined };
}
