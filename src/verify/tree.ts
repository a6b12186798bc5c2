import { posix } from "node:path";
import picomatch from "picomatch";
import { isWithin } from "../core/paths.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { resolveRealLocation } from "../sandbox/locations.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";

const MAX_LINK_DEPTH = 16;

/** An index of the files of one snapshot. Paths are relative to the workspace, whose root is ".". */
export class SourceTree {
  readonly #files: Set<string>;
  #filesByDirectory: Map<string, string[]> | undefined;

  constructor(
    readonly workspace: string,
    readonly snapshots: Snapshots,
    readonly id: SnapshotId,
    files: string[],
  ) {
    this.#files = new Set(files);
  }

  hasFile(path: string): boolean {
    return this.#files.has(path);
  }

  /** Returns `path` if it is a file, and otherwise every file below it. */
  listFiles(path: string): string[] {
    if (this.hasFile(path)) return [path];
    return this.#indexDirectories().get(path) ?? [];
  }

  /** As `listFiles`, for a path that may be a glob. */
  matchFiles(pattern: string): string[] {
    const files = this.listFiles(pattern);
    return files.length > 0 || !isGlob(pattern) ? files : this.listFiles(".").filter(createPathMatcher([pattern]));
  }

  /** Returns the directories that a shell word with a `*` matches, relative to `cwd`. */
  matchDirectories(word: string, cwd: string): string[] {
    const glob = word.includes("*") ? this.resolvePath(cwd, word) : undefined;
    if (!glob) return [];
    const isMatch = picomatch(glob);
    const directories = [...this.#indexDirectories().keys()].filter((path) => path !== "." && isMatch(path));
    return directories.map((directory) => posix.relative(cwd, posix.join(this.workspace, directory)));
  }

  /** Returns the workspace-relative path of `word` as seen from `cwd`, or undefined if it is outside the workspace. */
  resolvePath(cwd: string, word: string): string | undefined {
    const path = posix.resolve(this.workspace, cwd, word);
    const absolute = isWithin(this.workspace, path) ? path : resolveRealLocation(path);
    return isWithin(this.workspace, absolute) ? posix.relative(this.workspace, absolute) || "." : undefined;
  }

  /** Follows the symbolic links that `snapshot` has along `path`. Returns undefined if they leave the workspace. */
  resolveLinks(path: string, snapshot = this.id, depth = 0): string | undefined {
    const isLink = (prefix: string): boolean => !!this.snapshots.getFingerprint(snapshot, prefix)?.startsWith("link");
    const link = [path, ...listAncestors(path)].findLast((prefix) => prefix !== "." && isLink(prefix));
    if (!link || depth > MAX_LINK_DEPTH) return path;
    const target = this.resolvePath(posix.dirname(link), `${this.readText(link, snapshot)}${path.slice(link.length)}`);
    return target && this.resolveLinks(target, snapshot, depth + 1);
  }

  /** Returns the text without a byte order mark and with LF line endings. A missing file reads as "". */
  readText(path: string, snapshot = this.id): string {
    return new TextDecoder().decode(this.snapshots.file(snapshot, path)?.bytes).replaceAll("\r\n", "\n");
  }

  #indexDirectories(): Map<string, string[]> {
    if (this.#filesByDirectory) return this.#filesByDirectory;
    const index = new Map([[".", [...this.#files]]]);
    for (const file of this.#files) {
      for (let end = file.indexOf("/"); end >= 0; end = file.indexOf("/", end + 1)) {
        const directory = file.slice(0, end);
        if (!index.get(directory)?.push(file)) index.set(directory, [file]);
      }
    }
    this.#filesByDirectory = index;
    return index;
  }
}

/** Returns the directories that contain `path`, from its parent up to the root. */
export function listAncestors(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === path ? [] : [parent, ...listAncestors(parent)];
}

export const getStem = (path: string): string => posix.parse(path).name;

export const isGlob = (word: string): boolean => /[*?[{]/.test(word);

/** Matches the named files, everything in the named directories, and globs of either. */
export function createPathMatcher(patterns: readonly string[]): (path: string) => boolean {
  const paths = patterns.map((pattern) => posix.normalize(pattern).replace(/\/+$/, ""));
  const globs = paths.filter(isGlob).flatMap((glob) => [glob, `${glob}/**`]);
  const matchesGlob = picomatch(globs, { dot: true });
  return (path) => paths.some((pattern) => isWithin(pattern, path)) || matchesGlob(path);
}
