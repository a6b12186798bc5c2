// Without a mount namespace, commands see a working copy at its host path. These functions give it the environment
// that commands expect of the user's directory.

import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import { listEnclosingRepositories, listLinkedGitDirectories } from "../sandbox/layout/repositories.ts";
import { listAncestors } from "../sandbox/locations.ts";

/** A larger parent is a shared directory such as `/tmp`, not part of the project. */
const MAX_LINKED_SIBLINGS = 500;

/** Returns the outermost directory that relative paths from `workspace` plausibly reach. */
export const getProjectRoot = (workspace: string): string =>
  listEnclosingRepositories(workspace)[0] ?? dirname(workspace);

/** Links the entries around `userDirectory`, up to the project root, so that paths such as `../shared` resolve. */
export function linkSurroundings(userDirectory: string, copyDirectory: string): void {
  const depth = listAncestors(userDirectory).indexOf(getProjectRoot(userDirectory)) + 1;
  let [original, copy] = [userDirectory, copyDirectory];
  for (let level = 0; level < depth; level++) {
    const ownName = basename(original);
    [original, copy] = [dirname(original), dirname(copy)];
    const names = ignoreErrors(() => readdirSync(original)) ?? [];
    for (const name of names.length > MAX_LINKED_SIBLINGS ? ["node_modules"] : names) {
      if (name !== ownName && name !== ".git") ignoreErrors(() => symlinkSync(join(original, name), join(copy, name)));
    }
    createPrivateRepository(original, copy);
  }
  createPrivateRepository(userDirectory, copyDirectory);
}

/** Lets git in `copy` read the history of `original`, while commits, resets and index changes stay in the copy. */
function createPrivateRepository(original: string, copy: string): void {
  const marker = join(original, ".git");
  const [gitDirectory = marker, commonDirectory = marker] = listLinkedGitDirectories(marker);
  const target = join(copy, ".git");
  rmSync(target, { recursive: true, force: true });
  if (!existsSync(join(gitDirectory, "HEAD"))) return;
  mkdirSync(join(target, "objects/info"), { recursive: true });
  writeFileSync(join(target, "objects/info/alternates"), `${join(commonDirectory, "objects")}\n`);
  const shared = ["refs", "packed-refs", "reftable", "shallow", "info"].map((name) => join(commonDirectory, name));
  // A submodule's or worktree's configuration can name the user's directory as the working tree.
  const config = gitDirectory === marker ? [join(marker, "config")] : [];
  for (const source of [...shared, ...config, join(gitDirectory, "HEAD"), join(gitDirectory, "index")])
    ignoreErrors(() => cpSync(source, join(target, basename(source)), { recursive: true }));
}
