import { existsSync, readFileSync } from "node:fs";
import type { Event } from "../../core/events.ts";
import { computeHash } from "../../core/hash.ts";
import { sum } from "../../core/sum.ts";
import { parseJson } from "../../model/calls/json.ts";
import type { UsageRecord } from "../meter/meter.ts";

export interface TrialUsage {
  turns: number;
  prefilled: number;
  cached: number;
  output: number;
  cost: number;
  /** Requests whose tokens the server did not count. */
  estimatedTurns: number;
}

/** The optional counts are absent for an external agent, whose tool calls Pawl does not see. */
export interface Activity {
  sessions: number;
  regressionsCaught: number;
  personRequests: number;
  toolErrors?: number;
  duplicatedEffects?: number;
  repeatedActions?: number;
}

export function sumUsageRecords(file: string): TrialUsage {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  // A crash may have truncated the last line.
  const records = lines.flatMap((line) => (parseJson(line) as UsageRecord | undefined) ?? []);
  const total = (part: (record: UsageRecord) => number): number => sum(records.map(part));
  return {
    turns: records.length,
    prefilled: total(({ input, cached }) => input - cached),
    cached: total(({ cached }) => cached),
    output: total(({ output }) => output),
    cost: total(({ cost }) => cost),
    estimatedTurns: total(({ estimated }) => Number(estimated)),
  };
}

/** Repeating these calls is normal, so they are not counted. */
const CONTROL_TOOLS = ["finish", "note", "ask", "blocked"];

export function countJournalActivity(events: Iterable<Event>, hasToolEvents: boolean): Activity {
  const run = { sessions: 0, regressionsCaught: 0, personRequests: 0 };
  const calls = new CallCounter();
  for (const event of events) {
    if (event.type === "session.started") run.sessions += 1;
    if (event.type === "item.reopened" || (event.type === "item.rejected" && event.broke)) run.regressionsCaught += 1;
    // A bare arm records no questions, but its `blocked` call is a request to the user too.
    const blockedBare = event.type === "tool.ended" && event.tool === "blocked" && event.session === undefined;
    if (event.type === "question.asked" || blockedBare) run.personRequests += 1;
    calls.apply(event);
  }
  return { ...run, sessions: Math.max(1, run.sessions), ...(hasToolEvents && calls.counts) };
}

class CallCounter {
  readonly counts = { toolErrors: 0, duplicatedEffects: 0, repeatedActions: 0 };
  /** The hash of the tool and arguments, by call id and by operation id. */
  readonly #callHashes = new Map<string, string>();
  /** The session or operation that first succeeded, by the hash of the tool and arguments. */
  readonly #firstExecutors = new Map<string, number | string | undefined>();

  apply(event: Event): void {
    if (event.type === "tool.started")
      this.#callHashes.set(event.call.id, computeHash([event.item, event.call.name, event.call.args]));
    if (event.type === "operation.started" && event.effect !== "workspace") {
      this.#callHashes.set(event.operation, `${event.tool} ${event.argsHash}`);
    }
    if (event.type === "operation.ended" && event.outcome === "succeeded") {
      this.counts.duplicatedEffects += Number(this.#isRepeat(event.operation, event.operation));
    }
    if (event.type !== "tool.ended" || CONTROL_TOOLS.includes(event.tool)) return;
    if (event.outcome !== "succeeded") this.counts.toolErrors += 1;
    else this.counts.repeatedActions += Number(this.#isRepeat(event.callId, event.session));
  }

  #isRepeat(id: string, executor: number | string | undefined): boolean {
    const callHash = this.#callHashes.get(id);
    if (callHash === undefined) return false;
    if (!this.#firstExecutors.has(callHash)) this.#firstExecutors.set(callHash, executor);
    return this.#firstExecutors.get(callHash) !== executor;
  }
}
