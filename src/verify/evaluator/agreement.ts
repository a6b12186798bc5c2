import type { ReviewDecision } from "./review.ts";

/** The user's and the evaluator's verdicts on one case. */
export interface Comparison {
  id: string;
  expected: ReviewDecision["verdict"];
  /** Absent if the evaluator gave no verdict, which counts as a failure. */
  given?: ReviewDecision["verdict"];
  reasons: string;
}

export interface Agreement {
  cases: number;
  accuracy: number;
  /** Cohen's kappa: 0 is chance, and 1 is perfect agreement. Null if every verdict of both sides is the same. */
  kappa: number | null;
  wronglyPassed: number;
  wronglyFailed: number;
  noVerdict: number;
  disagreements: Comparison[];
}

export function computeAgreement(comparisons: Comparison[]): Agreement {
  const cases = comparisons.length;
  const count = (test: (comparison: Comparison) => boolean): number => comparisons.filter(test).length;
  const disagreements = comparisons.filter(({ expected, given = "fail" }) => expected !== given);
  const accuracy = (cases - disagreements.length) / cases;
  const userPasses = count(({ expected }) => expected === "pass") / cases;
  const evaluatorPasses = count(({ given }) => given === "pass") / cases;
  const chance = userPasses * evaluatorPasses + (1 - userPasses) * (1 - evaluatorPasses);
  const wronglyPassed = disagreements.filter(({ given }) => given === "pass").length;
  return {
    cases,
    accuracy,
    kappa: chance === 1 ? null : (accuracy - chance) / (1 - chance),
    wronglyPassed,
    wronglyFailed: disagreements.length - wronglyPassed,
    noVerdict: count(({ given }) => given === undefined),
    disagreements,
  };
}
