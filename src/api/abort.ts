import { setMaxListeners } from "node:events";
import { getErrorMessage } from "../core/errors.ts";
import { RunAbortedError, type Stop } from "../core/stop.ts";
import { getBudgetStop } from "../runner/budget.ts";
import type { Run } from "../runner/run.ts";
import { readInbox } from "../runner/user-input.ts";
import type { Defer } from "./cleanup.ts";
import { HEARTBEAT_MS } from "./run-log.ts";

/** Creates the run's signal, which the caller's signal, `pawl stop` and the time budget can abort. */
export function createRunAbort(
  outer: AbortSignal | undefined,
  defer: Defer,
): { signal: AbortSignal; halt: Run["abort"] } {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const halt = (stop: Stop): void => controller.abort(new RunAbortedError(stop));
  const interrupt = (): void =>
    halt({ reason: "interrupted", detail: "Interrupted. The state is saved: run again to resume." });
  onAbort(outer, interrupt, defer);
  return { signal: controller.signal, halt };
}

/** Calls `listener` when `signal` aborts, or immediately if it has. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void, defer: Defer): void {
  if (signal?.aborted) listener();
  signal?.addEventListener("abort", listener);
  defer(() => signal?.removeEventListener("abort", listener));
}

/**
 * Starts a timer that touches the ledger, reads the inbox and enforces the time budget, also during a request or a
 * command.
 */
export function startHeartbeat({ context, budget, abort }: Run, defer: Defer): void {
  const timer = setInterval(() => {
    try {
      context.store.beat();
      readInbox(context, abort);
      if (context.state.spending.getTotal(Date.now()).ms >= (budget.run.ms ?? Infinity))
        abort(getBudgetStop("ms", "run"));
    } catch (error) {
      abort({ reason: "unavailable", detail: getErrorMessage(error) });
    }
  }, HEARTBEAT_MS);
  defer(() => clearInterval(timer));
}
