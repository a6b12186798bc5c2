import { existsSync, mkdirSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { createUsageError } from "../core/errors.ts";
import { computeHash } from "../core/hash.ts";
import { wrapStateErrors } from "./atomic.ts";
import { getDefaultHome } from "./home.ts";

/** The paths of one workspace's state. */
export class WorkspacePaths {
  readonly workspace: string;
  readonly home: string;
  readonly directory: string;

  constructor(workspace: string = process.cwd(), home: string = getDefaultHome()) {
    if (!existsSync(workspace))
      throw createUsageError(`The workspace ${workspace} does not exist. Create the directory first.`);
    this.workspace = realpathSync(workspace);
    this.home = resolve(home);
    if (existsSync(home) && realpathSync(home) === this.workspace)
      throw createUsageError(
        `${this.home} is both the workspace and Pawl's state directory. Set PAWL_HOME to another directory.`,
      );
    const name = basename(this.workspace)
      .replace(/[^\w.-]/g, "_")
      .slice(0, 40);
    this.directory = join(this.home, "workspaces", `${name}-${computeHash(this.workspace).slice(0, 12)}`);
  }

  get snapshots(): string {
    return join(this.directory, "snapshots");
  }

  get copies(): string {
    return join(this.directory, "copies");
  }

  get locks(): string {
    return join(this.directory, "locks");
  }

  get map(): string {
    return join(this.directory, "map");
  }

  /** The logs of the latest `pawl init`, which does not count as a run. */
  get planning(): RunPaths {
    return getRunPaths(join(this.directory, "planning"));
  }

  /** A symbolic link to the workspace that runs with `--worktree` use. */
  get worktreePointer(): string {
    return join(this.directory, "worktree");
  }

  /** Oldest first. */
  runs(): RunPaths[] {
    return this.#listRunPaths("runs");
  }

  /** The logs of `pawl ask`, which are separate so that a question never counts as the latest run. */
  questions(): RunPaths[] {
    return this.#listRunPaths("questions");
  }

  run(id: string): RunPaths {
    return getRunPaths(join(this.directory, "runs", id));
  }

  newRun(): RunPaths {
    return this.run(createRunId());
  }

  /** Questions take no lock, so creating the directory is what makes the id unique. */
  newQuestion(): RunPaths {
    const directory = join(this.directory, "questions", createRunId());
    return mkdirSync(directory, { recursive: true, mode: 0o700 }) ? getRunPaths(directory) : this.newQuestion();
  }

  #listRunPaths(kind: string): RunPaths[] {
    const directory = join(this.directory, kind);
    // An unreadable directory is an error, not an empty list.
    const ids = wrapStateErrors(directory, () =>
      statSync(directory, { throwIfNoEntry: false }) ? readdirSync(directory).sort() : [],
    );
    return ids.map((id) => getRunPaths(join(directory, id)));
  }
}

/** Ids are UTC timestamps, so they sort chronologically. */
const createRunId = (): string => new Date().toISOString().replace(/[-:Z]/g, "").replace(/[T.]/g, "-");

export interface RunPaths {
  id: string;
  directory: string;
  ledger: string;
  journal: string;
  evidence: string;
  spill: string;
  inbox: string;
  /** The remote job's reference, present while a cluster worker has the run. */
  receipt: string;
  learntWindows: string;
}

export function getRunPaths(directory: string): RunPaths {
  return {
    id: basename(directory),
    directory,
    ledger: join(directory, "ledger.jsonl"),
    journal: join(directory, "journal.jsonl"),
    evidence: join(directory, "evidence"),
    spill: join(directory, "spill"),
    inbox: join(directory, "inbox"),
    receipt: join(directory, "receipt.json"),
    learntWindows: join(directory, "windows.json"),
  };
}
