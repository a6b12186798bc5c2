// Operations on individual files that snapshots exclude.

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { getErrorCode, ignoreErrors } from "../core/errors.ts";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import { rebasePath, replacePathInText } from "../sandbox/copy-paths.ts";
import { resolveRealLocation } from "../sandbox/locations.ts";

/** Neither copied nor merged: tools rebuild these caches, and a `.git` made by a command could run code on the host. */
const CACHE_NAME = /^(__pycache__|\.(pytest|mypy|ruff)_cache|\.git)$/i;
/** Among the excluded directories, those that a package manager fills and a build cannot recreate. */
const PACKAGE_DIRECTORY_NAME = /modules|components|store|env|vendor|Pods|terraform/i;
/** Launchers and editable installs, which contain the absolute path of the directory they were installed in. */
const RELOCATABLE_PATH = /\/(\.?bin\/[^/]+|__editable__[^/]*|pyvenv\.cfg|CMakeCache\.txt)$|\.(pth|egg-link)$/;
const MAX_RELOCATABLE_BYTES = 100_000;

export const isCache = (path: string): boolean => CACHE_NAME.test(basename(path));

export const isPackageDirectory = (path: string): boolean => PACKAGE_DIRECTORY_NAME.test(basename(path));

/** Does not follow a link. Returns undefined for any path that cannot be examined. */
export const getStats = (path: string): fs.Stats | undefined =>
  ignoreErrors(() => fs.lstatSync(path, { throwIfNoEntry: false }));

/** Returns a value that changes whenever the file or link at `path` does, or undefined if there is none. */
export const getFingerprint = (path: string): string | undefined => formatFingerprint(getStats(path));

const formatFingerprint = (stats: fs.Stats | undefined): string | undefined =>
  stats?.isFile() || stats?.isSymbolicLink() ? `${stats.size}:${stats.mode}:${stats.ctimeMs}` : undefined;

/** A command can replace any directory with a link, which code outside the sandbox must not follow. */
export const hasRealParent = (path: string): boolean => resolveRealLocation(dirname(path)) === dirname(path);

/** Returns the fingerprint of every file and link at or below `paths`, by path relative to `root`. */
export async function walkFiles(
  root: string,
  paths: string[],
  onDirectory?: (path: string) => void,
): Promise<Map<string, string>> {
  const fingerprints = new Map<string, string>();
  const pending = paths.filter((path) => !isCache(path));
  for (const path of pending) {
    const stats = getStats(join(root, path));
    const fingerprint = formatFingerprint(stats);
    if (fingerprint) fingerprints.set(path, fingerprint);
    else if (stats?.isDirectory()) {
      onDirectory?.(path);
      for (const name of ignoreErrors(() => fs.readdirSync(join(root, path))) ?? [])
        if (!CACHE_NAME.test(name)) pending.push(join(path, name));
    }
    if (shouldYield()) await yieldToEventLoop();
  }
  return fingerprints;
}

/**
 * Copies a file or link to the unused path `target`, sharing its blocks where the file system allows. Rewrites the
 * directory `relocation.from` in links and launchers. Returns false if `source` is missing or unreadable.
 */
export async function cloneFile(
  source: string,
  target: string,
  relocation?: { from: string; to: string },
): Promise<boolean> {
  if (shouldYield()) await yieldToEventLoop();
  try {
    const stats = fs.lstatSync(source);
    fs.mkdirSync(dirname(target), { recursive: true });
    if (stats.isSymbolicLink()) {
      const linkTarget = fs.readlinkSync(source);
      fs.symlinkSync(relocation ? rebasePath(linkTarget, relocation.from, relocation.to) : linkTarget, target);
      return true;
    }
    const isRelocatable = relocation && RELOCATABLE_PATH.test(source) && stats.size < MAX_RELOCATABLE_BYTES;
    const text = isRelocatable ? fs.readFileSync(source, "utf8") : "";
    const relocated = isRelocatable ? replacePathInText(text, relocation.from, relocation.to) : text;
    if (relocated !== text && !/[\0\uFFFD]/.test(text)) fs.writeFileSync(target, relocated, { flag: "wx" });
    else fs.copyFileSync(source, target, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL);
    fs.chmodSync(target, stats.mode & 0o777);
    fs.utimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    return true;
  } catch (error) {
    if (["ENOENT", "EACCES"].includes(getErrorCode(error) ?? "")) return false;
    throw error;
  }
}

/**
 * Removes the file `path` under `root`, then each parent that is left empty, up to the first for which `shouldKeep`
 * is true. Python would still import an empty directory as a package.
 */
export function removeFile(root: string, path: string, shouldKeep: (directory: string) => boolean): void {
  if (getFingerprint(join(root, path))) fs.unlinkSync(join(root, path));
  for (let directory = dirname(path); directory !== "." && !shouldKeep(directory); directory = dirname(directory)) {
    const names = ignoreErrors(() => fs.readdirSync(join(root, directory)));
    if (!names?.every((name) => name === "__pycache__")) return;
    if (names.length > 0) fs.rmSync(join(root, directory, "__pycache__"), { recursive: true });
    ignoreErrors(() => fs.rmdirSync(join(root, directory)));
  }
}

/** Identifies the content of large files without reading them. Returns undefined if `paths` is empty. */
export function getFileVersions(root: string, paths: string[]): Record<string, string> | undefined {
  const getVersion = (stats?: fs.Stats): string => (stats ? `${stats.size}:${stats.mtimeMs}` : "");
  const entries = paths.map((path) => [path, getVersion(getStats(join(root, path)))]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
