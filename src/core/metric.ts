import type { Item, Metric, MetricCheck } from "./plan.ts";
import { computeCriticalT, computeMean } from "./statistics.ts";
import { sumBy } from "./sum.ts";

/** Two-sided, so noise passes for a gain in 1 attempt of 400, and in about 1 run of 80 before the plateau ends it. */
const CONFIDENCE = 0.995;

export const getMetricCheck = (item: Item): MetricCheck | undefined =>
  item.checks.find((check): check is MetricCheck => "run" in check && check.metric !== undefined);

/** Returns how much better `to` is than `from`; negative if it is worse. */
export const computeGain = ({ direction }: Pick<Metric, "direction">, from: number, to: number): number =>
  direction === "minimize" ? from - to : to - from;

export const reachesTarget = (metric: Metric, value: number): boolean =>
  metric.target !== undefined && computeGain(metric, metric.target, value) >= 0;

/** Returns the largest difference between the means of two sets of samples that noise explains (pooled t-test). */
export function computeNoiseMargin(left: number[], right: number[]): number {
  const degreesOfFreedom = left.length + right.length - 2;
  if (degreesOfFreedom < 1) return 0;
  const variance = (sumSquaredDeviations(left) + sumSquaredDeviations(right)) / degreesOfFreedom;
  return computeCriticalT(degreesOfFreedom, CONFIDENCE) * Math.sqrt(variance * (1 / left.length + 1 / right.length));
}

function sumSquaredDeviations(samples: number[]): number {
  const mean = computeMetricValue(samples);
  return sumBy(samples, (sample) => (sample - mean) ** 2);
}

export const isNoisy = (samples: number[]): boolean => new Set(samples).size > 1;

/** Returns the mean of `samples`, with no rounding error if they are all equal. */
export const computeMetricValue = (samples: number[]): number =>
  isNoisy(samples) ? computeMean(samples) : (samples[0] ?? Number.NaN);

/** Formats an integer in full, and any other number to six significant digits. */
export const formatMetricValue = (value: number): string =>
  String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));

/** Formats a change as "161 → 152". */
export const formatChange = (from: number, to: number): string =>
  `${formatMetricValue(from)} → ${formatMetricValue(to)}`;
