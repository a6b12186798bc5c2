import { existsSync, rmSync } from "node:fs";
import { withCleanup } from "../../api/cleanup.ts";
import { type RunOptions, resolveSettings } from "../../api/options.ts";
import { loadPlan } from "../../api/plans.ts";
import { getResumeArguments } from "../../api/records/resume.ts";
import { listWorkspaceRuns } from "../../api/records/runs.ts";
import { status } from "../../api/records/status.ts";
import type { RunResult } from "../../api/run/run-plan.ts";
import { resolveWorkspacePaths } from "../../api/run-locator.ts";
import { readState } from "../../api/run-log.ts";
import { createUsageError, EXIT, PawlError } from "../../core/errors.ts";
import { computeHash } from "../../core/hash.ts";
import type { RunOutcome } from "../../runner/outcome.ts";
import { checkOutBranch } from "../../snapshot/repository.ts";
import { drainInbox } from "../../state/inbox.ts";
import type { RunPaths, WorkspacePaths } from "../../state/paths.ts";
import { lockWorkspace } from "../../state/workspace-registry.ts";
import { type Cluster, type ClusterFlags, type JobQueue, loadTemporal, resolveCluster } from "../cluster.ts";
import { JobDirectory, type JobResult } from "../job.ts";
import { ReplicationLog } from "../replication-log.ts";
import { awaitJob, SUBMITTER_RANK } from "./await-job.ts";
import { followRun } from "./follow-run.ts";
import { receiveRun } from "./receive-run.ts";
import { getReplicaDirectory, readReceipt, resolveJobSettings, sendRun } from "./send-run.ts";

/** Like `runPlan`, but on a worker. A run that was already submitted is awaited instead of being submitted again. */
export function submitRun(flags: ClusterFlags, options: RunOptions): Promise<RunResult> {
  return withCleanup(async (defer) => {
    if (options.worktree) throw createUsageError("A worker has its own copy of the workspace. Leave out --worktree.");
    const settings = resolveJobSettings(options);
    const cluster = resolveCluster(flags);
    const paths = resolveWorkspacePaths(options);
    const queue = await (await loadTemporal("client")).openQueue(cluster);
    defer(queue.close);
    const submitted = findSubmittedRun(paths, options);
    const { branch } = resolveSettings(options);
    if (branch) await checkOutBranch(paths.workspace, branch);
    const run = submitted ?? (await sendRun(paths, cluster, options, settings));
    const { job: id, planHash } = readReceipt(run);
    const job = new JobDirectory(cluster.shared, id);
    if (!existsSync(job.path)) {
      throw createUsageError(
        `The submitted run is not in ${cluster.shared}. Name its shared directory, or delete ${run.receipt} to give it up.`,
      );
    }

    const text = submitted
      ? "Following the run as it was submitted before."
      : `Submitted to the queue ${cluster.queue}.`;
    options.onProgress?.({ kind: "notice", text });
    const jobResult = await awaitRun({ cluster, queue, job, paths, run }, options);
    const refusal = "refusal" in jobResult ? jobResult.refusal : undefined;
    await receiveRun({ paths, run }, refusal && { outcome: refusal.outcome, reason: refusal.message }, options.onEvent);
    rmSync(getReplicaDirectory(run), { recursive: true, force: true });
    await job.remove();
    if (refusal && refusal.outcome !== "interrupted") throw new PawlError(refusal.outcome, refusal.message);

    const result = await createRunResult({ ...options, run: run.id }, planHash);
    return {
      ...result,
      resume: result.resume && [...result.resume, ...(options.flags ?? []).flat(), ...formatClusterFlags(flags)],
    };
  });
}

/** Returns the run that is on a worker, if any. Throws if it has a different plan source. */
function findSubmittedRun(paths: WorkspacePaths, { plan, fresh }: RunOptions): RunPaths | undefined {
  const submitted = listWorkspaceRuns(paths).find(({ run }) => existsSync(run.receipt));
  if (
    !submitted ||
    (!fresh && computeHash(submitted.started.source) === computeHash(loadPlan(plan, paths.workspace).source))
  )
    return submitted?.run;
  const command = ["pawl", ...(getResumeArguments(readState(submitted.run)) ?? ["run"]), "--queue NAME"].join(" ");
  throw createUsageError(`Another run of this workspace is with a worker. Bring it back first, with "${command}".`);
}

/** The status reflects edits to the workspace, but not to a plan file outside it, so `planHash` is compared too. */
async function createRunResult(options: RunOptions, planHash: string): Promise<RunResult> {
  const { outcome = "interrupted", reason = "", ...others } = await status(options);
  const isOutdated =
    outcome === "verified" && computeHash(loadPlan(options.plan, others.workspace).planSource.plan) !== planHash;
  const runOutcome: RunOutcome = isOutdated
    ? { outcome: "unfinished", reason: "The plan has changed since it was submitted. Run again to continue." }
    : { outcome, reason };
  return { ...others, ...runOutcome, exitCode: EXIT[runOutcome.outcome] };
}

const formatClusterFlags = ({ queue, temporal, shared }: ClusterFlags): string[] =>
  Object.entries({ queue, temporal, shared }).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));

interface SubmittedRun {
  cluster: Cluster;
  queue: JobQueue;
  job: JobDirectory;
  paths: WorkspacePaths;
  run: RunPaths;
}

function awaitRun(submitted: SubmittedRun, { signal, onEvent, onProgress }: RunOptions): Promise<JobResult<unknown>> {
  return withCleanup(async (defer) => {
    const { job, paths, run } = submitted;
    defer(lockWorkspace(paths));
    const log = new ReplicationLog(job.path, getReplicaDirectory(run));
    const syncLocalLogs = followRun({ paths, run, log }, onEvent, defer);
    const stopped = new AbortController();
    let announced = SUBMITTER_RANK;

    async function onPull(): Promise<void> {
      const { rank = SUBMITTER_RANK, name } = log.owner ?? {};
      if (rank !== announced && rank !== SUBMITTER_RANK) onProgress?.({ kind: "notice", text: `${name} has the run.` });
      announced = rank;
      await syncLocalLogs();
      drainInbox(run.inbox, (message) => (message.kind === "stop" ? stopped.abort() : job.enqueueMessage(message)));
    }
    const jobResult = await awaitJob({
      ...{ ...submitted, log, onPull },
      signal: AbortSignal.any([stopped.signal, ...(signal ? [signal] : [])]),
    });
    job.forwardMessages(run.inbox);
    return jobResult;
  });
}
