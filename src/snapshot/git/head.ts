// Reads HEAD directly where possible: it is needed for every item, and starting git costs a hundred times as much.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ignoreErrors } from "../../core/errors.ts";
import type { Git, RepositoryLocation } from "./git.ts";

/** A repository that keeps its refs in tables has a HEAD file that names the branch `.invalid`. */
const ON_BRANCH = /^ref: (refs\/heads\/[^.\s]\S*)\n$/;
const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})\n$/;

/** Such as `refs/heads/main`. Absent when HEAD is detached. */
export async function readCurrentBranch(git: Git, location: RepositoryLocation): Promise<string | undefined> {
  return matchGitFile(location, "HEAD", ON_BRANCH) ?? git.readBranchRef();
}

/**
 * Returns undefined before the first commit. Starts git only if the branch has no loose ref, which would override a
 * packed one.
 */
export async function readCurrentCommit(git: Git, location: RepositoryLocation): Promise<string | undefined> {
  return matchGitFile(location, matchGitFile(location, "HEAD", ON_BRANCH) ?? "HEAD", OBJECT_ID) ?? git.readHead();
}

const matchGitFile = ({ gitDirectory }: RepositoryLocation, file: string, pattern: RegExp): string | undefined =>
  ignoreErrors(() => pattern.exec(readFileSync(join(gitDirectory, file), "utf8"))?.[1]);
