import { closeSync, constants, openSync, readFileSync, readlinkSync } from "node:fs";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import type { ExcludedPaths, SnapshotId } from "../core/snapshot.ts";
import { joinPath, toFsPath } from "./names.ts";
import { Scan, type ScanNode, type ScanOptions } from "./scan.ts";
import { EMPTY_TREE_HASH, type Entry } from "./tree-objects.ts";
import type { Trees } from "./trees.ts";

export interface Capture {
  id: SnapshotId;
  top: ScanNode;
  entryCount: number;
  excluded: ExcludedPaths;
  /** The temporary files that killed restores left behind. */
  temporaryFiles: string[];
  /** The bytes read, plus `COST_PER_FILE` for each file. */
  cost: number;
}

export const COST_PER_FILE = 16_000;

/** A file may have become a link or a FIFO since the scan. */
export const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Stores the directory at `options.root`, reading only the files that changed since the scan `last`. */
export async function capture(trees: Trees, options: ScanOptions, last?: ScanNode): Promise<Capture> {
  const { objects, treeObjects } = trees;
  const scan = new Scan(options);
  const getStoredHash = ({ hash }: ScanNode): string | undefined => (hash && objects.has(hash) ? hash : undefined);
  let cost = 0;

  function storeLeaf(node: ScanNode, path: string): string | undefined {
    const read = (): Buffer | undefined => {
      try {
        return readLeaf(node, toFsPath(`${options.root}/${path}`));
      } catch (error) {
        return scan.skip(path, error);
      }
    };
    const bytes = read();
    cost += node.size + COST_PER_FILE;
    return bytes && objects.put(bytes, read);
  }

  /** Stores only the entries that differ from the earlier scan `before`. */
  async function storeDirectory(directory: ScanNode, path: string, before?: ScanNode): Promise<string> {
    const base = before?.children && getStoredHash(before);
    const edits = new Map<string, Entry | undefined>();
    for (const [name, old, node] of listChangedNodes(base ? before.children : [], directory.children)) {
      if (node) node.hash = getStoredHash(node) ?? (await store(node, joinPath(path, name), old));
      edits.set(name, node?.hash ? { kind: node.kind, mode: node.mode, hash: node.hash } : undefined);
      if (shouldYield()) await yieldToEventLoop();
    }
    // Unreadable entries are dropped from the scan, so that the next capture tries them again.
    directory.children = directory.children?.filter((node) => node.hash);
    return treeObjects.edit(base ?? EMPTY_TREE_HASH, edits);
  }

  const store = (node: ScanNode, path: string, before?: ScanNode): Promise<string> | string | undefined =>
    node.kind === "folder" ? storeDirectory(node, path, before) : storeLeaf(node, path);

  const top = await scan.run(last);
  top.hash = getStoredHash(top) ?? (await storeDirectory(top, "", last));
  await objects.save();
  return {
    id: top.hash,
    top,
    entryCount: scan.entryCount,
    excluded: scan.excluded,
    temporaryFiles: scan.temporaryFiles,
    cost,
  };
}

type NodeChange = [name: string, old?: ScanNode, now?: ScanNode];

/** Lists the entries that differ. Both arrays are sorted by name, and an unchanged entry is the same object in both. */
function listChangedNodes(old: ScanNode[] = [], now: ScanNode[] = []): NodeChange[] {
  const changes: NodeChange[] = [];
  let [left, right] = [0, 0];
  for (;;) {
    for (; left < old.length && old[left] === now[right]; left++) right++;
    const [before, after] = [old[left], now[right]];
    const name = before && (!after || before.name < after.name) ? before.name : after?.name;
    if (name === undefined) return changes;
    changes.push([
      name,
      before?.name === name ? old[left++] : undefined,
      after?.name === name ? now[right++] : undefined,
    ]);
  }
}

function readLeaf({ kind }: ScanNode, file: string | Buffer): Buffer {
  if (kind === "link") return readlinkSync(file, "buffer");
  const fd = openSync(file, READ_FLAGS);
  try {
    return readFileSync(fd);
  } finally {
    closeSync(fd);
  }
}
