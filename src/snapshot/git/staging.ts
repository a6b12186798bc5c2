import { copyFileSync, existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { dirname, join } from "node:path";
import type { SnapshotId } from "../../core/snapshot.ts";
import { collectDirectories, joinPath } from "../names.ts";
import type { Snapshots } from "../snapshots.ts";
import { applyChanges, getPaths, type RawChange, readIndexChanges } from "./changes.ts";
import type { Git, RepositoryLocation } from "./git.ts";
import type { IndexCopy } from "./index-copy.ts";

/** Changes to the base, and an index with only those changes. */
export interface Staged {
  changes: RawChange[];
  /** The index file, and git with that index. */
  index: string;
  git: Git;
  /** The user's index, if this one was derived from it and can therefore replace it. */
  sourceIndex?: IndexCopy;
}

type StagingArea = Pick<Staged, "index" | "git"> & { files: Set<string> };

const RULE_FILES = [".gitattributes", ".gitignore"];

/**
 * Stages parts of snapshots in temporary working trees with separate indexes. Paths are relative to the repository's
 * root.
 */
export class Staging {
  constructor(
    private readonly git: Git,
    private readonly location: RepositoryLocation,
    private readonly snapshots: Snapshots,
    private readonly scratch: string,
    /** The commit or tree that each index starts from. */
    private readonly base: string,
  ) {}

  /**
   * Stages `paths` as they are in `snapshot`. `cleanIndex` is the user's index if it equals the base; starting from it
   * avoids reading the whole base tree.
   */
  async stage(snapshot: SnapshotId, paths: readonly string[], cleanIndex?: IndexCopy): Promise<Staged> {
    const area = await this.#createStagingArea(snapshot, paths);
    if (cleanIndex) {
      cleanIndex.writeTo(area.index);
      const staged = await this.#add(area, paths);
      const changed = new Set(getPaths(staged.changes));
      // Git skips the user's entries that are marked assume-unchanged or skip-worktree.
      if (paths.every((path) => changed.has(path))) return { ...staged, sourceIndex: cleanIndex };
    }
    await this.#readBase(area);
    return this.#add(area, paths);
  }

  /** As `stage`, but nothing is written to the repository. */
  async compare(snapshot: SnapshotId, paths: readonly string[]): Promise<RawChange[]> {
    const area = await this.#createStagingArea(snapshot, paths);
    await this.#readBase(area);
    return (await this.#add(area, paths, ["--info-only"])).changes;
  }

  /** Stages these changes, and no others. */
  async restage({ index, git }: Staged, changes: RawChange[]): Promise<Staged> {
    await this.#readBase({ git });
    await applyChanges(git, changes);
    return { changes, index, git };
  }

  /** The paths that ignore rules match, and those that one of `filters` would have to convert. */
  async matchRules(
    snapshot: SnapshotId,
    paths: readonly string[],
    filters: ReadonlySet<string>,
  ): Promise<{ ignored: Set<string>; filtered: string[] }> {
    const { git } = await this.#createWorkingTree(snapshot, listRuleFiles(paths));
    // "./" keeps a leading colon from being read as pathspec magic.
    const literal = paths.map((path) => `./${path}`);
    const [ignored, triples] = await Promise.all([
      git.readFields(["check-ignore", "--no-index", "-z", "--stdin"], literal),
      filters.size > 0 ? git.readFields(["check-attr", "-z", "--stdin", "filter"], paths) : [],
    ]);
    return {
      ignored: new Set(ignored.map((path) => path.slice(2))),
      filtered: triples.filter((_, index) => index % 3 === 0 && filters.has(triples[index + 2] ?? "")),
    };
  }

  async #add({ index, git, files }: StagingArea, paths: readonly string[], flags: string[] = []): Promise<Staged> {
    const present = paths.filter((path) => files.has(path));
    const absent = paths.filter((path) => !files.has(path));
    if (absent.length > 0) await git.readFields(["update-index", "--force-remove", "-z", "--stdin"], absent);
    if (present.length > 0)
      await git.readFields(["update-index", "--add", "--replace", ...flags, "-z", "--stdin"], present);
    return { changes: await readIndexChanges(git, this.base), index, git };
  }

  async #readBase({ git }: Pick<StagingArea, "git">): Promise<void> {
    await git.readText(["read-tree", this.base]);
  }

  #createStagingArea(snapshot: SnapshotId, paths: readonly string[]): Promise<StagingArea> {
    return this.#createWorkingTree(snapshot, [...paths, ...listRuleFiles(paths)]);
  }

  /** Paths above the workspace are in no snapshot, so they are copied from the user's working tree. */
  async #createWorkingTree(snapshot: SnapshotId, paths: readonly string[]): Promise<StagingArea> {
    const { top, gitDirectory, prefix } = this.location;
    const tree = mkdtempSync(join(this.scratch, "tree-"));
    const inside = paths.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
    const files = await this.snapshots.copyOut(snapshot, inside, join(tree, prefix));
    for (const path of paths.filter((path) => !path.startsWith(prefix) && existsSync(join(top, path)))) {
      mkdirSync(dirname(join(tree, path)), { recursive: true });
      copyFileSync(join(top, path), join(tree, path));
    }
    const index = `${tree}.index`;
    const git = this.git.with({
      cwd: tree,
      env: { GIT_DIR: gitDirectory, GIT_WORK_TREE: tree, GIT_INDEX_FILE: index },
      settings: { "core.sparseCheckout": "false" },
    });
    return { index, git, files: new Set(files.map((path) => prefix + path)) };
  }
}

function listRuleFiles(paths: readonly string[]): string[] {
  return ["", ...collectDirectories(paths)].flatMap((directory) => RULE_FILES.map((name) => joinPath(directory, name)));
}
