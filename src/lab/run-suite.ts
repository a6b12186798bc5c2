import { existsSync } from "node:fs";
import { join } from "node:path";
import { createSystemError, createUsageError, getErrorMessage, PawlError } from "../core/errors.ts";
import { writeJsonAtomically } from "../state/atomic.ts";
import { acquireLock, getLockOwner } from "../state/lock.ts";
import { removePath } from "./directories.ts";
import {
  type Experiment,
  type ExperimentOptions,
  listUnreadablePaths,
  openExperiment,
  type PlannedTrial,
  planTrials,
  readExperiment,
} from "./experiment.ts";
import type { Suite } from "./suite/suite.ts";
import { requireEmptyDirectory } from "./suite/task.ts";
import {
  createCrashResult,
  getTrialFiles,
  LAB_VERSION,
  readRecord,
  type TrialInput,
  type TrialResult,
} from "./trial/record.ts";
import { runTrial } from "./trial/trial.ts";

/**
 * Runs one trial, locally or on a worker. A `PawlError` means that it could not start: the lab stops and the trial is
 * not counted. Any other error counts the trial as `died`.
 */
export type Dispatch = (
  input: TrialInput,
  directory: string,
  context: { signal?: AbortSignal },
) => Promise<TrialResult>;

export interface Progress {
  result: TrialResult;
  done: number;
  total: number;
  msLeft: number;
}

export interface SuiteRun extends ExperimentOptions {
  /** How many trials run at once. */
  jobs?: number;
  dispatch?: Dispatch;
  onProgress?(progress: Progress): void;
}

/** Overrides for trials that run on cluster workers or against a script. */
export type TrialRunner = Pick<SuiteRun, "dispatch" | "pin">;

export interface Results {
  experiment: Experiment;
  /** Every trial that started, except those still running. */
  trials: TrialResult[];
}

const getLockDirectory = (directory: string): string => join(directory, "locks");

/** Runs the trials that have not started. A started trial is never repeated, however it ended. */
export async function runSuite(suite: Suite, run: SuiteRun): Promise<Results> {
  const unreadable = [...(run.grants?.unreadable ?? []), ...listUnreadablePaths(suite, run)];
  if (!existsSync(getLockDirectory(run.directory))) requireEmptyDirectory(run.directory);
  const owner = getLockOwner(getLockDirectory(run.directory));
  if (owner)
    throw createUsageError(`Another lab (process ${owner}) is writing to ${run.directory}. Wait for it, or use --out.`);
  const release = acquireLock(getLockDirectory(run.directory));
  try {
    const experiment = await openExperiment(suite, run);
    await runTrials(planTrials(experiment, { ...run, grants: { ...run.grants, unreadable } }), run);
  } finally {
    release();
  }
  return readResults(run.directory);
}

export function readResults(directory: string): Results {
  const experiment = readExperiment(directory);
  const live = getLockOwner(getLockDirectory(directory)) !== undefined;
  const trials = planTrials(experiment, { directory }).flatMap((trial) => {
    const result = readRecord<TrialResult>(getTrialFiles(trial.directory).result);
    return result ?? (hasStarted(trial) && !live ? [createLabCrashResult(trial)] : []);
  });
  return { experiment, trials };
}

const hasStarted = ({ directory }: PlannedTrial): boolean => existsSync(getTrialFiles(directory).started);

const createLabCrashResult = ({ input, directory }: PlannedTrial): TrialResult =>
  createCrashResult(input, directory, "The lab's process died.");

async function runTrials(all: PlannedTrial[], run: SuiteRun): Promise<void> {
  const { jobs = 1, dispatch = runTrial, signal, onProgress } = run;
  for (const trial of all.filter(hasStarted)) {
    const file = getTrialFiles(trial.directory).result;
    if (!existsSync(file)) writeJsonAtomically(file, createLabCrashResult(trial));
  }
  const waiting = all.filter((trial) => !hasStarted(trial));
  const queue = waiting.values();
  const startTime = performance.now();
  let finishedCount = 0;
  let fatal: unknown;

  async function drainQueue(): Promise<void> {
    for (const trial of queue) {
      if (signal?.aborted || fatal) return;
      const result = await runAndRecordTrial(trial, dispatch, signal);
      if (!result) return;
      finishedCount += 1;
      const remainingCount = waiting.length - finishedCount;
      const msLeft = ((performance.now() - startTime) / finishedCount) * remainingCount;
      onProgress?.({ result, done: all.length - remainingCount, total: all.length, msLeft });
      // Every further trial would count as a failure too.
      if (result.ending === "outage")
        throw createSystemError(`${result.reason} Start it, and run the same command to resume.`);
    }
  }
  const workers = Array.from({ length: Math.min(jobs, waiting.length) }, drainQueue);
  await Promise.all(workers.map((worker) => worker.catch((error: unknown) => (fatal ??= error))));
  if (fatal) throw fatal;
}

/** Returns undefined if the lab was interrupted before the arm started. */
async function runAndRecordTrial(
  { input, directory }: PlannedTrial,
  dispatch: Dispatch,
  signal?: AbortSignal,
): Promise<TrialResult | undefined> {
  const files = getTrialFiles(directory);
  writeJsonAtomically(files.started, { v: LAB_VERSION, at: new Date().toISOString() });
  const result = await dispatch(input, directory, { signal }).catch(async (error: unknown) => {
    const neverStarted =
      error instanceof PawlError ? !existsSync(files.readings) : signal?.aborted && !existsSync(files.journal);
    if (!neverStarted) return createCrashResult(input, directory, getErrorMessage(error));
    await removePath(directory);
    if (signal?.aborted) return undefined;
    throw error;
  });
  if (result) writeJsonAtomically(files.result, result);
  return result;
}
