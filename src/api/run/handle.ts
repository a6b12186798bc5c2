import { Readable } from "node:stream";
import type { Event } from "../../core/events.ts";
import type { RunOptions } from "../options.ts";
import { type RunResult, runPlan } from "./run-plan.ts";

/** A run in progress. Iterating it yields the events that occur after the iteration starts. */
export interface RunHandle extends AsyncIterable<Event> {
  /** Rejects with a `PawlError` only if the run could not be started. */
  readonly result: Promise<RunResult>;
  /** Saves the state and ends the run as `interrupted`. */
  abort(): void;
}

/** Starts a run of a plan, or resumes its last one. */
export function run(options: RunOptions = {}): RunHandle {
  const controller = new AbortController();
  const listeners = new Set<Readable>();
  const result = runPlan({
    ...options,
    signal: options.signal ? AbortSignal.any([options.signal, controller.signal]) : controller.signal,
    onEvent(event) {
      options.onEvent?.(event);
      for (const listener of listeners) listener.push(event);
    },
  });
  return {
    result,
    abort: () => controller.abort(),
    [Symbol.asyncIterator]() {
      const events = new Readable({ objectMode: true, read() {} });
      listeners.add(events.once("close", () => listeners.delete(events)));
      result.then(
        () => events.push(null),
        (error) => events.destroy(error),
      );
      return events[Symbol.asyncIterator]();
    },
  };
}
