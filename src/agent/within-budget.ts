import type { Model } from "../core/model.ts";
import { RunAbortedError, type Stop } from "../core/stop.ts";

/** After this many consecutive failures, the stop is attributed to the server and not to the budget. */
const UNAVAILABLE_FAILURE_COUNT = 3;

/** Wraps `model` so that it stops retrying failed requests once `getBudgetStop` returns a stop. */
export function limitRetriesToBudget(model: Model, getBudgetStop: () => Stop | undefined): Model {
  let failureCount = 0;
  const afterFailure = (): void => {
    failureCount += 1;
    const stop = getBudgetStop();
    if (!stop) return;
    if (failureCount < UNAVAILABLE_FAILURE_COUNT) throw new RunAbortedError(stop);
    const detail = `${model.info.name} failed on ${failureCount} requests in a row. ${stop.detail}`;
    throw new RunAbortedError({ reason: "unavailable", detail });
  };
  return {
    get info() {
      return model.info;
    },
    countTokens: (request) => model.countTokens(request),
    async complete(request, signal, onProgress) {
      const reply = await model.complete(request, signal, (progress) => {
        onProgress?.(progress);
        if (progress.kind === "wasted") afterFailure();
      });
      failureCount = 0;
      return reply;
    },
  };
}
