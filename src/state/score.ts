import { getProblemCount } from "../core/diagnostics.ts";
import type { CheckResult, ProblemChange } from "../core/evidence.ts";
import { sumBy } from "../core/sum.ts";

const PASSED_CHECK_SCORE = 1e6;

/** Ranks a candidate by the `results` of its item's checks: by passed checks, then passed tests, then fewest problems. */
export function computeScore(results: CheckResult[]): number {
  return sumBy(results, (result) =>
    result.outcome === "passed" ? PASSED_CHECK_SCORE : (result.tests?.passed ?? 0) + scoreProblems(result),
  );
}

/** Returns a number below 1. An incomplete count, such as the one error of a syntax error, ranks below any complete count. */
function scoreProblems(result: CheckResult): number {
  const problems = result.outcome === "failed" && !result.tests?.failed ? getProblemCount(result) : undefined;
  return problems ? (problems.incomplete ? 0 : 0.5) + 0.4 / (1 + problems.count) : 0;
}

/** Returns how the problem count of a visible check changed between two of its failures, if they are comparable. */
export function compareFailures(
  before: CheckResult | undefined,
  after: CheckResult | undefined,
): ProblemChange | undefined {
  if (!before || !after || after.check.hidden || JSON.stringify(before.check) !== JSON.stringify(after.check))
    return undefined;
  const [from, to] = [getProblemCount(before), getProblemCount(after)];
  if (!from || !to || from.incomplete !== to.incomplete || from.count === to.count) return undefined;
  return { from: from.count, to: to.count, unit: to.unit };
}
