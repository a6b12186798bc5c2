// The progress of `metric` and `foreach` items, as every view shows it.
import { getMetricCheck } from "../core/metric.ts";
import type { Item, Metric } from "../core/plan.ts";
import { sumBy } from "../core/sum.ts";
import type { Measurement } from "./metric-history.ts";
import type { RunState } from "./run-state.ts";
import type { ItemState } from "./work-state.ts";

export interface MetricProgress extends Pick<Metric, "direction" | "target"> {
  /** The measuring command. */
  run: string;
  baseline?: number;
  best?: number;
  /** Oldest first. `at` is in milliseconds since 1970. */
  history: Pick<Measurement, "at" | "outcome" | "value" | "summary" | "reason">[];
}

export interface ForeachProgress {
  /** The id and task of the `foreach` item. The item of each value has this id as its `parent`. */
  id: string;
  do: string;
  total: number;
  /** The number of values in each state. */
  counts: Record<ItemState, number>;
  /** Estimated from the values that have finished. Absent until one has, and once none remains. */
  remainingMs?: number;
}

export function getMetricProgress({ work }: RunState, item: Item): MetricProgress | undefined {
  const check = getMetricCheck(item);
  if (!check) return undefined;
  const { baseline, best, measurements = [] } = work.records.get(item.id)?.metric ?? {};
  return {
    run: check.run,
    direction: check.metric.direction,
    target: check.metric.target,
    baseline: baseline?.value,
    best: best?.value,
    history: measurements.map(({ at, outcome, value, summary, reason }) => ({ at, outcome, value, summary, reason })),
  };
}

/** Returns one entry for each `foreach` item whose values are known. */
export function listForeachProgress(state: RunState): ForeachProgress[] {
  const { work } = state;
  return work.declaredPlan.items.flatMap((template) => {
    const instances = work.getInstances(template.id);
    if (!instances) return [];
    const counts = { todo: 0, active: 0, verified: 0, unproven: 0, blocked: 0, failed: 0 };
    for (const instance of instances) counts[work.getItemState(instance)] += 1;
    const finished = instances.filter(({ id }) => {
      const record = work.records.get(id);
      return record?.lastSession && (record.accepted || record.parked);
    });
    const meanMs = sumBy(finished, ({ id }) => state.getItemSpending(id).getTotal().ms) / finished.length;
    const remainingMs = (meanMs * (counts.todo + counts.active)) / (state.opened?.settings.parallel ?? 1);
    return {
      id: template.id,
      do: template.do,
      total: instances.length,
      counts,
      remainingMs: Math.round(remainingMs) || undefined,
    };
  });
}
