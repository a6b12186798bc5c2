import type { Event } from "../../core/events.ts";

/** One request or, in a long run, the largest of several consecutive requests. */
export interface ContextPoint {
  tokens: number;
  cached: number;
  /** The context was restarted or compacted before this request. */
  reset: boolean;
}

export interface ContextSummary {
  points: ContextPoint[];
  turns: number;
  window: number;
  peak: number;
  resets: number;
}

const MAX_POINTS = 400;

/** Tracks the prompt size of each turn. Adjacent points are merged as the run grows, so there are at most `MAX_POINTS`. */
export class ContextUsage {
  readonly summary: ContextSummary = { points: [], turns: 0, window: 0, peak: 0, resets: 0 };
  /** The estimated prompt tokens of each session's pending request. */
  readonly #estimates = new Map<number | undefined, number>();
  /** The sessions whose context was reset since their last turn. */
  readonly #resetSessions = new Set<number | undefined>();
  #turnsPerPoint = 1;

  apply(event: Event): void {
    const { summary } = this;
    if (event.type === "context.set") this.#resetSessions.add(event.session);
    if (event.type === "turn.started") {
      this.#estimates.set(event.session, event.tokens);
      summary.window = Math.max(summary.window, event.window);
    }
    if (event.type !== "turn.ended" && event.type !== "session.ended") return;
    const estimate = this.#estimates.get(event.session);
    const wasReset = this.#resetSessions.delete(event.session);
    this.#estimates.delete(event.session);
    // An external agent has no estimate: its usage is the sum of many requests, not the size of one prompt.
    if (event.type === "turn.ended" && estimate !== undefined)
      this.#addPoint({
        tokens: event.usage.input || estimate,
        cached: event.usage.cached,
        reset: wasReset && summary.turns > 0,
      });
  }

  #addPoint(point: ContextPoint): void {
    const { summary } = this;
    if (summary.turns === MAX_POINTS * this.#turnsPerPoint) {
      summary.points = summary.points.flatMap((left, index, points) =>
        index % 2 === 0 ? mergePoints(left, points[index + 1]) : [],
      );
      this.#turnsPerPoint *= 2;
    }
    const index = Math.floor(summary.turns / this.#turnsPerPoint);
    summary.points[index] = mergePoints(point, summary.points[index]);
    summary.turns += 1;
    summary.peak = Math.max(summary.peak, point.tokens);
    if (point.reset) summary.resets += 1;
  }
}

const mergePoints = (a: ContextPoint, b: ContextPoint = a): ContextPoint => ({
  ...(a.tokens >= b.tokens ? a : b),
  reset: a.reset || b.reset,
});
