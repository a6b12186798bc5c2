import fc from "fast-check";
import { expect, test } from "vitest";
import { computeMetricValue, computeNoiseMargin } from "../../src/core/metric.ts";
import { parseLastNumber } from "../../src/verify/execution/metric-check.ts";

test.each([
  ["12 files\ntook 3.5ms\n", 3.5],
  ["loss: -1.5e-3", -0.0015],
  ["TOTAL 1,234,567 bytes", 1234567],
  ["coverage 81%.", 81],
  ["score .75", 0.75],
  ["run-3", 3],
  ["7 errors in utf8 (v1.2.3)", 7],
  ["no number", undefined],
])("the last number in %j is %s", (text, expected) => expect(parseLastNumber(text)).toBe(expected));

test("equal samples have their exact value and no noise", () => {
  expect(computeMetricValue([0.1, 0.1, 0.1])).toBe(0.1);
  expect(computeNoiseMargin([0.1, 0.1, 0.1], [0.09])).toBe(0);
});

test.each([2, 3, 5, 10])("with %i samples, noise is a gain in under 5% of runs of five attempts", (sampleCount) => {
  const runCount = 1000;
  const noise = fc.sample(fc.noBias(fc.nat(1e6)), { seed: 1, numRuns: runCount * 6 * sampleCount });
  const measure = () => noise.splice(-sampleCount);
  const isGain = (baseline, samples) =>
    computeMetricValue(baseline) - computeMetricValue(samples) > computeNoiseMargin(baseline, samples);
  const runs = Array.from({ length: runCount }, () => Array.from({ length: 6 }, measure));
  const runsWithGain = runs.filter(([baseline, ...attempts]) => attempts.some((samples) => isGain(baseline, samples)));
  expect(runsWithGain.length / runCount).toBeLessThan(0.05);
  expect(isGain([100, 102, 98], [80, 82, 78])).toBe(true);
});
