import { join } from "node:path";
import { type Defer, withCleanup } from "../../api/cleanup.ts";
import { createScratchDirectory } from "../../api/scratch-directory.ts";
import { createUsageError, PawlError } from "../../core/errors.ts";
import { type LabFlags, runSuiteCommand } from "../../lab/commands.ts";
import { copyDirectoryOver, removePath } from "../../lab/directories.ts";
import type { Dispatch } from "../../lab/run-suite.ts";
import type { PinnedModel, SuiteModel } from "../../lab/suite/arm.ts";
import { getTrialFiles, readRecord } from "../../lab/trial/record.ts";
import { writeJsonAtomically } from "../../state/atomic.ts";
import { printError } from "../../ui/safe-text.ts";
import { type ClusterFlags, loadTemporal, resolveCluster } from "../cluster.ts";
import { type Job, JobDirectory, type JobResult } from "../job.ts";
import { ReplicationLog } from "../replication-log.ts";
import { getOutputDirectory, TASK_DIRECTORIES, type TrialJobResult } from "../worker/trial-job.ts";
import { awaitJob, type Submission } from "./await-job.ts";
import { createWorkerFlagError } from "./send-run.ts";

/** The default of `--jobs`: the number of trials that are queued or running at once. */
const DEFAULT_CONCURRENT_TRIALS = 32;

type Channel = Pick<Submission, "cluster" | "queue" | "signal">;

/** Runs `pawl lab run` with the trials on workers. This process calls no model, and needs no API key. */
export function submitSuite(file: string, flags: LabFlags & ClusterFlags, signal: AbortSignal): Promise<number> {
  return withCleanup(async (defer) => {
    const workerFlags = (["network", "readable", "env"] as const).filter((name) => flags[name] !== undefined);
    if (workerFlags.length > 0) throw createWorkerFlagError(workerFlags);
    if (flags.script ?? flags.mcpConfig ?? flags.allow)
      throw createUsageError("--script, --mcp-config and --allow cannot be combined with --queue.");
    const { openQueue } = await loadTemporal("client");
    const cluster = resolveCluster(flags);
    const channel = { cluster, queue: await openQueue(cluster), signal };
    defer(channel.queue.close);
    printError(`Submitting to the queue ${cluster.queue}.`);
    const remote = {
      dispatch: createRemoteDispatch(channel),
      pin: (model: SuiteModel) => pinRemoteModel(model, channel),
    };
    return runSuiteCommand(file, { ...flags, jobs: flags.jobs ?? DEFAULT_CONCURRENT_TRIALS }, signal, remote);
  });
}

/** An arm without a base URL keeps none, so that each worker uses its own server. */
function pinRemoteModel(model: SuiteModel, channel: Channel): Promise<PinnedModel> {
  return withCleanup(async (defer) => {
    const job = openJob({ kind: "model", model }, channel, defer);
    return { ...unwrapResult(await awaitJob<PinnedModel>({ ...channel, ...job })), baseUrl: model.baseUrl ?? "" };
  });
}

const createRemoteDispatch =
  (channel: Channel): Dispatch =>
  ({ task, arm, repeat, budget }, directory) =>
    withCleanup(async (defer) => {
      // The start record is restored only with the result, so that a trial that was only queued does not count as
      // crashed.
      const { started } = getTrialFiles(directory);
      const startRecord = readRecord(started);
      await removePath(directory);

      const model = { ...arm.model, baseUrl: arm.model.baseUrl || undefined };
      const { job, log } = openJob({ kind: "trial", task, arm: { ...arm, model }, repeat, budget }, channel, defer);
      for (const name of TASK_DIRECTORIES) if (task[name]) await copyDirectoryOver(task[name], join(job.path, name));
      const { result, rank } = unwrapResult(await awaitJob<TrialJobResult>({ ...channel, job, log }));
      await copyDirectoryOver(getOutputDirectory(job, rank), directory);
      writeJsonAtomically(started, startRecord);
      return result;
    });

function openJob(definition: Job, { cluster }: Channel, defer: Defer): Pick<Submission, "job" | "log"> {
  const job = JobDirectory.create(cluster.shared, definition);
  defer(() => job.remove());
  const replica = createScratchDirectory("job", defer);
  return { job, log: new ReplicationLog(job.path, replica) };
}

function unwrapResult<Value>(result: JobResult<Value>): Value {
  if ("refusal" in result) throw new PawlError(result.refusal.outcome, result.refusal.message);
  return result.value;
}
