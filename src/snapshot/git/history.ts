import { type RawChange, readRawChanges } from "./changes.ts";
import type { Git } from "./git.ts";

/** The trailer that marks a commit as Pawl's. */
export const SNAPSHOT_TRAILER = "Pawl-Snapshot";

const PAWL_COMMIT_ARGUMENTS = [
  "--first-parent",
  "--root",
  "--format=",
  "--ignore-missing",
  `--grep=^${SNAPSHOT_TRAILER}: `,
];

/** The versions of files that a run's commits replaced. Git is asked again only if someone else has moved HEAD. */
export class RunHistory {
  #cached?: { head?: string; baseCommit?: string; replaced: Set<string> };

  /** Gives a test of whether a commit after `baseCommit` replaced this side of a change. */
  async load(git: Git, head?: string, baseCommit?: string): Promise<(path: string, side: string) => boolean> {
    if (!this.#cached || this.#cached.head !== head || this.#cached.baseCommit !== baseCommit) {
      const since = baseCommit ? [`^${baseCommit}`] : [];
      const changes =
        head && head !== baseCommit
          ? await readRawChanges(git, "log", [...PAWL_COMMIT_ARGUMENTS, head, ...since, "--"])
          : [];
      this.#cached = { head, baseCommit, replaced: new Set(changes.map(formatKey)) };
    }
    const { replaced } = this.#cached;
    return (path, before) => replaced.has(formatKey({ path, before }));
  }

  add(commit: string, parent: string | undefined, changes: readonly RawChange[]): void {
    if (!this.#cached || this.#cached.head !== parent) return;
    this.#cached.head = commit;
    for (const change of changes) this.#cached.replaced.add(formatKey(change));
  }
}

const formatKey = ({ path, before }: Omit<RawChange, "after">): string => `${before} ${path}`;
