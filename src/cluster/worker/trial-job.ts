import { lstatSync } from "node:fs";
import { join } from "node:path";
import { resolveProfile } from "../../api/models.ts";
import type { Settings } from "../../api/settings.ts";
import { createUsageError } from "../../core/errors.ts";
import { copyDirectoryOver } from "../../lab/directories.ts";
import { pinModel } from "../../lab/experiment.ts";
import type { PinnedModel, SuiteModel } from "../../lab/suite/arm.ts";
import type { TrialResult } from "../../lab/trial/record.ts";
import { runTrial } from "../../lab/trial/trial.ts";
import { HOSTED_PROVIDERS, inferProvider, isHosted, isSameOrigin } from "../../model/address.ts";
import type { JobOf } from "../job.ts";
import type { JobContext } from "./context.ts";

/** The task's directories, which are stored under these names in the job directory. */
export const TASK_DIRECTORIES = ["start", "graderFiles"] as const;

export interface TrialJobResult {
  result: TrialResult;
  /** Identifies the attempt whose output directory contains the trial's files. */
  rank: number;
}

/** Each attempt has its own directory. Only that of the attempt that published the result is read. */
export const getOutputDirectory = (job: { path: string }, rank: number): string =>
  join(job.path, `output-${Number(rank)}`);

/** A trial is a measurement, so every attempt runs it from the start. */
export async function executeTrialJob(
  { task, arm, repeat, budget }: JobOf<"trial">,
  context: JobContext,
): Promise<TrialJobResult> {
  const { worker, directory, rank, log, paths, signal } = context;
  const { network, readable, env } = worker.settings;
  if (arm.agent !== undefined && !network)
    throw createUsageError(
      `The agent of the arm "${arm.name}" would reach the network. Start the workers with --network.`,
    );
  const model = await pinWorkerModel(arm.model, context);

  const local = { ...task, unreadable: [] };
  for (const name of TASK_DIRECTORIES.filter((key) => task[key] !== undefined)) {
    const source = join(directory.path, name);
    if (!lstatSync(source).isDirectory())
      throw createUsageError(`${source} is not a directory. Submit the trial again.`);
    local[name] = join(paths.home, name);
    await copyDirectoryOver(source, local[name]);
  }
  const input = {
    ...{ task: local, repeat, budget, namedUrl: resolveProfile(worker.settings).baseUrl },
    arm: { ...arm, model: { ...model, ...arm.model, baseUrl: model.baseUrl } },
    grants: { network, readable, env, unreadable: [...worker.unreadable, paths.home] },
  };
  const result = await runTrial(input, paths.workspace, { signal });
  signal.throwIfAborted();
  log.assertOwnership();
  await copyDirectoryOver(paths.workspace, getOutputDirectory(directory, rank));
  return { result, rank };
}

export function pinWorkerModel(suiteModel: SuiteModel, { worker, paths, signal }: JobContext): Promise<PinnedModel> {
  const namedUrl = resolveProfile(worker.settings).baseUrl;
  const model = inferProvider(resolveWorkerModel(suiteModel, worker.settings));
  if (model.provider === "embedded")
    throw createUsageError("The lab meters a server. Start the workers with --base-url.");
  return pinModel(model, { directory: paths.home, namedUrl, signal });
}

/** A job can select only among the servers in the worker's settings. */
function resolveWorkerModel(suiteModel: SuiteModel, settings: Settings): SuiteModel {
  const requested = isHosted(inferProvider(suiteModel).provider) ? inferProvider(suiteModel) : suiteModel;
  const matches = ({ baseUrl, provider }: SuiteModel): boolean =>
    requested.baseUrl
      ? isSameOrigin(
          baseUrl ?? (isHosted(provider) ? HOSTED_PROVIDERS[provider].baseUrl : undefined),
          requested.baseUrl,
        )
      : !isHosted(requested.provider) || provider === requested.provider;
  const profile = [resolveProfile(settings), ...Object.values(settings.models ?? {})].map(inferProvider).find(matches);
  if (!profile) {
    throw createUsageError(
      `The worker does not use ${requested.baseUrl ?? requested.provider}. Add it to the worker's settings, or take it out of the suite.`,
    );
  }
  const { provider, model, contextWindow, baseUrl } = profile;
  return { provider, model, contextWindow, ...requested, baseUrl };
}
