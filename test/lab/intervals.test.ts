import fc from "fast-check";
import { expect, test } from "vitest";
import { computeCriticalT } from "../../src/core/statistics.ts";
import { estimateRateDifference, jackknife } from "../../src/lab/stats/intervals.ts";

const pairedT = (differences) =>
  jackknife(
    differences.map((each) => [each, 1]),
    ([total, count]) => total / count,
  );
const repeated = (value, count) => Array(count).fill(value);

test.each([
  [1, 12.7062],
  [2, 4.3027],
  [5, 2.5706],
  [10, 2.2281],
  [29, 2.0452],
  [120, 1.9799],
])("Student's 95%% point at %i degrees of freedom is %f", (freedom, tabled) => {
  expect(computeCriticalT(freedom)).toBeCloseTo(tabled, 4);
});

test("Student's sleep data give the textbook paired t interval", () => {
  const { value, low, high } = pairedT([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]);
  expect([value, low, high].map((each) => each.toFixed(4))).toEqual(["1.5800", "0.7001", "2.4599"]);
});

test("rates agree with Bonett and Price's formula for a 2×2 table", () => {
  // Of 21 pairs, 1 and 7 disagree: (2 - 8) / 23 ± 1.96 √((2/23 + 8/23 - (6/23)²) / 23).
  const { value, low, high } = estimateRateDifference([1, ...repeated(-1, 7), ...repeated(0, 13)]);
  expect([value, low, high].map((each) => each.toFixed(3))).toEqual(["-0.286", "-0.508", "-0.013"]);
});

test("tasks that all agree leave room for an effect, and less as they grow many", () => {
  const [few, many] = [5, 500].map((count) => estimateRateDifference(repeated(0, count)));
  expect(few).toEqual({ value: 0, low: -few.high, high: expect.closeTo(0.396, 3) });
  expect(many.high).toBeCloseTo(0.0055, 4);
});

test("one task gives no interval, and a ratio to nothing gives no estimate", () => {
  expect(pairedT([3])).toEqual({ value: 3 });
  expect(jackknife(repeated([5, 0], 3), ([tokens, solved]) => tokens / solved)).toBeUndefined();
});

test("between two equal arms, about 1 interval in 20 or fewer excludes zero", () => {
  const coin = fc.noBias(fc.integer({ min: 0, max: 1 }));
  const experiments = fc.sample(fc.array(fc.tuple(coin, coin), { minLength: 20, maxLength: 20 }), {
    numRuns: 2000,
    seed: 1,
  });
  const intervals = experiments.map((pairs) => estimateRateDifference(pairs.map(([one, other]) => one - other)));
  const wrong = intervals.filter(({ low, high }) => low > 0 || high < 0).length / experiments.length;
  expect(wrong).toBeGreaterThan(0.02);
  expect(wrong).toBeLessThan(0.06);
});
