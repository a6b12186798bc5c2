import type { SnapshotId } from "../core/snapshot.ts";
import { joinPath, splitPath } from "./names.ts";
import type { Objects } from "./objects.ts";
import { EMPTY_TREE_HASH, type Entry, TreeObjectStore } from "./tree-objects.ts";

/** A file or link that differs between two snapshots. */
export interface Difference {
  path: string;
  before?: Entry;
  after?: Entry;
}

export const EMPTY_SNAPSHOT: SnapshotId = EMPTY_TREE_HASH;

const NEW_FILE = { kind: "file", mode: 0o644 } as const;
const NEW_DIRECTORY = { kind: "folder", mode: 0o755 } as const;

export const getTreeHash = (entry?: Entry): string => (entry?.kind === "folder" ? entry.hash : EMPTY_SNAPSHOT);
export const getLeaf = (entry?: Entry): Entry | undefined => (entry?.kind === "folder" ? undefined : entry);

/** Operations on nested tree objects. A snapshot's id is the hash of its root directory. */
export class Trees {
  readonly treeObjects: TreeObjectStore;

  constructor(readonly objects: Objects) {
    this.treeObjects = new TreeObjectStore(objects);
  }

  find(snapshot: SnapshotId, path: string): Entry | undefined {
    let entry: Entry | undefined = { kind: "folder", mode: 0, hash: snapshot };
    for (const name of splitPath(path)) entry = this.treeObjects.get(getTreeHash(entry), name);
    return entry;
  }

  listDifferences(from: string, to: string, directory = "", result: Difference[] = []): Difference[] {
    for (const [name, old, now] of this.treeObjects.compare(from, to)) {
      const path = joinPath(directory, name);
      const [before, after] = [getLeaf(old), getLeaf(now)];
      if (before || after) result.push({ path, before, after });
      if (getTreeHash(old) !== getTreeHash(now)) this.listDifferences(getTreeHash(old), getTreeHash(now), path, result);
    }
    return result;
  }

  replacePaths(base: string, source: string, paths: readonly string[]): string {
    return this.#replacePaths(base, source, paths.map(splitPath));
  }

  /** Returns `tree` with a regular file at `path`, and any missing parent directories. */
  writeFile(tree: string, path: string, bytes: Buffer): string {
    const [name = "", ...rest] = splitPath(path);
    const existing = this.treeObjects.get(tree, name);
    const { kind, mode } = rest.length > 0 ? NEW_DIRECTORY : NEW_FILE;
    const hash =
      rest.length > 0 ? this.writeFile(getTreeHash(existing), rest.join("/"), bytes) : this.objects.put(bytes);
    return this.treeObjects.edit(tree, [[name, { kind, mode: existing?.kind === kind ? existing.mode : mode, hash }]]);
  }

  /** Deletes every object that `snapshots` do not reference. */
  async keepOnly(snapshots: readonly SnapshotId[]): Promise<void> {
    const directories = new Set(snapshots.filter((id) => this.objects.has(id)));
    const needed = new Set<string>();
    for (const directory of directories) {
      if (this.objects.has(directory)) needed.add(directory);
      for (const { kind, hash } of this.treeObjects.listReferences(directory))
        (kind === "folder" ? directories : needed).add(hash);
    }
    await this.objects.keepOnly(needed);
    this.treeObjects.invalidateCache();
  }

  #replacePaths(base: string, source: string, paths: string[][]): string {
    if (base === source || paths.some((path) => path.length === 0)) return source;
    const { treeObjects } = this;
    const edits = new Map<string, Entry | undefined>();
    for (const [name, below] of groupByFirstSegment(paths))
      edits.set(name, this.#replaceInEntry(treeObjects.get(base, name), treeObjects.get(source, name), below));
    return treeObjects.edit(base, edits);
  }

  #replaceInEntry(base: Entry | undefined, source: Entry | undefined, below: string[][]): Entry | undefined {
    if (below.some((path) => path.length === 0)) return source;
    const hash = this.#replacePaths(getTreeHash(base), getTreeHash(source), below);
    if (hash === getTreeHash(base)) return base;
    if (hash === EMPTY_SNAPSHOT && source?.kind !== "folder") return undefined;
    const directory = base?.kind === "folder" ? base : source;
    return directory && { ...directory, hash };
  }
}

function groupByFirstSegment(paths: string[][]): Map<string, string[][]> {
  const groups = new Map<string, string[][]>();
  for (const [name = "", ...below] of paths) {
    const group = groups.get(name) ?? [];
    group.push(below);
    groups.set(name, group);
  }
  return groups;
}
