import * as fs from "node:fs";
import { dirname } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import { computeHash } from "../core/hash.ts";
import { listNames, lstatIfExists } from "./disk.ts";
import { MAX_FILE_BYTES } from "./limits.ts";
import { joinPath, TEMPORARY_FILE_NAME, toFsPath } from "./names.ts";
import type { Entry } from "./tree-objects.ts";
import { getLeaf, getTreeHash, type Trees } from "./trees.ts";

const OWNER_ALL = 0o700;

/** Changes `root`, which contains the tree `from`, into the tree `to`. Deletes nothing that is not in `from`. */
export function checkout(trees: Trees, root: string, from: string, to: string): Promise<void> {
  return new Checkout(trees, root, false).updateDirectory("", from, to);
}

/**
 * Like `checkout`, for a directory that other processes may be changing: an entry is replaced only while it still
 * equals its version in `from`. Returns the paths that do not. If a first pass finds any, nothing is written.
 */
export async function checkoutIfUnchanged(trees: Trees, root: string, from: string, to: string): Promise<string[]> {
  const guarded = new Checkout(trees, root, true);
  const conflicts = guarded.findConflicts("", from, to);
  if (conflicts.length > 0) return conflicts;
  try {
    await guarded.updateDirectory("", from, to);
    return [];
  } catch (error) {
    if (error instanceof ConcurrentChangeError) return [error.path];
    throw error;
  }
}

class ConcurrentChangeError extends Error {
  constructor(readonly path: string) {
    super(`${path} changed during the checkout`);
  }
}

/** Paths are relative to `root`. */
class Checkout {
  constructor(
    private readonly trees: Trees,
    private readonly root: string,
    private readonly isGuarded: boolean,
  ) {}

  findConflicts(directory: string, from: string, to: string): string[] {
    return this.trees.treeObjects.compare(from, to).flatMap(([name, before, after]) => {
      const path = joinPath(directory, name);
      if (!this.#matches(path, before, after)) return [path];
      return getLeaf(before) ? [] : this.findConflicts(path, getTreeHash(before), getTreeHash(after));
    });
  }

  async updateDirectory(directory: string, from: string, to: string): Promise<void> {
    const pairs = this.trees.treeObjects.compare(from, to);
    // Removals go first: on a case-insensitive file system, a new name may equal an old one.
    for (const [name, before, after] of pairs) if (!after) await this.#remove(joinPath(directory, name), before);
    for (const [name, before, after] of pairs) {
      if (!after) continue;
      const path = joinPath(directory, name);
      if (after.kind === "folder") await this.#writeDirectory(path, before, after);
      else await this.#writeLeaf(path, before, after);
      if (shouldYield()) await yieldToEventLoop();
    }
  }

  /** Whether the entry on disk is `before`. A snapshot omits a directory that has only excluded content. */
  #matches(path: string, before: Entry | undefined, after: Entry | undefined): boolean {
    const file = `${this.root}/${path}`;
    const stats = ignoreErrors(() => lstatIfExists(file));
    if (!stats) return !before;
    if (stats.isDirectory()) return (before ?? after)?.kind === "folder";
    if (!before) return !listNames(dirname(file)).includes(path.slice(path.lastIndexOf("/") + 1));
    if (stats.isSymbolicLink())
      return before.kind === "link" && computeHash(fs.readlinkSync(toFsPath(file), "buffer")) === before.hash;
    if (!stats.isFile() || before.kind !== "file" || stats.size > MAX_FILE_BYTES) return false;
    const hash = ignoreErrors(() => computeHash(fs.readFileSync(toFsPath(file))));
    const afterRead = lstatIfExists(file);
    const isStable = afterRead?.ino === stats.ino && afterRead.ctimeMs === stats.ctimeMs;
    return isStable && hash === before.hash && (stats.mode & 0o777) === before.mode;
  }

  #requireMatch(path: string, before: Entry | undefined, after?: Entry): void {
    if (this.isGuarded && !this.#matches(path, before, after)) throw new ConcurrentChangeError(path);
  }

  async #remove(path: string, entry?: Entry): Promise<void> {
    if (shouldYield()) await yieldToEventLoop();
    const file = `${this.root}/${path}`;
    const stats = entry && lstatIfExists(file);
    if (!stats || stats.isDirectory() !== (entry.kind === "folder")) return;
    this.#requireMatch(path, entry);
    if (!stats.isDirectory()) return fs.unlinkSync(toFsPath(file));
    setMode(file, entry.mode | OWNER_ALL);
    await this.updateDirectory(path, entry.hash, getTreeHash());
    if (listNames(file).length === 0) fs.rmdirSync(toFsPath(file));
    else setMode(file, entry.mode);
  }

  async #writeDirectory(path: string, before: Entry | undefined, after: Entry): Promise<void> {
    const directory = `${this.root}/${path}`;
    await this.#remove(path, getLeaf(before));
    this.#requireMatch(path, getLeaf(before) ? undefined : before, after);
    const stats = lstatIfExists(directory);
    if (!stats?.isDirectory()) {
      moveAside(directory);
      fs.mkdirSync(toFsPath(directory), OWNER_ALL);
      inheritOwner(directory, lstatIfExists(dirname(directory)));
    }
    const mode = this.isGuarded && stats && before?.mode === after.mode ? stats.mode & 0o777 : after.mode;
    setMode(directory, mode | OWNER_ALL);
    await this.updateDirectory(path, getTreeHash(before), after.hash).finally(() => setMode(directory, mode));
  }

  async #writeLeaf(path: string, before: Entry | undefined, after: Entry): Promise<void> {
    const file = `${this.root}/${path}`;
    const bytes = this.trees.objects.get(after.hash);
    if (!getLeaf(before)) {
      await this.#remove(path, before);
      if (!this.isGuarded) moveAside(file);
    }
    const temporaryPath = `${dirname(file)}/${TEMPORARY_FILE_NAME}`;
    const temporary = toFsPath(temporaryPath);
    if (lstatIfExists(temporaryPath)) fs.unlinkSync(temporary);
    try {
      if (after.kind === "link") fs.symlinkSync(bytes, temporary);
      else {
        fs.writeFileSync(temporary, bytes, { flag: "wx", mode: 0o600 });
        fs.chmodSync(temporary, after.mode);
      }
      inheritOwner(temporaryPath, lstatIfExists(file) ?? lstatIfExists(dirname(file)));
      this.#requireMatch(path, getLeaf(before));
      fs.renameSync(temporary, toFsPath(file));
    } catch (error) {
      fs.rmSync(temporary, { force: true });
      throw error;
    }
  }
}

/** When root writes in another user's workspace, that user must still own the result. */
function inheritOwner(path: string, stats: fs.Stats | undefined): void {
  if (stats?.uid && process.getuid?.() === 0) ignoreErrors(() => fs.lchownSync(toFsPath(path), stats.uid, stats.gid));
}

/** Renames an entry that blocks `path`. It is in no snapshot, so it must not be deleted. */
function moveAside(path: string): void {
  if (!lstatIfExists(path)) return;
  let suffix = 1;
  while (lstatIfExists(`${path}.pawl-kept-${suffix}`)) suffix++;
  fs.renameSync(toFsPath(path), toFsPath(`${path}.pawl-kept-${suffix}`));
}

/** Keeps the setgid and sticky bits. Skips a directory that already has `mode`, since it may belong to another user. */
function setMode(directory: string, mode: number): void {
  const stats = lstatIfExists(directory);
  if (stats?.isDirectory() && (stats.mode & 0o777) !== mode)
    fs.chmodSync(toFsPath(directory), (stats.mode & 0o7000) | mode);
}
