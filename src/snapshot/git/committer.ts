import { existsSync } from "node:fs";
import { join } from "node:path";
import { getPaths, readIndexChanges } from "./changes.ts";
import { CommitTransaction } from "./commit-transaction.ts";
import { configureGit } from "./config.ts";
import type { Git, RepositoryLocation } from "./git.ts";
import { readCurrentCommit } from "./head.ts";
import { RunHistory, SNAPSHOT_TRAILER } from "./history.ts";
import { IndexCopy } from "./index-copy.ts";
import { type CommitRequest, selectChanges } from "./selection.ts";
import { type Staged, Staging } from "./staging.ts";

export interface CommitResult {
  /** Absent if there was nothing to commit, or if `problem` is set. */
  commit?: string;
  /**
   * Changed paths that stay uncommitted: they contain the user's work or secrets, need a git filter, or are in a nested
   * repository.
   */
  leftOut: string[];
  problem?: string;
}

/** The files that mark a git operation in progress. */
const OPERATIONS = {
  MERGE_HEAD: "merge",
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  BISECT_LOG: "bisect",
};

/** Makes a run's commits, one at a time. */
export class Committer {
  readonly #history = new RunHistory();
  /** The last commit, and an index that is known to equal it. */
  #clean?: { commit: string; index: IndexCopy };
  #isIndexStale = false;

  constructor(
    private readonly git: Git,
    private readonly location: RepositoryLocation,
  ) {}

  async commit(request: CommitRequest): Promise<CommitResult> {
    const { location } = this;
    const operation = Object.entries(OPERATIONS).find(([file]) => existsSync(join(location.gitDirectory, file)))?.[1];
    if (operation)
      return { leftOut: [], problem: `A git ${operation} is in progress. Finish it, then commit the work.` };
    const [{ git, filters }, head] = await Promise.all([configureGit(this.git), readCurrentCommit(this.git, location)]);
    const transaction = new CommitTransaction(git, location);
    try {
      await transaction.recover();
      const base = head ?? (await git.readText(["mktree"]));
      const userIndex = new IndexCopy(transaction.userIndex);
      const userStaged = this.#isClean(userIndex, base) ? [] : getPaths(await readIndexChanges(git, base));
      const staging = new Staging(git, location, request.snapshots, transaction.scratch, base);
      const state = { git, filters, location, staging, history: this.#history, head, base, userIndex, userStaged };
      const { staged, leftOut } = await selectChanges(request, state);

      const message = appendSnapshotTrailer(request);
      if (staged.changes.length === 0)
        return head && (await hasMessage(git, head, message)) ? { commit: head, leftOut } : { leftOut };
      const commit = await writeCommit(staged, head, message);
      this.#clean = { commit, index: new IndexCopy(staged.index) };
      this.#isIndexStale = true;
      await transaction.commit({ commit, parent: head, base, changes: staged.changes }, staged);
      this.#history.add(commit, head, staged.changes);
      return { commit, leftOut };
    } finally {
      await transaction.cleanUp();
    }
  }

  /**
   * Until the index has the times of the committed files, commands such as `git reset --keep` treat them as modified.
   */
  async refreshIndex(): Promise<void> {
    if (!this.#isIndexStale) return;
    this.#isIndexStale = false;
    const { git } = await configureGit(this.git);
    await git.run(["update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh"]);
  }

  #isClean(index: IndexCopy, base: string): boolean {
    return this.#clean?.commit === base && this.#clean.index.equals(index);
  }
}

/** Git reads trailers from the last paragraph only, so this one is appended to any existing trailers. */
function appendSnapshotTrailer({ message, snapshot }: CommitRequest): string {
  const text = message.replaceAll("\0", "").trim();
  const separator = /\n(\n[\w-]+: .*)+$/.test(text) ? "\n" : "\n\n";
  return `${text}${separator}${SNAPSHOT_TRAILER}: ${snapshot}\n`;
}

async function hasMessage(git: Git, commit: string, message: string): Promise<boolean> {
  return `${await git.readText(["cat-file", "commit", commit])}\n`.endsWith(`\n\n${message}`);
}

async function writeCommit({ git }: Staged, parent: string | undefined, message: string): Promise<string> {
  const args = ["commit-tree", "--no-gpg-sign", ...(parent ? ["-p", parent] : []), await git.readText(["write-tree"])];
  return git.with({ settings: { "i18n.commitEncoding": "UTF-8" } }).readText(args, message);
}
