// Dependency directories, build directories and large files are in no snapshot. A working copy gets each of them as an
// overlay or as a clone, and its changes to them are merged file by file.

import { mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { quote } from "shlex";
import { createSystemError, ignoreErrors } from "../core/errors.ts";
import { computeHash } from "../core/hash.ts";
import { isWithin } from "../core/paths.ts";
import type { ExcludedPaths, FileChange } from "../core/snapshot.ts";
import { findOverlay, resolveReadPath } from "../sandbox/copy-paths.ts";
import type { Origin, Overlay, Sandbox } from "../sandbox/sandbox.ts";
import { removeTree } from "../snapshot/disk.ts";
import type { Backup } from "./backup.ts";
import {
  cloneFile,
  getFingerprint,
  getStats,
  hasRealParent,
  isCache,
  isPackageDirectory,
  removeFile,
  walkFiles,
} from "./file-operations.ts";

/**
 * A directory within these limits is cloned. An overlay is a mount point, which commands can empty but not remove, so
 * the limit is higher for build directories, which scripts often delete.
 */
const MAX_CLONED = { packages: { fileCount: 1000, bytes: 50e6 }, build: { fileCount: 10_000, bytes: 500e6 } };
const LISTING = { timeoutMs: 120_000, maxChars: 256e6 };

/** Persisted with the copy. Paths are relative to the workspace. */
export interface ExcludedState {
  /** For each cloned file, the fingerprints of the user's version and of the clone when they were last equal. */
  clones: Record<string, [original: string, clone: string]>;
  /** For each overlay, the last time at which its upper layer was known to be empty. */
  overlays: Record<string, number>;
}

export interface ExcludedFilesOptions {
  sandbox: Sandbox;
  origin: Origin;
  /** Holds the upper layers. */
  layersDirectory: string;
  allowOverlays: boolean;
  /** The excluded paths that the last capture of the copy found. */
  getExcludedInCopy(): ExcludedPaths;
  state: ExcludedState;
  saveState(): void;
}

export class ExcludedFiles {
  readonly #copyDirectory: string;
  readonly #userDirectory: string;
  readonly #state: ExcludedState;

  constructor(private readonly options: ExcludedFilesOptions) {
    this.#copyDirectory = options.sandbox.options.workspace;
    this.#userDirectory = options.origin.directory;
    this.#state = options.state;
    this.#remount();
  }

  /** Brings in the user's current version of `excluded`, apart from files that were changed in the copy. */
  async refresh(excluded: ExcludedPaths): Promise<void> {
    const { clones, overlays } = this.#state;
    const directories = excluded.folders.filter((path) => !isCache(path));
    const removed = Object.keys(overlays).filter((path) => !directories.includes(path));
    for (const path of removed) await this.#dropOverlay(path);
    const added: string[] = [];
    for (const path of directories) if (!(path in overlays) && (await this.#shouldOverlay(path))) added.push(path);
    for (const path of added) overlays[path] = Date.now();
    const pristine = this.options.origin.overlays.filter(({ path, upper }) => path in overlays && isEmpty(upper));
    for (const { path } of pristine) overlays[path] = Date.now();
    if (added.length + removed.length > 0) this.#remount();

    const roots = [...directories.filter((path) => !(path in overlays)), ...excluded.tooLarge];
    const originals = await walkFiles(this.#userDirectory, roots);
    const outdated = [...new Set([...Object.keys(clones), ...originals.keys()])].filter(
      (path) => originals.get(path) !== clones[path]?.[0],
    );
    const unchanged = outdated.filter((path) => getFingerprint(this.#inCopy(path)) === clones[path]?.[1]);
    for (const path of unchanged) this.#removeClone(path);
    for (const path of unchanged) await this.#addClone(path, originals.get(path));
    for (const path of directories.filter((each) => hasRealParent(this.#inCopy(each))))
      if (path in overlays || ignoreErrors(() => readdirSync(this.#inUserDirectory(path)))?.length === 0)
        ignoreErrors(() => mkdirSync(this.#inCopy(path), { recursive: true }));
    if (added.length + removed.length + unchanged.length > 0) this.options.saveState();
  }

  async listChanges(): Promise<FileChange[]> {
    const { clones } = this.#state;
    const files = await this.#walkCopy();
    const changes: FileChange[] = [];
    for (const [path, fingerprint] of files)
      if (clones[path]?.[1] !== fingerprint) changes.push({ path, kind: clones[path] ? "changed" : "added" });
    for (const path of Object.keys(clones)) if (!files.has(path)) changes.push({ path, kind: "deleted" });
    const overlayChanges = await Promise.all(
      this.options.origin.overlays.map((each) => this.#listOverlayChanges(each)),
    );
    return changes.concat(...overlayChanges);
  }

  /**
   * Applies `changes` to the user's directory, moving whatever they replace into `backup`. Returns the paths that
   * were skipped because the user's version changed too.
   */
  async merge(changes: FileChange[], backup: Backup): Promise<string[]> {
    const conflicts: string[] = [];
    for (const { path, kind } of changes) {
      const target = this.#inUserDirectory(path);
      const source = resolveReadPath(this.options.sandbox.options, path);
      if (!hasRealParent(target) || (kind !== "deleted" && !hasRealParent(source)) || this.#isChangedByUser(path)) {
        conflicts.push(path);
        continue;
      }
      await backup.take(path);
      if (kind === "deleted") {
        removeFile(this.#userDirectory, path, (directory) => this.#existsInCopy(directory));
        delete this.#state.clones[path];
      } else if (!(await cloneFile(source, target, this.#getRelocation(this.#copyDirectory, this.#userDirectory)))) {
        conflicts.push(path);
      } else if (!findOverlay(this.options.sandbox.options, path)) {
        this.#recordClone(path, getFingerprint(target));
      }
    }
    if (changes.length > 0) this.options.saveState();
    return conflicts;
  }

  /** Drops the copy's changes. The next `refresh` brings the user's versions back. */
  async discardChanges(): Promise<void> {
    const { clones, overlays } = this.#state;
    const files = await this.#walkCopy();
    const paths = new Set([...files.keys(), ...Object.keys(clones)]);
    const hasState = paths.size + Object.keys(overlays).length > 0;
    for (const path of paths) if (files.get(path) !== clones[path]?.[1]) this.#removeClone(path);
    for (const path of Object.keys(overlays)) await this.#dropOverlay(path);
    this.#remount();
    if (hasState) this.options.saveState();
  }

  #walkCopy(): Promise<Map<string, string>> {
    const { folders, tooLarge } = this.options.getExcludedInCopy();
    const directories = folders.filter((path) => !isCache(path) && !(path in this.#state.overlays));
    return walkFiles(this.#copyDirectory, [...directories, ...tooLarge]);
  }

  /** A directory in which the copy has changes stays a clone, since an overlay would hide them. */
  async #shouldOverlay(path: string): Promise<boolean> {
    if (!this.options.allowOverlays || this.options.sandbox.kind !== "bubblewrap") return false;
    if (isSmall(this.#inUserDirectory(path))) return false;
    const overlay = this.#getOverlay(path);
    mkdirSync(overlay.work, { recursive: true });
    mkdirSync(overlay.upper, { recursive: true });
    if (!(await this.options.sandbox.supportsOverlay(overlay))) return false;
    const { clones } = this.#state;
    const files = await walkFiles(this.#copyDirectory, [path]);
    const clonedCount = Object.keys(clones).filter((file) => isWithin(path, file)).length;
    return files.size === clonedCount && [...files].every(([file, fingerprint]) => clones[file]?.[1] === fingerprint);
  }

  #getOverlay(path: string): Overlay {
    const layer = join(this.options.layersDirectory, computeHash(path).slice(0, 12));
    return { path, lower: this.#inUserDirectory(path), upper: join(layer, "upper"), work: join(layer, "work") };
  }

  async #dropOverlay(path: string): Promise<void> {
    delete this.#state.overlays[path];
    await removeTree(dirname(this.#getOverlay(path).upper));
  }

  #remount(): void {
    this.options.origin.overlays = Object.keys(this.#state.overlays).map((path) => this.#getOverlay(path));
  }

  /**
   * Written files are in the upper layer. Deletions are stored as whiteouts and extended attributes, which Node cannot
   * read, so they are found by listing each directory of the upper layer through the mount.
   */
  async #listOverlayChanges({ path: root, lower, upper }: Overlay): Promise<FileChange[]> {
    if (isEmpty(upper)) return [];
    const directories: string[] = [];
    const written = await walkFiles(upper, [""], (directory) => directories.push(directory));
    const shadowing = directories.filter((path) => getStats(join(lower, path))?.isDirectory());
    const visible = await this.#listThroughMount(shadowing.map((path) => join(root, path)));
    const hidden = shadowing.flatMap((directory) =>
      readdirSync(join(lower, directory))
        .map((name) => join(directory, name))
        .filter(
          (path) => !visible.has(join(root, path)) || isReplacedByOtherType(join(lower, path), join(upper, path)),
        ),
    );
    const deleted = [...(await walkFiles(lower, hidden)).keys()];
    const changes = deleted.map((path): FileChange => ({ path: join(root, path), kind: "deleted" }));
    for (const path of written.keys())
      changes.push({ path: join(root, path), kind: getStats(join(lower, path))?.isFile() ? "changed" : "added" });
    return changes;
  }

  async #listThroughMount(directories: string[]): Promise<Set<string>> {
    const names = directories.map((path) => quote(`./${path}`)).join(" ");
    const find = `xargs -0 sh -c 'exec /usr/bin/find "$@" -mindepth 1 -maxdepth 1 -print0' sh`;
    const shell = this.options.sandbox.shell({ readOnly: [], hidden: [], discardWrites: true });
    const command = `PATH=/usr/bin:/bin; printf '%s\\0' ${names} | ${find}`;
    const { exitCode, output } = await shell.run(command, LISTING).finally(() => shell.close());
    if (exitCode !== 0)
      throw createSystemError(`Cannot list the working copy's ${directories[0]}: ${output.split("\0").at(-1)}`);
    return new Set(output.split("\0").map((path) => path.slice("./".length)));
  }

  #isChangedByUser(path: string): boolean {
    const stats = getStats(this.#inUserDirectory(path));
    const overlay = findOverlay(this.options.sandbox.options, path);
    if (stats?.isDirectory()) return true;
    // An overlay keeps no record of its lower layer, so any file changed since it was attached counts as a conflict.
    if (overlay) return stats !== undefined && stats.ctimeMs > (this.#state.overlays[overlay.path] ?? 0) + 1;
    return getFingerprint(this.#inUserDirectory(path)) !== this.#state.clones[path]?.[0];
  }

  async #addClone(path: string, originalFingerprint: string | undefined): Promise<void> {
    const [source, target] = [this.#inUserDirectory(path), this.#inCopy(path)];
    if (!originalFingerprint || !hasRealParent(target) || getStats(target)) return;
    const isCloned = await cloneFile(source, target, this.#getRelocation(this.#userDirectory, this.#copyDirectory));
    if (isCloned) this.#recordClone(path, originalFingerprint);
  }

  #recordClone(path: string, originalFingerprint = ""): void {
    this.#state.clones[path] = [originalFingerprint, getFingerprint(this.#inCopy(path)) ?? ""];
  }

  #removeClone(path: string): void {
    if (hasRealParent(this.#inCopy(path))) removeFile(this.#copyDirectory, path, (each) => !this.#isExcluded(each));
    delete this.#state.clones[path];
  }

  #isExcluded(path: string): boolean {
    return this.options.getExcludedInCopy().folders.some((directory) => isWithin(directory, path));
  }

  #existsInCopy(directory: string): boolean {
    const overlay = findOverlay(this.options.sandbox.options, directory);
    const stored = overlay ? join(overlay.upper, directory.slice(overlay.path.length)) : this.#inCopy(directory);
    return getStats(stored)?.isDirectory() === true;
  }

  /** Absolute paths inside installed files need rewriting only where commands see the copy at its host path. */
  #getRelocation(from: string, to: string): { from: string; to: string } | undefined {
    return this.options.sandbox.cwd === this.#userDirectory ? undefined : { from, to };
  }

  #inCopy(path: string): string {
    return join(this.#copyDirectory, path);
  }

  #inUserDirectory(path: string): string {
    return join(this.#userDirectory, path);
  }
}

const isEmpty = (directory: string): boolean => !ignoreErrors(() => readdirSync(directory))?.length;

function isReplacedByOtherType(lowerPath: string, upperPath: string): boolean {
  const upper = getStats(upperPath);
  return upper !== undefined && upper.isDirectory() !== getStats(lowerPath)?.isDirectory();
}

/** Stops reading as soon as a limit is exceeded, so that the cost does not grow with the directory. */
function isSmall(root: string): boolean {
  const limit = isPackageDirectory(root) ? MAX_CLONED.packages : MAX_CLONED.build;
  const pending = [root];
  let [fileCount, bytes] = [0, 0];
  for (const directory of pending) {
    for (const entry of ignoreErrors(() => readdirSync(directory, { withFileTypes: true })) ?? []) {
      const path = join(directory, entry.name);
      if (entry.isDirectory() && !isCache(path)) pending.push(path);
      else bytes += getStats(path)?.size ?? 0;
      if (++fileCount > limit.fileCount || bytes > limit.bytes) return false;
    }
  }
  return true;
}
