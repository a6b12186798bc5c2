import { setTimeout as sleep } from "node:timers/promises";
import { createSystemError, getErrorMessage } from "../../core/errors.ts";
import type { Cluster, JobQueue } from "../cluster.ts";
import { type JobDirectory, type JobResult, readResult } from "../job.ts";
import type { ReplicationLog } from "../replication-log.ts";

const POLL_MS = 200;

/** The rank of the submitter's claim, which is higher than that of any attempt. */
export const SUBMITTER_RANK = Number.MAX_SAFE_INTEGER;

export interface Submission {
  cluster: Cluster;
  queue: JobQueue;
  job: JobDirectory;
  log: ReplicationLog;
  /** Cancels the job. */
  signal: AbortSignal;
  /** Called after each pull. */
  onPull?(): Promise<void>;
}

/**
 * Submits a job, waits for it and reclaims it, so that no worker can append to it afterwards. If this throws, the job
 * continues.
 */
export async function awaitJob<Value>(submission: Submission): Promise<JobResult<Value>> {
  const { log, signal, onPull } = submission;
  await log.pull();
  const cause = log.owner?.rank === SUBMITTER_RANK ? undefined : await waitForEnd(submission);
  await log.claim({ rank: SUBMITTER_RANK, name: "the submitter" });
  await onPull?.();
  const refusal = signal.aborted
    ? { outcome: "interrupted" as const, message: "Interrupted. The state is saved: run again to resume." }
    : { outcome: "machineFailed" as const, message: `The job failed: ${cause ?? "it was cancelled"}` };
  return readResult(log) ?? { refusal };
}

async function waitForEnd({ cluster, queue, job, log, signal, onPull }: Submission): Promise<string | undefined> {
  const createConnectionError = (error: unknown): Error =>
    createSystemError(
      `Temporal at ${cluster.address} failed: ${getErrorMessage(error)}. Run the same command to resume.`,
    );
  const handle = await queue.submit(job.id).catch((error: unknown) => Promise.reject(createConnectionError(error)));
  let end: { cause?: string; error?: Error } | undefined;
  handle.ended.then(
    (cause) => (end = { cause }),
    (error: unknown) => (end = { error: createConnectionError(error) }),
  );

  for (let cancelDeadline = Infinity; ; await sleep(POLL_MS)) {
    await log.pull();
    await onPull?.();
    if (readResult(log)) return undefined;
    if (end?.error) throw end.error;
    if (end) return end.cause;
    if (signal.aborted && cancelDeadline === Infinity) {
      // A worker gets time to save its state. If none is alive, Temporal never confirms the cancellation.
      cancelDeadline = log.owner ? Date.now() + cluster.takeoverMs : 0;
      handle.cancel().catch(() => {});
    }
    // Reclaiming the job is what stops the worker, so a failure to reach Temporal is ignored.
    if (Date.now() > cancelDeadline) return handle.terminate().then(noCause, noCause);
  }
}

const noCause = (): undefined => undefined;
