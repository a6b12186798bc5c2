import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ignoreErrors } from "../../core/errors.ts";
import { findEntriesByName, listAncestors, resolveRealLocation } from "../locations.ts";

export interface Repositories {
  /** Every `.git` file or directory in or above the workspace, and the directories that those point to. */
  metadata: string[];
  /** The directories that contain committed content. */
  history: string[];
  /** The root of the working tree, if the workspace is a subdirectory of one. */
  above: string | undefined;
}

/** Lists the roots of the working trees that contain `workspace`, nearest first. */
export const listEnclosingRepositories = (workspace: string): string[] =>
  listAncestors(workspace).filter((directory) => existsSync(join(directory, ".git")));

export function findRepositories(workspace: string): Repositories {
  const [above] = listEnclosingRepositories(workspace);
  const gitDirectory = join(workspace, ".git");
  const dotGitPaths = [
    gitDirectory,
    ...findEntriesByName(workspace, (name) => name === ".git"),
    ...(above ? [join(above, ".git")] : []),
  ];
  const metadata = [...new Set(dotGitPaths.flatMap((dotGit) => [dotGit, ...listLinkedGitDirectories(dotGit)]))];
  const history = metadata.flatMap((directory) => ["objects", "modules", "lfs"].map((part) => join(directory, part)));
  return { metadata, history, above };
}

/** If `dotGit` is the `.git` file of a worktree or submodule, returns its git directory and its common directory. */
export function listLinkedGitDirectories(dotGit: string): string[] {
  const gitDirectory = readGitPointer(dotGit, /^gitdir: (.+)/);
  return gitDirectory ? [gitDirectory, readGitPointer(join(gitDirectory, "commondir"), /^(.+)/) ?? gitDirectory] : [];
}

function readGitPointer(file: string, pattern: RegExp): string | undefined {
  const target = pattern.exec(ignoreErrors(() => readFileSync(file, "utf8")) ?? "")?.[1];
  const directory = target && resolveRealLocation(resolve(dirname(file), target));
  return directory && existsSync(join(directory, "HEAD")) ? directory : undefined;
}
