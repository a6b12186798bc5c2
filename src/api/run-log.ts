import { existsSync } from "node:fs";
import { createUsageError } from "../core/errors.ts";
import type { Event } from "../core/events.ts";
import type { RunLog } from "../runner/run.ts";
import { readEvents } from "../state/log.ts";
import type { RunPaths } from "../state/paths.ts";
import { RunState } from "../state/run-state.ts";
import { RunStore } from "../state/run-store.ts";

/** A live run updates its ledger's modification time at this interval, which dates a crash. */
export const HEARTBEAT_MS = 200;

export const AWAY = 'The run is with a worker. "pawl run --queue NAME" waits for it, and brings it back.';

export const readState = (run: RunPaths): RunState => new RunState(readEvents(run.ledger));

/** Opens a run's logs for writing. The caller holds the workspace's lock. */
export function openRunLog(run: RunPaths, redact: (text: string) => string, onEvent?: (event: Event) => void): RunLog {
  // Continuing here too would fork the ledger, and could repeat an external effect.
  if (existsSync(run.receipt)) throw createUsageError(AWAY);
  const state = readState(run);
  const store = new RunStore(run, redact, (event, inLedger) => {
    if (inLedger) state.apply(event);
    onEvent?.(event);
  });
  if (state.opened && !state.ended)
    store.record({ type: "run.crashed", lastAlive: store.lastAlive + 2 * HEARTBEAT_MS });
  return { state, store, record: store.record };
}
