import type { SnapshotId } from "../../core/snapshot.ts";
import { sumBy } from "../../core/sum.ts";
import type { Snapshots } from "../snapshots.ts";

/** Shorter files are often identical by coincidence. */
const MIN_COPIED_BYTES = 16;
const MAX_COMPARED_BYTES = 10e6;
const BOILERPLATE_FILE_COUNT = 8;

interface ItemChanges {
  snapshots: Snapshots;
  originals: SnapshotId;
  snapshot: SnapshotId;
  /** The paths that the item changed. */
  paths: readonly string[];
}

/**
 * Maps each of the `added` files to the baseline files that it was moved or copied from: those with identical content,
 * or else those that contain most of its lines, among the files that the run deleted or the item changed.
 */
export async function findSourceFiles(itemChanges: ItemChanges, added: string[]): Promise<Map<string, string[]>> {
  const { snapshots, originals, snapshot } = itemChanges;
  const sources = snapshots.findFilesWithSameContent(originals, snapshot, added);
  const isDistinctive = (path: string): boolean =>
    (snapshots.file(snapshot, path)?.bytes.length ?? 0) >= MIN_COPIED_BYTES;
  for (const path of sources.keys()) if (!isDistinctive(path)) sources.delete(path);
  const others = added.filter((path) => !sources.has(path));
  const lineIndex = others.length > 0 ? await buildLineIndex(itemChanges) : undefined;
  if (!lineIndex?.size) return sources;
  for (const path of others) {
    const matches = findMainSources(splitUniqueLines(snapshots.file(snapshot, path)?.bytes), lineIndex);
    if (matches.length > 0) sources.set(path, matches);
  }
  return sources;
}

/** Maps a line to the first few files that contain it. */
type LineIndex = Map<string, string[]>;

async function buildLineIndex({ snapshots, originals, snapshot, paths }: ItemChanges): Promise<LineIndex> {
  const itemPaths = new Set(paths);
  const lineIndex: LineIndex = new Map();
  let remainingBytes = MAX_COMPARED_BYTES;
  for (const { path, kind } of await snapshots.changes(originals, snapshot)) {
    if (kind === "added" || (kind === "changed" && !itemPaths.has(path))) continue;
    const bytes = snapshots.file(originals, path)?.bytes;
    if (!bytes || bytes.length > remainingBytes) continue;
    remainingBytes -= bytes.length;
    for (const line of splitUniqueLines(bytes))
      lineIndex.set(line, [...(lineIndex.get(line) ?? []), path].slice(0, BOILERPLATE_FILE_COUNT));
  }
  return lineIndex;
}

function findMainSources(lines: Set<string>, lineIndex: LineIndex): string[] {
  const distinctiveLines = [...lines].filter((line) => (lineIndex.get(line)?.length ?? 0) < BOILERPLATE_FILE_COUNT);
  const shares = new Map<string, number>();
  for (const line of distinctiveLines)
    for (const file of lineIndex.get(line) ?? []) shares.set(file, (shares.get(file) ?? 0) + line.length);
  const half = sumBy(distinctiveLines, ({ length }) => length) / 2;
  return [...shares].flatMap(([file, share]) => (share > half ? file : []));
}

function splitUniqueLines(bytes?: Buffer): Set<string> {
  const text = bytes?.toString("latin1", 0, MAX_COMPARED_BYTES) ?? "";
  return new Set(text.split("\n").map((line) => line.trim()));
}
