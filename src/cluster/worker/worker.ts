import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { withCleanup } from "../../api/cleanup.ts";
import { resolveSettings } from "../../api/options.ts";
import { createScratchDirectory } from "../../api/scratch-directory.ts";
import type { SettingsInput } from "../../api/settings.ts";
import { getErrorMessage, PawlError } from "../../core/errors.ts";
import { getDefaultHome } from "../../state/home.ts";
import { WorkspacePaths } from "../../state/paths.ts";
import { type ClusterFlags, type JobAttempt, loadTemporal, resolveCluster } from "../cluster.ts";
import { type Job, JobDirectory, type JobResult, publishResult, readResult } from "../job.ts";
import { ReplicationLog } from "../replication-log.ts";
import type { JobContext, WorkerSettings } from "./context.ts";
import { executeRunJob } from "./run-job.ts";
import { executeTrialJob, pinWorkerModel } from "./trial-job.ts";

export interface WorkerOptions extends ClusterFlags {
  settings: SettingsInput;
  /** The maximum number of concurrent jobs. */
  jobs?: number;
  /** Shuts the worker down. Its jobs save their state and are handed over to other workers. */
  signal: AbortSignal;
  printLine(line: string): void;
}

/** Executes the jobs of a task queue until `options.signal` aborts. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { jobs = 1, signal, printLine } = options;
  const { serve } = await loadTemporal("worker");
  const cluster = resolveCluster(options);
  const worker = resolveWorkerSettings(options.settings, cluster.shared);
  await serve(cluster, {
    slots: jobs,
    signal,
    onReady: () => printLine(`Waiting for jobs on the queue ${cluster.queue} at ${cluster.address}.`),
    perform: (attempt) =>
      executeAttempt(attempt, new JobDirectory(cluster.shared, attempt.job), worker, (line) =>
        printLine(`${attempt.job}: ${line}`),
      ),
  });
}

function resolveWorkerSettings(input: SettingsInput, shared: string): WorkerSettings {
  const flags = { ...input, mcpConfig: input.mcpConfig && resolve(input.mcpConfig) };
  const settings = resolveSettings({ settings: flags });
  return {
    flags,
    settings,
    unreadable: [...(settings.unreadable ?? []), shared, join(getDefaultHome(), "workspaces")],
  };
}

function executeAttempt(
  { rank, signal }: JobAttempt,
  directory: JobDirectory,
  worker: WorkerSettings,
  printLine: (line: string) => void,
): Promise<void> {
  return withCleanup(async (defer) => {
    const job = directory.read();
    const scratch = createScratchDirectory("job", defer);
    mkdirSync(join(scratch, "work"));
    const paths = new WorkspacePaths(join(scratch, "work"), join(scratch, "state"));
    const log = new ReplicationLog(directory.path, paths.directory);
    await log.claim({ rank, name: `Worker ${process.pid} on ${hostname()}` });
    if (readResult(log)) return;

    printLine(`started a ${job.kind} job`);
    const result = await executeJob(job, { worker, directory, rank, log, paths, signal });
    signal.throwIfAborted();
    publishResult(log, result);
    printLine("refusal" in result ? `failed: ${result.refusal.message}` : "done");
  }).catch((error: unknown) => {
    printLine(`released: ${getErrorMessage(error)}`);
    throw error;
  });
}

async function executeJob(job: Job, context: JobContext): Promise<JobResult<unknown>> {
  try {
    if (job.kind === "run") return { value: await executeRunJob(job, context) };
    return { value: await (job.kind === "trial" ? executeTrialJob(job, context) : pinWorkerModel(job.model, context)) };
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    return { refusal: { outcome: error.outcome, message: error.message } };
  }
}
