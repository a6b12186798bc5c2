import { setMaxListeners } from "node:events";
import { Client, Connection, WorkflowExecutionAlreadyStartedError, WorkflowFailedError } from "@temporalio/client";
import type { Cluster, JobHandle, JobQueue } from "../cluster.ts";
import { connectToTemporal } from "./connection.ts";
import type { pawlJob } from "./workflow.ts";

const MAX_WORKFLOW_TASK_MS = 10_000;

export async function openQueue(cluster: Cluster): Promise<JobQueue> {
  const connection = await connectToTemporal(cluster, (options) => Connection.connect(options));
  const client = new Client({ connection, namespace: cluster.namespace });
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);

  async function submit(job: string): Promise<JobHandle> {
    const workflowId = `pawl-${job}`;
    await client.workflow
      .start<typeof pawlJob>("pawlJob", {
        workflowId,
        taskQueue: cluster.queue,
        args: [job, cluster.takeoverMs],
        workflowIdReusePolicy: "REJECT_DUPLICATE",
        // A suspended worker can also be assigned a workflow task.
        workflowTaskTimeout: Math.min(cluster.takeoverMs, MAX_WORKFLOW_TASK_MS),
      })
      .catch((error: unknown) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      });
    const handle = client.workflow.getHandle(workflowId);
    return {
      ended: client.withAbortSignal(closing.signal, () => handle.result()).then(() => undefined, getFailureMessage),
      cancel: async () => void (await handle.cancel()),
      terminate: async () => void (await handle.terminate("The submitter reclaimed the job.")),
    };
  }

  return {
    submit,
    close() {
      closing.abort();
      return connection.close();
    },
  };
}

function getFailureMessage(error: unknown): string {
  if (error instanceof WorkflowFailedError) return getRootCause(error).message;
  throw error;
}

const getRootCause = (error: Error): Error => (error.cause instanceof Error ? getRootCause(error.cause) : error);
