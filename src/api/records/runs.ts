import { existsSync, statSync } from "node:fs";
import { createUsageError } from "../../core/errors.ts";
import type { EventOf } from "../../core/events.ts";
import { formatSuggestion } from "../../core/text.ts";
import { getLockOwner } from "../../state/lock.ts";
import { isLogDamaged, readFirstEvent } from "../../state/log.ts";
import { type RunPaths, WorkspacePaths } from "../../state/paths.ts";
import { type Place, resolveWorkspacePaths } from "../run-locator.ts";

export interface StoredRun {
  paths: WorkspacePaths;
  run: RunPaths;
  started: EventOf<"run.started">;
  /** When a process last worked on the run: the modification time of its ledger. */
  touchedAt: number;
}

/** Returns the runs in order of `touchedAt`, the latest last. */
export const listWorkspaceRuns = (paths: WorkspacePaths): StoredRun[] => readStoredRuns(paths, paths.runs());

export const listWorkspaceQuestions = (paths: WorkspacePaths): StoredRun[] => readStoredRuns(paths, paths.questions());

/** Skips a run that was killed before its first event. */
function readStoredRuns(paths: WorkspacePaths, runs: RunPaths[]): StoredRun[] {
  return runs
    .flatMap((run) => {
      // The journal repeats the ledger's events, so a run whose ledger is damaged from the start is still listed.
      const first = readFirstEvent(run.ledger) ?? (isLogDamaged(run.ledger) ? readFirstEvent(run.journal) : undefined);
      return first?.type === "run.started"
        ? [{ paths, run, started: first, touchedAt: statSync(run.ledger).mtimeMs }]
        : [];
    })
    .sort(compareActivity);
}

const compareActivity = (a: StoredRun, b: StoredRun): number => a.touchedAt - b.touchedAt;

/** Returns the paths of a workspace and, if it has one, of its worktree. */
export function listWorkspacePaths({ workspace, home }: Place): WorkspacePaths[] {
  const paths = resolveWorkspacePaths({ workspace, home });
  const worktree = paths.worktreePointer;
  return existsSync(worktree) ? [paths, new WorkspacePaths(worktree, home)] : [paths];
}

export const listRuns = (locator: Place): StoredRun[] =>
  listWorkspacePaths(locator).flatMap(listWorkspaceRuns).sort(compareActivity);

export const listQuestions = (locator: Place): StoredRun[] =>
  listWorkspacePaths(locator).flatMap(listWorkspaceQuestions).sort(compareActivity);

/** Returns the run that `locator` names, by default the latest. Throws for an unknown id, or that of a `pawl ask`. */
export function findRun(locator: Place): StoredRun | undefined {
  const runs = listRuns(locator);
  if (locator.run === undefined) return runs.at(-1);
  const match = runs.find(({ run }) => run.id === locator.run);
  if (match) return match;
  if (findQuestion(locator))
    throw createUsageError(`${locator.run} is a question, not a run. "pawl log --run ${locator.run}" shows it.`);
  const ids = runs.map(({ run }) => run.id);
  throw createUsageError(
    `There is no run "${locator.run}" in this workspace.${formatSuggestion(locator.run, ids)} "pawl runs" lists them.`,
  );
}

export const findQuestion = (locator: Place): StoredRun | undefined =>
  listQuestions(locator).find(({ run }) => run.id === locator.run);

export function requireRun(locator: Place): StoredRun {
  const stored = findRun(locator);
  if (!stored) throw createNoRunError();
  return stored;
}

export const createNoRunError = (): Error =>
  createUsageError('There is no run in this workspace yet. Start one with "pawl run" or "pawl do".');

/** Whether a live process owns the workspace's lock, and this is the run that it last wrote to. */
export const isLocked = ({ paths, run }: StoredRun): boolean =>
  getLockOwner(paths.locks) !== undefined && listWorkspaceRuns(paths).at(-1)?.run.id === run.id;
