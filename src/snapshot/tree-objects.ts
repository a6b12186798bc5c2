import { createUsageError } from "../core/errors.ts";
import { computeHash } from "../core/hash.ts";
import type { Objects } from "./objects.ts";

export interface Entry {
  /** `folder` is the stored spelling for a directory. */
  kind: "file" | "link" | "folder";
  /** Permission bits. */
  mode: number;
  /** The hash of a file's bytes, a link's target or a directory's tree object. */
  hash: string;
}

/** New entries by name. An undefined entry removes the name. */
export type Edits = Iterable<[name: string, entry: Entry | undefined]>;

/** The entries that two directories have under one name. */
export type Pair = [name: string, before: Entry | undefined, after: Entry | undefined];

/**
 * A large directory is sharded by the hashes of its names, recursively. `parts` is the stored spelling for the shards.
 */
type TreeObject = Map<string, Entry> | { size: number; parts: string[] };
type Row = [name: string, kind: Entry["kind"], mode: number, hash: string];

export const EMPTY_TREE_HASH = computeHash("[]");
const MAX_UNSHARDED_ENTRIES = 64;
const BITS_PER_LEVEL = 4;
const SHARD_COUNT = 1 << BITS_PER_LEVEL;
const LEVELS = 32 / BITS_PER_LEVEL;
const INVALID_NAME = /^(\.{0,2}|\.git)$|\//;
const MAX_CACHED_ENTRIES = 300_000;

export const isSameEntry = (a?: Entry, b?: Entry): boolean =>
  a?.hash === b?.hash && a?.mode === b?.mode && a?.kind === b?.kind;

/**
 * Stores each directory's entries as objects. Equal entries always have the same hash, and finding, changing or
 * comparing a few of them is logarithmic in the directory's size.
 */
export class TreeObjectStore {
  readonly #cache = new Map<string, TreeObject>();
  #cachedEntries = 0;

  constructor(private readonly objects: Objects) {}

  get(directory: string, name: string, level = 0): Entry | undefined {
    const listing = this.#read(directory);
    if (listing instanceof Map) return listing.get(name);
    return this.get(listing.parts[getShardIndex(name, level)] ?? EMPTY_TREE_HASH, name, level + 1);
  }

  /** Returns the entries that differ between two directories, sorted by name. */
  compare(from: string, to: string): Pair[] {
    return this.#compare(from, to).sort(compareNames);
  }

  edit(directory: string, edits: Edits, level = 0): string {
    const listing = this.#read(directory);
    if (listing instanceof Map) return this.#writeEntries(applyEdits(listing, edits), level);
    const parts = splitIntoShards(edits, level).map((shardEdits, index) => {
      const part = listing.parts[index] ?? EMPTY_TREE_HASH;
      return shardEdits.length > 0 ? this.edit(part, shardEdits, level + 1) : part;
    });
    const size = parts.reduce((sum, part) => sum + this.#read(part).size, 0);
    return this.#write(size > MAX_UNSHARDED_ENTRIES ? { size, parts } : this.#getAllEntries({ size, parts }));
  }

  /**
   * Returns the objects that the tree object `hash` references: other tree objects, and the contents of files and
   * links.
   */
  listReferences(hash: string): Pick<Entry, "kind" | "hash">[] {
    const listing = this.#read(hash);
    return listing instanceof Map ? [...listing.values()] : listing.parts.map((hash) => ({ kind: "folder", hash }));
  }

  invalidateCache(): void {
    this.#cache.clear();
    this.#cachedEntries = 0;
  }

  #compare(from: string, to: string): Pair[] {
    if (from === to) return [];
    const [left, right] = [this.#read(from), this.#read(to)];
    if ("parts" in left && "parts" in right)
      return left.parts.flatMap((part, index) => this.#compare(part, right.parts[index] ?? EMPTY_TREE_HASH));
    const [old, now] = [this.#getAllEntries(left), this.#getAllEntries(right)];
    const pairs: Pair[] = [];
    for (const [name, before] of old)
      if (!isSameEntry(before, now.get(name))) pairs.push([name, before, now.get(name)]);
    for (const [name, after] of now) if (!old.has(name)) pairs.push([name, undefined, after]);
    return pairs;
  }

  #getAllEntries(listing: TreeObject): Map<string, Entry> {
    return listing instanceof Map ? listing : this.#collectEntries(listing, new Map());
  }

  #collectEntries(listing: TreeObject, entries: Map<string, Entry>): Map<string, Entry> {
    if (listing instanceof Map) for (const [name, entry] of listing) entries.set(name, entry);
    else for (const part of listing.parts) this.#collectEntries(this.#read(part), entries);
    return entries;
  }

  #writeEntries(entries: Map<string, Entry>, level: number): string {
    if (entries.size <= MAX_UNSHARDED_ENTRIES || level === LEVELS) return this.#write(entries);
    const parts = splitIntoShards(entries, level).map((shard) => this.#writeEntries(new Map(shard), level + 1));
    return this.#write({ size: entries.size, parts });
  }

  #write(listing: TreeObject): string {
    const hash = this.objects.put(Buffer.from(JSON.stringify(listing instanceof Map ? toRows(listing) : listing)));
    this.#addToCache(hash, listing);
    return hash;
  }

  #read(hash: string): TreeObject {
    if (hash === EMPTY_TREE_HASH) return new Map();
    const cached = this.#cache.get(hash);
    if (cached) return cached;
    const stored: Row[] | TreeObject = JSON.parse(this.objects.get(hash).toString());
    if (!Array.isArray(stored)) return this.#addToCache(hash, stored);
    // A store may have come from another machine.
    if (stored.some(([name]) => INVALID_NAME.test(name)))
      throw createUsageError(`The snapshot ${hash} contains an invalid file name. Start a new run.`);
    return this.#addToCache(hash, new Map(stored.map(([name, kind, mode, hash]) => [name, { kind, mode, hash }])));
  }

  #addToCache(hash: string, listing: TreeObject): TreeObject {
    if (this.#cachedEntries > MAX_CACHED_ENTRIES) this.invalidateCache();
    this.#cachedEntries += listing instanceof Map ? listing.size + 1 : SHARD_COUNT;
    this.#cache.set(hash, listing);
    return listing;
  }
}

const compareNames = (a: Row | Pair, b: Row | Pair): number => (a[0] < b[0] ? -1 : 1);

const toRows = (entries: Map<string, Entry>): Row[] =>
  Array.from(entries, ([name, { kind, mode, hash }]): Row => [name, kind, mode, hash]).sort(compareNames);

function applyEdits(entries: Map<string, Entry>, edits: Edits): Map<string, Entry> {
  const result = new Map(entries);
  for (const [name, entry] of edits) {
    if (entry) result.set(name, entry);
    else result.delete(name);
  }
  return result;
}

function splitIntoShards<Value>(named: Iterable<[string, Value]>, level: number): [string, Value][][] {
  const parts = Array.from({ length: SHARD_COUNT }, (): [string, Value][] => []);
  for (const each of named) parts[getShardIndex(each[0], level)]?.push(each);
  return parts;
}

/** Returns the shard of `name` at `level`, by FNV-1a. The stored format depends on this function. */
function getShardIndex(name: string, level: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return (hash >>> (level * BITS_PER_LEVEL)) % SHARD_COUNT;
}
