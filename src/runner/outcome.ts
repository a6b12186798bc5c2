import type { Outcome } from "../core/errors.ts";
import { ModelFailure } from "../core/model.ts";
import type { Item } from "../core/plan.ts";
import { RunAbortedError, type Stop } from "../core/stop.ts";
import { formatCount, formatList } from "../core/text.ts";
import type { ItemState, WorkState } from "../state/work-state.ts";

export interface RunOutcome {
  outcome: Outcome;
  reason: string;
}

/** The stops that end the whole run, and not only a session. */
const RUN_ENDING_STOPS: Partial<Record<Stop["reason"], Outcome>> = {
  interrupted: "interrupted",
  unavailable: "machineFailed",
  policy: "needsPerson",
};

const UNPROVEN_ADVICE =
  "To verify such work, give it a check that fails before it, ask for a test that fails on the old code, or declare it a refactoring (--refactor, or `refactor: true`).";

export const endsRun = ({ reason }: Stop): boolean => reason in RUN_ENDING_STOPS;

/** Returns the stop for an abort or a model error, and undefined for any other `error`. */
export function convertErrorToStop(error: unknown): Stop | undefined {
  if (error instanceof RunAbortedError) return error.stop;
  if (!(error instanceof ModelFailure)) return undefined;
  return { reason: error.kind === "policy" ? "policy" : "unavailable", detail: error.message };
}

/** Returns the outcome of a run that does no more work. `stop` is what ended it early, if anything did. */
export function computeRunOutcome(work: WorkState, stop?: Stop): RunOutcome {
  const { items } = work.plan;
  const listItems = (...states: ItemState[]): Item[] =>
    items.filter((item) => states.includes(work.getItemState(item)));
  const describeParked = (state: ItemState): string =>
    formatList(
      listItems(state).map((item) => `${item.id}: ${work.getRecord(item).parked?.reason}`),
      3,
    );

  const blocked = describeParked("blocked");
  if (stop?.reason === "policy") return { outcome: "needsPerson", reason: blocked || (stop.detail ?? "") };
  if (stop) return { outcome: RUN_ENDING_STOPS[stop.reason] ?? "unfinished", reason: stop.detail ?? stop.reason };
  if (blocked) return { outcome: "needsPerson", reason: blocked };
  if (listItems("failed", "todo", "active").length > 0)
    return { outcome: "unfinished", reason: describeParked("failed") || 'Work remains: "pawl run" resumes it.' };
  const unproven = listItems("unproven").map((item) => `${item.id} is unproven: ${work.getUnprovenReason(item)}`);
  if (unproven.length > 0) return { outcome: "unproven", reason: `${formatList(unproven, 3)}. ${UNPROVEN_ADVICE}` };
  return { outcome: "verified", reason: `${formatCount(items.length, "item")} verified on the present tree.` };
}
