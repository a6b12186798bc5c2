import { computeCriticalT } from "../../core/statistics.ts";
import { sum } from "../../core/sum.ts";

/** An estimate with its 95% interval, which is absent where the data cannot give one. */
export interface Estimate {
  value: number;
  low?: number;
  high?: number;
}

const Z = 1.959963984540054;

export const mean = (values: number[]): number => sum(values) / values.length;

/**
 * Returns the mean of per-task rate differences with Bonett and Price's adjusted interval, which adds one win for each
 * arm. Identical results therefore give a narrow interval only with many tasks.
 */
export function estimateRateDifference(differences: number[]): Estimate {
  const adjusted = [...differences, 1, -1];
  const center = mean(adjusted);
  const margin = Z * Math.sqrt(mean(adjusted.map((each) => (each - center) ** 2)) / adjusted.length);
  return { value: mean(differences), low: Math.max(-1, center - margin), high: Math.min(1, center + margin) };
}

/**
 * Estimates `statistic` of the column totals of `tasks`, with a leave-one-out t interval. For a mean of differences
 * this equals the paired t interval. Returns undefined if the statistic is not finite.
 */
export function jackknife(tasks: number[][], statistic: (totals: number[]) => number): Estimate | undefined {
  const totals = (tasks[0] ?? []).map((_, column) => sum(tasks.map((task) => task[column] ?? 0)));
  const value = statistic(totals);
  if (!Number.isFinite(value)) return undefined;
  const replicates = tasks.map((task) => statistic(totals.map((total, column) => total - (task[column] ?? 0))));
  if (tasks.length < 2 || !replicates.every(Number.isFinite)) return { value };
  const center = mean(replicates);
  const error = Math.sqrt((tasks.length - 1) * mean(replicates.map((each) => (each - center) ** 2)));
  const margin = computeCriticalT(tasks.length - 1) * error;
  return { value, low: value - margin, high: value + margin };
}

export const excludesZero = ({ low = 0, high = 0 }: Estimate): boolean => low > 0 || high < 0;
