import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { SnapshotId } from "../core/snapshot.ts";
import { Git } from "./git/git.ts";
import { joinPath } from "./names.ts";
import { type Entry, isSameEntry } from "./tree-objects.ts";
import { EMPTY_SNAPSHOT, getLeaf, getTreeHash, type Trees } from "./trees.ts";

type Sides<T> = [base: T, ours: T, theirs: T];

/** One three-way merge of trees. */
export class Merge {
  readonly #conflicts: string[] = [];

  constructor(
    private readonly trees: Trees,
    private readonly workspace: string,
  ) {}

  async run(sides: Sides<SnapshotId>): Promise<{ merged: SnapshotId } | { conflicts: string[] }> {
    const merged = await this.#mergeDirectory("", sides);
    return this.#conflicts.length > 0 ? { conflicts: this.#conflicts.sort() } : { merged };
  }

  async #mergeDirectory(path: string, [base, ours, theirs]: Sides<string>): Promise<string> {
    const { treeObjects } = this.trees;
    const edits = new Map<string, Entry | undefined>();
    for (const [name, before, after] of treeObjects.compare(base, theirs))
      edits.set(name, await this.#mergeEntry(joinPath(path, name), [before, treeObjects.get(ours, name), after]));
    return treeObjects.edit(ours, edits);
  }

  async #mergeEntry(path: string, [base, ours, theirs]: Sides<Entry | undefined>): Promise<Entry | undefined> {
    if (isSameEntry(base, ours)) return theirs;
    if (isSameEntry(ours, theirs)) return ours;
    const mode = (ours?.mode === base?.mode ? (theirs ?? ours) : (ours ?? theirs))?.mode ?? 0;
    if (!getLeaf(ours) && !getLeaf(theirs)) {
      const hash = await this.#mergeDirectory(path, [getTreeHash(base), getTreeHash(ours), getTreeHash(theirs)]);
      return hash !== EMPTY_SNAPSHOT || (ours && theirs) ? { kind: "folder", mode, hash } : undefined;
    }
    const areFiles = base?.kind === "file" && ours?.kind === "file" && theirs?.kind === "file";
    const hash = areFiles ? await this.#mergeContent([base.hash, ours.hash, theirs.hash]) : undefined;
    if (hash) return { kind: "file", mode, hash };
    this.#conflicts.push(path);
    return undefined;
  }

  async #mergeContent([base, ours, theirs]: Sides<string>): Promise<string | undefined> {
    if (base === ours) return theirs;
    if (base === theirs || ours === theirs) return ours;
    const { objects } = this.trees;
    const cwd = await mkdtemp(join(tmpdir(), "pawl-merge-"));
    try {
      for (const hash of [base, ours, theirs]) await writeFile(join(cwd, hash), objects.get(hash));
      const git = new Git({ workspace: this.workspace, cwd });
      const { code, stdout } = await git.run(["merge-file", "--stdout", ours, base, theirs]);
      return code === 0 ? objects.put(stdout) : undefined;
    } finally {
      await rm(cwd, { recursive: true, force: true });
    }
  }
}
