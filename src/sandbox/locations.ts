import { type Dirent, existsSync, lstatSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ignoreErrors } from "../core/errors.ts";

const MAX_LINKS = 40;
const DEFAULT_SEARCH_LIMITS = { depth: 4, entries: 5000 };
export const SKIPPED_DIRECTORIES = new Set([".git", "node_modules", ".venv", "venv", "target", "__pycache__"]);

/** Lists the ancestor directories of `path`, nearest first. */
export function listAncestors(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...listAncestors(parent)];
}

/** Resolves the links in the absolute `path` as a write would, even if links dangle or directories are missing. */
export function resolveRealLocation(path: string, linkCount = 0): string {
  // The existence check avoids an exception, which costs far more.
  const real = existsSync(path) ? ignoreErrors(() => realpathSync.native(path)) : undefined;
  if (real !== undefined) return real;
  const location = join(resolveRealLocation(dirname(path), linkCount), basename(path));
  const target = linkCount < MAX_LINKS ? ignoreErrors(() => readLinkTarget(location)) : undefined;
  return target === undefined ? location : resolveRealLocation(resolve(dirname(location), target), linkCount + 1);
}

const readLinkTarget = (path: string): string | undefined =>
  lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;

/** Resolves the links in `paths`, which are absolute or relative to `workspace`. */
export const resolveRealPaths = (workspace: string, paths: readonly string[] = []): string[] =>
  paths.map((path) => resolveRealLocation(resolve(workspace, path)));

export const readDirectoryEntries = (directory: string): Dirent[] =>
  ignoreErrors(() => readdirSync(directory, { withFileTypes: true })) ?? [];

/** Finds entries by name, breadth first, within `limits`. Dependency directories are skipped. */
export function findEntriesByName(
  workspace: string,
  isMatch: (name: string) => boolean,
  limits = DEFAULT_SEARCH_LIMITS,
): string[] {
  const matches: string[] = [];
  const queue = [{ directory: workspace, depth: 1 }];
  let entryCount = 0;
  for (const { directory, depth } of queue) {
    if (entryCount > limits.entries) break;
    for (const entry of readDirectoryEntries(directory)) {
      entryCount++;
      if (isMatch(entry.name)) matches.push(join(directory, entry.name));
      if (entry.isDirectory() && depth < limits.depth && !SKIPPED_DIRECTORIES.has(entry.name)) {
        queue.push({ directory: join(directory, entry.name), depth: depth + 1 });
      }
    }
  }
  return matches;
}
