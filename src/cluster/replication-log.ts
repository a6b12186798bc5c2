import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fsyncSync, linkSync, openSync, rmSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { getErrorCode } from "../core/errors.ts";
import { applySegment, type Claim, type FileChunk, type LogSegment, writeSegment } from "./log-segment.ts";

const APPEND_ONLY = /\.(jsonl|pack)$/;

/** A network file system can report for some time that a new file does not exist. */
const RETRY_MS = 50;

export class SupersededError extends Error {
  constructor() {
    super("Another process has claimed the job.");
  }
}

/**
 * Replicates a job's state between machines as numbered segments in the shared directory. Each number can be created
 * only once. A claim appends a segment, which permanently fences the previous owner: its next number is taken.
 */
export class ReplicationLog {
  /** The latest claim that `pull` has read. */
  owner?: Claim;
  #nextIndex = 0;
  /** The status of each replica file when it was last replicated. */
  readonly #replicated = new Map<string, Stats>();

  constructor(
    private readonly directory: string,
    /** The local directory that the segments are applied to. */
    readonly replica: string,
  ) {}

  /** Applies all new segments to the replica. The job's owner must not call it. */
  async pull(): Promise<void> {
    for (; existsSync(this.#nextFile); this.#nextIndex += 1) {
      const { claim, pieces } = await applySegment(this.#nextFile, this.replica);
      this.owner = claim ?? this.owner;
      this.#markReplicated(pieces);
    }
  }

  /**
   * Takes ownership. Afterwards the replica contains everything that earlier owners pushed, and they can push no more.
   */
  async claim(claim: Claim): Promise<void> {
    for (; ; await sleep(RETRY_MS)) {
      await this.pull();
      if (this.owner && this.owner.rank > claim.rank) throw new SupersededError();
      if (this.#appendSegment({ claim, pieces: [] })) break;
    }
    this.owner = claim;
  }

  /** Atomically and durably appends the changes to `paths` of the replica. */
  push(paths: string[]): void {
    this.assertOwnership();
    const pieces = paths.flatMap((path) => this.#getChangedChunk(path) ?? []);
    if (pieces.length > 0 && !this.#appendSegment({ pieces })) throw new SupersededError();
    this.#markReplicated(pieces);
  }

  assertOwnership(): void {
    if (existsSync(this.#nextFile) || !existsSync(this.directory)) throw new SupersededError();
  }

  get #nextFile(): string {
    return join(this.directory, String(this.#nextIndex));
  }

  #getChangedChunk(path: string): FileChunk | undefined {
    const current = statSync(join(this.replica, path), { throwIfNoEntry: false });
    if (!current) return undefined;
    const previous = this.#replicated.get(path);
    const isSameFile = previous?.ino === current.ino;
    if (isSameFile && APPEND_ONLY.test(path) && current.size >= previous.size)
      return current.size > previous.size
        ? { path, offset: previous.size, length: current.size - previous.size }
        : undefined;
    return isSameFile && previous.ctimeMs === current.ctimeMs ? undefined : { path, offset: 0, length: current.size };
  }

  #markReplicated(pieces: FileChunk[]): void {
    for (const { path } of pieces) this.#replicated.set(path, statSync(join(this.replica, path)));
  }

  /** Returns false if the next number is taken. Creating a hard link is atomic and exclusive, also on NFS. */
  #appendSegment(segment: LogSegment): boolean {
    const temporaryPath = join(this.directory, `${randomUUID()}.part`);
    try {
      writeSegment(temporaryPath, segment, this.replica);
      linkSync(temporaryPath, this.#nextFile);
    } catch (error) {
      if (getErrorCode(error) === "EEXIST") return false;
      throw error;
    } finally {
      rmSync(temporaryPath, { force: true });
    }
    syncDirectory(this.directory);
    this.#nextIndex += 1;
    return true;
  }
}

function syncDirectory(directory: string): void {
  const descriptor = openSync(directory, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
