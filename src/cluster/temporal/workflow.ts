import { ActivityCancellationType, proxyActivities } from "@temporalio/workflow";

/** A job that crashes this many workers in a row is probably the cause of the crashes. */
const MAX_ATTEMPTS = 10;

export interface Activities {
  /** Returns `handover` if the worker shut down in an orderly way before the job was complete. */
  perform(job: string): Promise<"complete" | "handover">;
}

export async function pawlJob(job: string, takeoverMs: number): Promise<void> {
  const { perform } = proxyActivities<Activities>({
    // Jobs are limited by Pawl's budgets instead.
    startToCloseTimeout: "365 days",
    heartbeatTimeout: takeoverMs,
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: { maximumAttempts: MAX_ATTEMPTS, maximumInterval: "1 minute" },
  });
  // A handover schedules a new activity, so it does not count against MAX_ATTEMPTS.
  while ((await perform(job)) === "handover");
}
