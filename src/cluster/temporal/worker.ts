import { fileURLToPath } from "node:url";
import { ApplicationFailure, Context } from "@temporalio/activity";
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { getErrorMessage, PawlError } from "../../core/errors.ts";
import type { Cluster, WorkerService } from "../cluster.ts";
import { connectToTemporal } from "./connection.ts";
import type { Activities } from "./workflow.ts";

/** Also the latency of a cancellation, which arrives in the response to a heartbeat. */
const HEARTBEAT_MS = 1000;

export async function serve(cluster: Cluster, { slots, signal, onReady, perform }: WorkerService): Promise<void> {
  Runtime.install({
    logger: new DefaultLogger("ERROR"),
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: "ERROR", other: "ERROR" }) } },
    shutdownSignals: [],
  });
  const connection = await connectToTemporal(cluster, (options) => NativeConnection.connect(options));
  try {
    const worker = await Worker.create({
      connection,
      namespace: cluster.namespace,
      taskQueue: cluster.queue,
      workflowsPath: fileURLToPath(new URL("temporal-workflow.js", import.meta.url)),
      activities: { perform: (job) => runActivity(job, perform, signal) } satisfies Activities,
      maxConcurrentActivityTaskExecutions: slots,
      maxHeartbeatThrottleInterval: HEARTBEAT_MS,
      // A cached workflow stays assigned to this worker after a crash, which delays the takeover.
      maxCachedWorkflows: 0,
    });
    const running = worker.run();
    if (signal.aborted) worker.shutdown();
    else signal.addEventListener("abort", () => worker.shutdown());
    onReady();
    await running;
  } finally {
    await connection.close();
  }
}

async function runActivity(
  job: string,
  perform: WorkerService["perform"],
  shutdownSignal: AbortSignal,
): ReturnType<Activities["perform"]> {
  const { info, heartbeat, cancellationSignal: signal } = Context.current();
  const timer = setInterval(heartbeat, HEARTBEAT_MS / 2);
  try {
    // Unlike the attempt number, the timestamp still increases after a handover or a resubmission.
    await perform({ job, rank: info.currentAttemptScheduledTimestampMs, signal });
    return "complete";
  } catch (error) {
    if (shutdownSignal.aborted) return "handover";
    signal.throwIfAborted();
    const nonRetryable = error instanceof PawlError && error.outcome === "badInput";
    throw ApplicationFailure.create({ message: getErrorMessage(error), nonRetryable });
  } finally {
    clearInterval(timer);
  }
}
