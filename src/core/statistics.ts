import { sum } from "./sum.ts";

export const computeMean = (values: number[]): number => sum(values) / values.length;

/** Returns Student's two-sided critical value for `confidence`, by bisection on atan(t / √degreesOfFreedom). */
export function computeCriticalT(degreesOfFreedom: number, confidence = 0.95): number {
  let [low, high] = [0, Math.PI / 2];
  for (let step = 0; step < 50; step += 1) {
    const middle = (low + high) / 2;
    if (computeCoverage(middle, degreesOfFreedom) < confidence) low = middle;
    else high = middle;
  }
  return Math.sqrt(degreesOfFreedom) * Math.tan(low);
}

/** Returns P(|T| < t), a finite cosine series for integer degrees of freedom. */
function computeCoverage(angle: number, degreesOfFreedom: number): number {
  const odd = degreesOfFreedom % 2;
  let series = 0;
  for (let power = odd, term = Math.cos(angle) ** odd; power <= degreesOfFreedom - 2; power += 2) {
    series += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  return odd ? ((angle + Math.sin(angle) * series) * 2) / Math.PI : Math.sin(angle) * series;
}
