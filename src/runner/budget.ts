import type { Budget, Limits, Spend } from "../core/budget.ts";
import type { Stop } from "../core/stop.ts";
import type { RunState } from "../state/run-state.ts";
import { findTightestLimit } from "../state/spending.ts";
import type { BudgetHook } from "../workers/worker.ts";

/** The share of a budget at which the model is warned. */
const WARNING_SHARE = 0.8;
const MEASURE_NAMES: Record<keyof Spend, string> = { turns: "turns", tokens: "tokens", ms: "time", cost: "cost" };

export function getBudgetStop(measure: keyof Spend, scope: keyof Budget): Stop {
  const name = MEASURE_NAMES[measure];
  const flag = `--max-${scope === "item" ? "item-" : ""}${name}`;
  return { reason: "budget", detail: `The ${scope}'s budget of ${name} is used up. Raise ${flag} to go on.` };
}

function checkLimits(spend: Spend, limits: Limits, scope: keyof Budget): Stop | undefined {
  const { measure, usedShare } = findTightestLimit(spend, limits);
  return usedShare < 1 ? undefined : getBudgetStop(measure, scope);
}

/** Returns a stop if the run's budget is used up. Each other session may have a request in flight, which counts too. */
export function getRunBudgetStop(
  state: RunState,
  budget: Budget,
  otherSessionCount: number = Math.max(0, state.openSessions.size - 1),
): Stop | undefined {
  const spend = state.spending.getTotal(Date.now());
  return checkLimits({ ...spend, turns: spend.turns + otherSessionCount }, budget.run, "run");
}

export const getItemBudgetStop = (state: RunState, budget: Budget, itemId: string): Stop | undefined =>
  checkLimits(state.getItemSpending(itemId).getTotal(Date.now()), budget.item, "item");

/** Stops the session at the run's or the item's limit, and warns the model once before that. */
export function createBudgetHook(state: RunState, budget: Budget, itemId: string): BudgetHook {
  let hasWarned = false;
  return {
    beforeTurn: () => getRunBudgetStop(state, budget) ?? getItemBudgetStop(state, budget, itemId),
    afterTurn() {
      const now = Date.now();
      const nearLimit = [
        findTightestLimit(state.spending.getTotal(now), budget.run),
        findTightestLimit(state.getItemSpending(itemId).getTotal(now), budget.item),
      ].find(({ usedShare }) => usedShare >= WARNING_SHARE);
      if (hasWarned || !nearLimit) return undefined;
      hasWarned = true;
      return {
        say: `The budget of ${MEASURE_NAMES[nearLimit.measure]} is nearly used up. Do what matters most, then call finish.`,
      };
    },
  };
}
