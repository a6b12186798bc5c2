import { cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { createUsageError } from "../core/errors.ts";
import { computeHash } from "../core/hash.ts";
import { VERSION } from "../core/version.ts";
import { inferProvider } from "../model/address.ts";
import { connectModel } from "../model/connect.ts";
import { modelProfileSchema } from "../model/profile.ts";
import { findRepositories } from "../sandbox/layout/repositories.ts";
import { listAncestors, resolveRealLocation, resolveRealPaths } from "../sandbox/locations.ts";
import { writeJsonAtomically } from "../state/atomic.ts";
import type { Grants } from "./arms/context.ts";
import { copyDirectoryOver, hashDirectory, removePath } from "./directories.ts";
import { type Arm, type PinnedArm, type PinnedModel, requireOneDifference, type SuiteModel } from "./suite/arm.ts";
import { getArm, type Suite } from "./suite/suite.ts";
import type { Task } from "./suite/task.ts";
import { LAB_VERSION, readRecord, type TrialInput } from "./trial/record.ts";

/** A suite as of its first trial, with its models pinned and its task directories copied. */
export interface Experiment extends Omit<Suite, "sources"> {
  v: number;
  arms: PinnedArm[];
  /** A hash of everything that the results depend on, including the contents of the task directories. */
  fingerprint: string;
  startedAt: string;
  machine: string;
}

export interface ExperimentOptions {
  /** The results directory. */
  directory: string;
  grants?: Grants;
  namedUrl?: string;
  signal?: AbortSignal;
  /** Replaces `pinModel` when the trials run on another machine. */
  pin?(model: SuiteModel): Promise<PinnedModel>;
}

export interface PlannedTrial {
  input: TrialInput;
  directory: string;
}

const getExperimentFile = (directory: string): string => join(directory, "experiment.json");

export function readExperiment(directory: string): Experiment {
  const experiment = readRecord<Experiment>(getExperimentFile(directory));
  if (!experiment)
    throw createUsageError(`There are no results in ${directory}. Name the directory that "pawl lab run" wrote.`);
  return experiment;
}

/** Creates an experiment in `options.directory`, or resumes the one there if its fingerprint matches. */
export async function openExperiment({ sources, ...suite }: Suite, options: ExperimentOptions): Promise<Experiment> {
  const { directory } = options;
  const arms = await pinModels(suite.arms, options);
  // Two servers may have loaded different windows.
  for (const [one, other] of suite.pairs) requireOneDifference(getArm(arms, one), getArm(arms, other));
  const contents = [];
  for (const task of suite.tasks) contents.push(await hashTaskContent(task));
  const fingerprint = computeHash({ ...suite, tasks: contents, arms: arms.map(omitBaseUrl) });

  const stored = readRecord<Experiment>(getExperimentFile(directory));
  if (stored && stored.fingerprint !== fingerprint) {
    throw createUsageError(
      `${directory} contains results of other tasks, arms, models, repeats or budgets. Restore those to resume, or name a new directory with --out.`,
    );
  }
  if (!stored) for (const task of suite.tasks) await copyTask(task, directory);
  const experiment = {
    ...{ v: LAB_VERSION, fingerprint, startedAt: new Date().toISOString(), machine: describeMachine() },
    ...suite,
    ...stored,
    arms,
  };
  writeJsonAtomically(getExperimentFile(directory), experiment);
  return experiment;
}

/** A restarted server may have another port. */
const omitBaseUrl = (arm: Arm): Arm => ({ ...arm, model: { ...arm.model, baseUrl: undefined } });

const describeMachine = (): string =>
  `Pawl ${VERSION}, Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`;

async function hashTaskContent({ start, graderFiles, unreadable, ...task }: Task): Promise<unknown> {
  return [task, start && (await hashDirectory(start)), graderFiles && (await hashDirectory(graderFiles))];
}

/** Points `task` at its copy in `directory`, which may have been moved since the copy was made. */
function locateTaskCopy(task: Task, directory: string): Task {
  const copyDirectory = resolve(directory, "tasks", task.id);
  return {
    ...task,
    start: task.start && join(copyDirectory, "start"),
    graderFiles: task.graderFiles && join(copyDirectory, "grader"),
  };
}

async function copyTask(task: Task, directory: string): Promise<void> {
  const copy = locateTaskCopy(task, directory);
  for (const key of ["start", "graderFiles"] as const) {
    if (!task[key] || !copy[key]) continue;
    await removePath(copy[key]);
    await copyDirectoryOver(task[key], copy[key]);
  }
}

/** Probes each server once, so that a wrong URL fails before any trial starts. */
async function pinModels(arms: Arm[], options: ExperimentOptions): Promise<PinnedArm[]> {
  const pin = options.pin ?? ((model: SuiteModel) => pinModel(inferProvider(model), options));
  const pinnedModels = new Map<string, PinnedModel>();
  const pinned: PinnedArm[] = [];
  for (const arm of arms) {
    const key = computeHash(arm.model);
    const model = pinnedModels.get(key) ?? (await pin(arm.model));
    pinnedModels.set(key, model);
    pinned.push({ ...arm, model });
  }
  return pinned;
}

export async function pinModel(
  suiteModel: SuiteModel,
  { directory, namedUrl, signal }: ExperimentOptions,
): Promise<PinnedModel> {
  const model = await connectModel(
    { ...suiteModel, waitSeconds: 60 },
    { cacheDirectory: directory, signal, main: { baseUrl: namedUrl } },
  );
  await model.close?.();
  const { name, baseUrl, window } = model.info;
  if (!baseUrl) throw createUsageError(`The lab meters a server, and ${name} has none. Serve it, and give --base-url.`);
  const provider = suiteModel.provider ?? modelProfileSchema.shape.provider.parse(model.info.provider);
  const prices = modelProfileSchema.shape.prices.parse(model.info.settings?.prices);
  return { ...suiteModel, provider, model: name, baseUrl, contextWindow: window, prices };
}

/** Returns the paths that arms must not read: the suite, graders, results, and any git history that contains them. */
export function listUnreadablePaths({ sources, tasks }: Suite, { directory, grants }: ExperimentOptions): string[] {
  const taskPaths = tasks.flatMap(({ graderFiles, unreadable }) => unreadable.concat(graderFiles ?? []));
  const secret = new Set(resolveRealPaths(".", [...sources, ...taskPaths, directory]));
  const starts = new Map(tasks.flatMap(({ id, start }) => (start ? [[resolveRealLocation(start), id]] : [])));
  for (const path of secret) {
    const id = [path, ...listAncestors(path)].map((ancestor) => starts.get(ancestor)).find(Boolean);
    if (id)
      throw createUsageError(`The starting directory of "${id}" contains ${path}, which no arm may read. Move it out.`);
  }
  // A path inherits the rule of its nearest ancestor, so most paths need no rule.
  const readable = new Set(resolveRealPaths(".", grants?.readable));
  const needed = [...secret].filter((path) => {
    const nearest = listAncestors(path).find((ancestor) => secret.has(ancestor) || readable.has(ancestor));
    return nearest === undefined || readable.has(nearest);
  });
  return [...needed, ...needed.flatMap((path) => findRepositories(path).history)];
}

/**
 * Orders trials by task, so that an unfinished experiment has complete pairs. The arm that meets a cold cache rotates.
 */
export function planTrials(
  experiment: Experiment,
  { directory, grants = {}, namedUrl }: ExperimentOptions,
): PlannedTrial[] {
  const { tasks, arms, repeats, budget } = experiment;
  const rounds = Array.from({ length: repeats }, (_, index) => tasks.map((task) => ({ task, repeat: index + 1 })));
  return rounds.flat().flatMap(({ task, repeat }, round) => {
    const turn = round % arms.length;
    return [...arms.slice(turn), ...arms.slice(0, turn)].map((arm) => ({
      input: { task: locateTaskCopy(task, directory), arm, repeat, budget, grants, namedUrl },
      directory: getTrialDirectory(directory, { task: task.id, arm: arm.name, repeat }),
    }));
  });
}

export const getTrialDirectory = (directory: string, trial: { task: string; arm: string; repeat: number }): string =>
  resolve(directory, "trials", trial.task, trial.arm, String(trial.repeat));
