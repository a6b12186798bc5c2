// Chooses between direct generation and the tool loop, from the model's size and from its results so far.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { ignoreErrors } from "../core/errors.ts";
import type { ModelInfo } from "../core/model.ts";
import { writeJsonAtomically } from "../state/atomic.ts";

export type WorkerKind = "direct" | "tools";

/** From about 9B parameters, models do better with tools than with plain code replies. */
const MAX_SMALL_MODEL_PARAMETERS = 8.5e9;
/** The prior counts as this many accepted items, so that one result does not overturn it. */
const PRIOR_ITEM_COUNTS = { preferred: 3, other: 1 };
/** Each new result scales the earlier ones, so that the choice follows a change of hardware or of work. */
const HISTORY_DECAY = 0.95;

const statisticsSchema = z.object({ acceptedCount: z.number(), attemptCount: z.number(), ms: z.number() });
const historySchema = z.record(z.string(), z.object({ direct: statisticsSchema, tools: statisticsSchema }));
type ModelHistory = z.infer<typeof historySchema>[string];

/** The accepted items and the time of each worker, by model, in a file that all runs share. */
export class WorkerHistory {
  readonly #file: string;

  constructor(home: string) {
    this.#file = join(home, "workers.json");
  }

  selectWorker(model: ModelInfo): WorkerKind {
    const preferred = getPreferredWorker(model);
    // A server that says nothing about its model may serve any model under the same name.
    if (model.parameterCount === undefined) return preferred;
    const history = this.#read()[getModelKey(model)];
    if (!history) return preferred;
    const meanMs = (history.direct.ms + history.tools.ms) / (history.direct.attemptCount + history.tools.attemptCount);
    const estimateRate = (kind: WorkerKind): number => {
      const priorCount = kind === preferred ? PRIOR_ITEM_COUNTS.preferred : PRIOR_ITEM_COUNTS.other;
      return (history[kind].acceptedCount + priorCount) / (history[kind].ms + PRIOR_ITEM_COUNTS.preferred * meanMs);
    };
    const other = preferred === "direct" ? "tools" : "direct";
    return history[other].acceptedCount > 0 && estimateRate(other) > estimateRate(preferred) ? other : preferred;
  }

  recordAttempt(model: ModelInfo, kind: WorkerKind, isAccepted: boolean, ms: number): void {
    if (model.parameterCount === undefined) return;
    const histories = this.#read();
    const empty = { acceptedCount: 0, attemptCount: 0, ms: 0 };
    const history: ModelHistory = histories[getModelKey(model)] ?? { direct: empty, tools: empty };
    const earlier = history[kind];
    history[kind] = {
      acceptedCount: earlier.acceptedCount * HISTORY_DECAY + Number(isAccepted),
      attemptCount: earlier.attemptCount * HISTORY_DECAY + 1,
      ms: earlier.ms * HISTORY_DECAY + ms,
    };
    writeJsonAtomically(this.#file, { ...histories, [getModelKey(model)]: history });
  }

  /** A missing or damaged file is an empty history. */
  #read(): Record<string, ModelHistory> {
    return ignoreErrors(() => historySchema.parse(JSON.parse(readFileSync(this.#file, "utf8")))) ?? {};
  }
}

const getModelKey = ({ provider, name, parameterCount }: ModelInfo): string => `${provider}/${name}/${parameterCount}`;

export function getPreferredWorker({ parameterCount, supportsPrefill, settings }: ModelInfo): WorkerKind {
  if (!supportsPrefill || parameterCount === undefined) return "tools";
  return parameterCount <= MAX_SMALL_MODEL_PARAMETERS || settings?.protocol === "constrained" ? "direct" : "tools";
}
