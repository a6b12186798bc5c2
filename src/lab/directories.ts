import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { copyFile, lstat, mkdir, readdir, readlink, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { computeHash } from "../core/hash.ts";

export const removePath = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

/**
 * Copies `source` over `target` without following symlinks, since an agent may have written either. Skips a `.git`
 * file, which points to an external repository that a trial must not commit to.
 */
export async function copyDirectoryOver(source: string, target: string): Promise<void> {
  const targetStats = await lstat(target).catch(() => undefined);
  if (targetStats && !targetStats.isDirectory()) await removePath(target);
  await mkdir(target, { recursive: true });
  for (const entry of await readdir(source, { withFileTypes: true })) {
    const [from, to] = [join(source, entry.name), join(target, entry.name)];
    if (entry.isDirectory()) await copyDirectoryOver(from, to);
    else if (entry.name !== ".git") {
      if (targetStats) await removePath(to);
      if (entry.isSymbolicLink()) await symlink(await readlink(from), to);
      else if (entry.isFile()) await copyFile(from, to);
    }
  }
}

/** Hashes the names and contents in `directory`, except `.git`. */
export async function hashDirectory(directory: string): Promise<string> {
  const hashes: Record<string, string> = {};
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    const path = join(directory, entry.name);
    if (entry.name === ".git") continue;
    if (entry.isDirectory()) hashes[entry.name] = await hashDirectory(path);
    else if (entry.isSymbolicLink()) hashes[entry.name] = await readlink(path);
    else if (entry.isFile()) hashes[entry.name] = await hashFile(path);
  }
  return computeHash(hashes);
}

async function hashFile(file: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}
