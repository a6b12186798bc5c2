import { chmodSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { createSystemError, createUsageError, getErrorCode, getErrorMessage } from "../core/errors.ts";
import { createQueue } from "../core/queue.ts";
import { writeJsonAtomically } from "../state/atomic.ts";
import { readTextIfExists } from "./disk.ts";
import { ReadOnlyObjects, StoredObjects } from "./objects.ts";
import type { ScanNode } from "./scan.ts";
import { Trees } from "./trees.ts";

/** Format 1 did not shard large directories, and is readable without migration. */
const FORMAT = 2;

interface Manifest {
  format: number;
  settled: string[];
}

/** The on-disk store that a workspace and its working copies share. */
export class Store {
  readonly trees: Trees;
  /** The directories that snapshots always include; see `Coverage`. */
  readonly settled: Set<string>;
  #savedDirectoryCount: number | undefined;
  readonly #queue = createQueue();

  constructor(
    private readonly directory: string,
    readonly isReader: boolean,
  ) {
    const manifest = this.#read<Manifest>("store.json");
    if (manifest && manifest.format !== FORMAT && manifest.format !== 1)
      throw createUsageError(
        `The snapshots in ${directory} have format ${manifest.format}, not ${FORMAT}. Upgrade Pawl.`,
      );
    this.settled = new Set(manifest?.settled);
    this.#savedDirectoryCount = manifest?.format === FORMAT ? this.settled.size : undefined;
    const pack = join(directory, "objects.pack");
    this.trees = new Trees(isReader ? new ReadOnlyObjects(pack) : new StoredObjects(pack));
    if (isReader) return;
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      chmodSync(directory, 0o700);
    } catch (error) {
      throw wrapFileError(error);
    }
  }

  /** Runs `work` after all earlier work, without syncing the objects that it adds. */
  enqueue<T>(work: () => Promise<T>): Promise<T> {
    return this.#queue(work).catch((error: unknown) => {
      throw wrapFileError(error);
    });
  }

  /** Runs `work` after all earlier work, and syncs the objects that it adds. */
  enqueueAndSave<T>(work: () => T | Promise<T>): Promise<T> {
    return this.enqueue(async () => {
      const value = await work();
      await this.#save();
      return value;
    });
  }

  /** Reads a scan saved by an earlier process, which avoids reading unchanged files again. */
  loadScan = (file: string): ScanNode | undefined => this.#read<ScanNode>(file);

  saveScan(file: string, top: ScanNode): void {
    if (!this.isReader) writeJsonAtomically(resolve(this.directory, file), top);
  }

  async #save(): Promise<void> {
    await this.trees.objects.save();
    if (this.isReader || this.#savedDirectoryCount === this.settled.size) return;
    const manifest: Manifest = { format: FORMAT, settled: [...this.settled] };
    writeJsonAtomically(join(this.directory, "store.json"), manifest);
    this.#savedDirectoryCount = this.settled.size;
  }

  #read<T>(name: string): T | undefined {
    const file = resolve(this.directory, name);
    try {
      const text = readTextIfExists(file);
      return text === undefined ? undefined : JSON.parse(text);
    } catch (error) {
      throw createSystemError(
        `Cannot read ${file}: ${getErrorMessage(error)}. Delete that file; no snapshot is lost with it.`,
      );
    }
  }
}

function wrapFileError(error: unknown): unknown {
  if (!getErrorCode(error)) return error;
  return createSystemError(
    `Snapshots failed: ${getErrorMessage(error)}. Check free space and permissions, then run again.`,
  );
}
