import { renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { removeTree } from "../snapshot/disk.ts";
import { TEMPORARY_FILE_NAME } from "../snapshot/names.ts";
import { cloneFile, getStats, hasRealParent, isPackageDirectory, walkFiles } from "./file-operations.ts";

/**
 * Gives the git worktree `to` each package directory among `excludedDirectories` of `from` that it lacks. Launchers
 * and editable installs are rewritten to refer to the worktree.
 */
export async function clonePackages(from: string, to: string, excludedDirectories: string[]): Promise<void> {
  for (const directory of excludedDirectories.filter(isPackageDirectory)) {
    const target = join(to, directory);
    if (getStats(target) || !getStats(dirname(target)) || !hasRealParent(target)) continue;
    // An interrupted clone must not be taken for an installation.
    const partial = `${target}${TEMPORARY_FILE_NAME}`;
    await removeTree(partial);
    const files = await walkFiles(join(from, directory), [""]);
    for (const path of files.keys()) await cloneFile(join(from, directory, path), join(partial, path), { from, to });
    if (files.size > 0) renameSync(partial, target);
  }
}
