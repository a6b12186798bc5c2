import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { createSystemError, getErrorCode } from "../../core/errors.ts";
import { computeHash } from "../../core/hash.ts";
import { writeJsonAtomically } from "../../state/atomic.ts";
import { readTextIfExists, removeTree } from "../disk.ts";
import { applyChanges, getPaths, type RawChange, readIndexChanges } from "./changes.ts";
import type { Git, RepositoryLocation } from "./git.ts";
import { IndexCopy } from "./index-copy.ts";
import type { Staged } from "./staging.ts";

interface Intent {
  commit: string;
  /** Absent on an unborn branch. */
  parent?: string;
  /** The parent, or the empty tree. */
  base: string;
  changes: RawChange[];
}

/** Editors hold the index lock briefly from time to time. */
const LOCK_ATTEMPTS = 20;
const LOCK_RETRY_MS = 50;

/**
 * Moves the branch to a new commit and updates the user's index. The two steps are not atomic, so the intent is written
 * first, and `recover` completes a transaction that a crash interrupted.
 */
export class CommitTransaction {
  /** The directory of the intent and all temporary files. */
  readonly scratch: string;
  readonly userIndex: string;
  readonly #lock: string;
  readonly #intentFile: string;

  constructor(
    private readonly git: Git,
    private readonly location: RepositoryLocation,
  ) {
    this.scratch = join(location.gitDirectory, `pawl-commit-${computeHash(location.prefix)}`);
    this.userIndex = join(location.gitDirectory, "index");
    this.#lock = `${this.userIndex}.lock`;
    this.#intentFile = join(this.scratch, "intent-v1.json");
  }

  async recover(): Promise<void> {
    const saved = readTextIfExists(this.#intentFile);
    if (saved) {
      const intent: Intent = JSON.parse(saved);
      await this.#clearOwnLocks(intent);
      if (await this.#isCommitted(intent)) await this.#replaceIndex(() => this.#createUpdatedIndex(intent));
      rmSync(this.#intentFile);
    }
    await this.cleanUp();
    mkdirSync(this.scratch, { mode: 0o700 });
  }

  async commit(intent: Intent, staged: Staged): Promise<void> {
    writeJsonAtomically(this.#intentFile, intent);
    try {
      await this.#replaceIndex(async () => {
        // The new index is complete before the branch moves, so a full disk stops the commit as a whole.
        const index = this.#findReusableIndex(staged) ?? (await this.#createUpdatedIndex(intent));
        await this.git.readText(["update-ref", "-m", "commit: pawl", "HEAD", intent.commit, intent.parent ?? ""]);
        return index;
      });
    } catch (error) {
      if (!(await this.#isCommitted(intent))) rmSync(this.#intentFile);
      throw error;
    }
    rmSync(this.#intentFile);
  }

  /** Removes the temporary files, unless an unfinished intent needs them. */
  async cleanUp(): Promise<void> {
    if (!existsSync(this.#intentFile)) await removeTree(this.scratch);
  }

  async #isCommitted({ commit }: Intent): Promise<boolean> {
    return (await this.git.readHead()) === commit;
  }

  /** Holds git's lock on the index while `prepare` makes the file that replaces it. */
  async #replaceIndex(prepare: () => Promise<string>): Promise<void> {
    await this.#acquireIndexLock();
    try {
      const temporaryIndex = await prepare();
      if (existsSync(temporaryIndex)) renameSync(temporaryIndex, this.userIndex);
    } finally {
      rmSync(this.#lock, { force: true });
    }
  }

  /** Returns the commit's index if it was derived from the user's, and that has not changed since. */
  #findReusableIndex({ index, sourceIndex }: Staged): string | undefined {
    if (!sourceIndex?.equals(new IndexCopy(this.userIndex))) return undefined;
    sourceIndex.backdate(index);
    return index;
  }

  /** Writes the user's index with the commit's changes applied, except at paths that the user has staged. */
  async #createUpdatedIndex({ base, changes }: Intent): Promise<string> {
    const temporaryIndex = join(this.scratch, `index-${process.hrtime.bigint()}`);
    new IndexCopy(this.userIndex).writeTo(temporaryIndex);
    const git = this.git.with({ env: { GIT_INDEX_FILE: temporaryIndex } });
    const userStaged = new Set(getPaths(await readIndexChanges(git, base)));
    const untouched = changes.filter(({ path }) => !userStaged.has(path));
    await applyChanges(git, untouched);
    return temporaryIndex;
  }

  async #acquireIndexLock(): Promise<void> {
    for (let attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
      try {
        return writeFileSync(this.#lock, this.scratch, { flag: "wx" });
      } catch (error) {
        if (getErrorCode(error) !== "EEXIST") {
          rmSync(this.#lock, { force: true });
          throw error;
        }
        await setTimeout(LOCK_RETRY_MS);
      }
    }
    throw createSystemError(`${this.#lock} exists. If no git command is running, delete that file.`);
  }

  /** Removes the locks of a crashed commit: those that are empty or contain what it would have written. */
  async #clearOwnLocks({ commit }: Intent): Promise<void> {
    const branch = await this.git.readBranchRef();
    const locks = [this.#lock];
    for (const ref of branch ? ["HEAD", branch] : ["HEAD"])
      locks.push(`${resolve(this.location.top, await this.git.readText(["rev-parse", "--git-path", ref]))}.lock`);
    for (const lock of locks) {
      const content = readTextIfExists(lock)?.trim();
      if (content === "" || content === commit || content === this.scratch) rmSync(lock);
    }
  }
}
