import { mkdirSync, readdirSync, renameSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { getErrorCode, ignoreErrors } from "../core/errors.ts";
import type { FileChange } from "../core/snapshot.ts";
import { cloneFile, getFingerprint, getStats, hasRealParent, walkFiles } from "./file-operations.ts";

/**
 * Keeps the files outside snapshots that one merge or rewind deletes or overwrites, in `root`/`seq`, where `seq` is
 * the ledger position of that operation.
 */
export class Backup {
  constructor(
    private readonly workspace: string,
    private readonly root: string,
    private readonly seq: number,
  ) {}

  /** Moves the file or link at `path` out of the workspace, if there is one. */
  async take(path: string): Promise<void> {
    const [source, target] = [join(this.workspace, path), join(this.root, String(this.seq), path)];
    if (!getFingerprint(source)) return;
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    try {
      renameSync(source, target);
    } catch (error) {
      if (getErrorCode(error) !== "EXDEV" || !(await cloneFile(source, target))) throw error;
      unlinkSync(source);
    }
  }

  /** Lists what `restoreSince` would change. */
  async listChangesSince(seq: number): Promise<FileChange[]> {
    const paths = [...(await this.#findOldestSince(seq)).keys()];
    return paths.map((path) => ({ path, kind: getStats(join(this.workspace, path)) ? "changed" : "added" }));
  }

  /** Restores each file that was taken after `seq` to its version at that point, taking the current version first. */
  async restoreSince(seq: number): Promise<void> {
    for (const [path, source] of await this.#findOldestSince(seq)) {
      const target = join(this.workspace, path);
      if (!hasRealParent(target) || getStats(target)?.isDirectory()) continue;
      await this.take(path);
      await cloneFile(source, target);
    }
  }

  /** Maps each workspace path to its oldest backup after `seq`. */
  async #findOldestSince(seq: number): Promise<Map<string, string>> {
    const batches = (ignoreErrors(() => readdirSync(this.root)) ?? []).map(Number).filter((batch) => batch >= seq);
    const sources = new Map<string, string>();
    for (const batch of batches.sort((a, b) => b - a)) {
      const directory = join(this.root, String(batch));
      for (const path of (await walkFiles(directory, [""])).keys()) sources.set(path, join(directory, path));
    }
    return sources;
  }
}
