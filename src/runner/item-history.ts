import type { Section } from "../agent/context/sections.ts";
import { formatMetricValue, getMetricCheck } from "../core/metric.ts";
import type { Item } from "../core/plan.ts";
import { truncateToLine } from "../core/text.ts";
import type { Measurement } from "../state/metric-history.ts";
import type { RunState } from "../state/run-state.ts";

const MAX_ATTEMPTS_SHOWN = 8;

/** Returns the prompt sections on `item`'s earlier attempts at its metric, and on the user's rejections of its work. */
export function getItemHistorySections({ work }: RunState, item: Item): Section[] {
  const { metric, reviewComments } = work.getRecord(item);
  const direction = getMetricCheck(item)?.metric.direction === "maximize" ? "higher" : "lower";
  const attempts = metric.measurements.filter(({ outcome }) => outcome !== "baseline").slice(-MAX_ATTEMPTS_SHOWN);
  return [
    { title: "Earlier attempts (do not repeat a discarded one)", body: attempts.map(formatAttempt) },
    {
      title: "Metric",
      body:
        metric.best &&
        `It is ${formatMetricValue(metric.best.value)} now. Make one change that gets it ${direction}. The change is measured, and kept only if it is better.`,
    },
    { title: "The user rejected earlier work on this item. Redo it as they say", body: reviewComments },
  ];
}

function formatAttempt({ outcome, value, summary = "", reason = "" }: Measurement): string {
  const result = value === undefined ? truncateToLine(reason, 80) : formatMetricValue(value);
  return `${truncateToLine(summary, 120)}: ${result}, ${outcome}`;
}
