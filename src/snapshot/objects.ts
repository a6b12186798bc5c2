import { renameSync, rmSync } from "node:fs";
import { createSystemError } from "../core/errors.ts";
import { shouldYield, yieldToEventLoop } from "../core/event-loop.ts";
import { computeHash } from "../core/hash.ts";
import { Pack } from "./pack.ts";

const BATCH_BYTES = 4e6;
const READER_MEMORY_BYTES = 32e6;

/** A content-addressed object store. */
export interface Objects {
  has(hash: string): boolean;
  get(hash: string): Buffer;
  /**
   * Stores `bytes` and returns their hash. `reread` reads them again from their source, to avoid keeping them in
   * memory.
   */
  put(bytes: Buffer, reread?: () => Buffer | undefined): string;
  /** Syncs the stored objects to disk. */
  save(): Promise<void>;
  keepOnly(hashes: ReadonlySet<string>): Promise<void>;
}

export class StoredObjects implements Objects {
  readonly #pack: Pack;
  #batch = new Map<string, Buffer>();
  #batchBytes = 0;
  #isSaved = true;

  constructor(file: string) {
    this.#pack = new Pack(file);
  }

  has = (hash: string): boolean => this.#pack.has(hash) || this.#batch.has(hash);
  get = (hash: string): Buffer => this.#batch.get(hash) ?? readObject(this.#pack, hash);

  put(bytes: Buffer): string {
    const hash = computeHash(bytes);
    if (this.has(hash)) return hash;
    this.#batch.set(hash, bytes);
    this.#batchBytes += bytes.length;
    this.#isSaved = false;
    if (this.#batchBytes > BATCH_BYTES) this.#flush();
    return hash;
  }

  async save(): Promise<void> {
    if (this.#isSaved) return;
    this.#flush();
    await this.#pack.sync();
    this.#isSaved = true;
  }

  async keepOnly(hashes: ReadonlySet<string>): Promise<void> {
    await this.save();
    if (this.#pack.hashes().every((hash) => hashes.has(hash))) return;
    const temporaryPath = `${this.#pack.file}.part`;
    rmSync(temporaryPath, { force: true });
    try {
      const retained = new StoredObjects(temporaryPath);
      for (const hash of hashes) {
        retained.put(this.get(hash));
        if (shouldYield()) await yieldToEventLoop();
      }
      retained.#flush();
      await retained.#pack.sync();
      renameSync(temporaryPath, this.#pack.file);
      this.#pack.reload();
    } finally {
      rmSync(temporaryPath, { force: true });
    }
  }

  #flush(): void {
    if (this.#batch.size > 0) this.#pack.append(this.#batch);
    this.#batch = new Map();
    this.#batchBytes = 0;
  }
}

/** Reads a store that another process may be writing. New objects stay in this process. */
export class ReadOnlyObjects implements Objects {
  readonly #pack: Pack;
  readonly #unsaved = new Map<string, () => Buffer | undefined>();
  #unsavedBytes = 0;

  constructor(file: string) {
    this.#pack = new Pack(file);
  }

  has = (hash: string): boolean => this.#pack.has(hash) || this.#unsaved.has(hash);

  get(hash: string): Buffer {
    const bytes = this.#unsaved.get(hash)?.();
    return bytes && computeHash(bytes) === hash ? bytes : readObject(this.#pack, hash);
  }

  put(bytes: Buffer, reread?: () => Buffer | undefined): string {
    const hash = computeHash(bytes);
    if (this.has(hash)) return hash;
    this.#unsavedBytes += bytes.length;
    this.#unsaved.set(hash, reread && this.#unsavedBytes > READER_MEMORY_BYTES ? reread : () => bytes);
    return hash;
  }

  async save(): Promise<void> {}

  async keepOnly(): Promise<void> {
    throw new Error("prune was called on snapshots that were opened with reader: true");
  }
}

function readObject(pack: Pack, hash: string): Buffer {
  const cached = pack.get(hash);
  if (cached) return cached;
  // The writer may have appended to the pack, or pruned it, since it was loaded.
  pack.reload();
  const bytes = pack.get(hash);
  if (bytes) return bytes;
  throw createSystemError(
    `Snapshot data ${hash} is not in ${pack.file}: it was pruned, or the store is damaged. Use a later snapshot, or start a new run with --fresh.`,
  );
}
