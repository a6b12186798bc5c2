import type { Limits, Spend } from "../core/budget.ts";
import type { Event } from "../core/events.ts";
import type { Usage } from "../core/model.ts";

/**
 * The resources that a run or an item has used, across restarts. Time counts only between `span.from` and `span.to`
 * events.
 */
export class Spending {
  turns = 0;
  readonly usage: Usage = { input: 0, cached: 0, output: 0, cost: 0 };
  #ms = 0;
  #lastEventAt?: number;

  constructor(private readonly span: { from: Event["type"]; to: Event["type"] }) {}

  apply(event: Event): void {
    if (this.#lastEventAt !== undefined) this.#ms += Math.max(0, event.at - this.#lastEventAt);
    if (event.type === this.span.to) this.#lastEventAt = undefined;
    else if (event.type === this.span.from || this.#lastEventAt !== undefined) this.#lastEventAt = event.at;
    if (event.type !== "turn.ended") return;
    this.turns += 1;
    for (const key of ["input", "cached", "output", "cost"] as const) this.usage[key] += event.usage[key];
  }

  /** Stops the clock at the last event, for work that a crash interrupted. */
  pause(): void {
    this.#lastEventAt = undefined;
  }

  /** Pass `now` to include the time of work in progress. */
  getTotal(now?: number): Spend {
    const runningMs = now !== undefined && this.#lastEventAt !== undefined ? now - this.#lastEventAt : 0;
    return {
      turns: this.turns,
      tokens: this.usage.input + this.usage.output,
      ms: this.#ms + runningMs,
      cost: this.usage.cost,
    };
  }
}

/** Returns the limit with the largest used share. */
export function findTightestLimit(spend: Spend, limits: Limits): { measure: keyof Spend; usedShare: number } {
  const shares = (["turns", "tokens", "ms", "cost"] as const).map((measure) => ({
    measure,
    usedShare: spend[measure] / (limits[measure] ?? Infinity),
  }));
  return shares.reduce((tightest, share) => (share.usedShare > tightest.usedShare ? share : tightest));
}
