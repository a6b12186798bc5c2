import { createCipheriv } from "node:crypto";
import { closeSync, existsSync, fstatSync, ftruncateSync, openSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { computeHash } from "../core/hash.ts";
import { readAt } from "../state/read-at.ts";

const HASH_CHARS = computeHash("").length;
const CIPHER_BLOCK = 16;
const HEADER_BYTES = 4 + HASH_CHARS;
const CHUNK_BYTES = 1 << 18;

type Contents = [hash: string, length: number][];

/**
 * An append-only file of objects, in batches. A batch is the length and the hash of its table of contents,
 * that table as JSON, and the objects. A batch truncated by a crash is ignored and overwritten.
 *
 * Git's object store is unsuitable: it keeps no permission bits, empty directories or files of nested repositories, it needs
 * git, and it takes about twice as long over the first snapshot, for which the first request waits.
 */
export class Pack {
  readonly #locations = new Map<string, { offset: number; length: number }>();
  #end = 0;

  constructor(readonly file: string) {
    this.reload();
  }

  has = (hash: string): boolean => this.#locations.has(hash);
  hashes = (): string[] => [...this.#locations.keys()];

  /** Returns undefined if the object is missing, or if its bytes do not match `hash`. */
  get(hash: string): Buffer | undefined {
    const location = this.#locations.get(hash);
    const bytes =
      location && this.#withFile("r", (fd) => obfuscate(readAt(fd, location.offset, location.length), location.offset));
    return bytes && computeHash(bytes) === hash ? bytes : undefined;
  }

  append(objects: ReadonlyMap<string, Buffer>): void {
    const contents: Contents = Array.from(objects, ([hash, bytes]) => [hash, bytes.length]);
    const table = Buffer.from(JSON.stringify(contents));
    const header = Buffer.alloc(HEADER_BYTES);
    header.write(computeHash(table), header.writeUInt32BE(table.length));
    this.#withFile("a", (fd) => {
      if (fstatSync(fd).size !== this.#end) {
        this.reload();
        ftruncateSync(fd, this.#end);
      }
      writeFileSync(fd, Buffer.concat([header, table]));
      let position = this.#end + HEADER_BYTES + table.length;
      for (const chunk of splitIntoChunks(objects.values())) {
        writeFileSync(fd, obfuscate(chunk, position));
        position += chunk.length;
      }
    });
    this.#indexBatch(contents, this.#end + HEADER_BYTES + table.length);
  }

  async sync(): Promise<void> {
    const handle = await open(this.file, "a", 0o600);
    await handle.datasync().finally(() => handle.close());
  }

  reload(): void {
    this.#locations.clear();
    this.#end = 0;
    if (!existsSync(this.file)) return;
    this.#withFile("r", (fd) => {
      const { size } = fstatSync(fd);
      while (this.#readBatch(fd, size));
    });
  }

  #readBatch(fd: number, size: number): boolean {
    const header = readAt(fd, this.#end, HEADER_BYTES);
    if (header.length < HEADER_BYTES) return false;
    const start = this.#end + HEADER_BYTES + header.readUInt32BE();
    if (start > size) return false;
    const table = readAt(fd, this.#end + HEADER_BYTES, header.readUInt32BE());
    if (computeHash(table) !== header.toString("latin1", 4)) return false;
    const contents: Contents = JSON.parse(table.toString());
    if (contents.reduce((end, [, length]) => end + length, start) > size) return false;
    this.#indexBatch(contents, start);
    return true;
  }

  #indexBatch(contents: Contents, start: number): void {
    this.#end = start;
    for (const [hash, length] of contents) {
      this.#locations.set(hash, { offset: this.#end, length });
      this.#end += length;
    }
  }

  #withFile<T>(flags: string, use: (fd: number) => T): T {
    const fd = openSync(this.file, flags, 0o600);
    try {
      return use(fd);
    } finally {
      closeSync(fd);
    }
  }
}

/** Regroups `objects` into fixed-size chunks, which keeps writes few and avoids a second copy of a large file. */
function* splitIntoChunks(objects: Iterable<Buffer>): Generator<Buffer> {
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  let filled = 0;
  for (const bytes of objects) {
    for (let from = 0; from < bytes.length; ) {
      const copied = bytes.copy(chunk, filled, from);
      from += copied;
      filled = (filled + copied) % CHUNK_BYTES;
      if (filled === 0) yield chunk;
    }
  }
  yield chunk.subarray(0, filled);
}

/**
 * Obfuscates or restores the `bytes` at `position` in the file, so that a search of the store does not print `.env`
 * files. This is not encryption, as the key is constant. Compression would have the same effect at many times the cost.
 */
function obfuscate(bytes: Buffer, position: number): Buffer {
  const counter = Buffer.alloc(CIPHER_BLOCK);
  counter.writeBigUInt64BE(BigInt(Math.floor(position / CIPHER_BLOCK)), 8);
  const cipher = createCipheriv("aes-128-ctr", Buffer.alloc(CIPHER_BLOCK), counter);
  cipher.update(Buffer.alloc(position % CIPHER_BLOCK));
  return cipher.update(bytes);
}
