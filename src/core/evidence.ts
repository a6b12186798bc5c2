import type { Check } from "./plan.ts";
import type { SnapshotId } from "./snapshot.ts";

export interface TestCounts {
  passed: number;
  failed: number;
  skipped: number;
  /** Some tests could not be loaded, or the runner stopped early, so the counts are a lower bound. */
  incomplete?: boolean;
}

/** How far from passing a check reports itself to be. Lower is better. */
export interface ProblemCount {
  count: number;
  /** A label to show after the number, such as "errors". */
  unit: string;
  /** The tool stopped early, as on a syntax error, so `count` is a lower bound. */
  incomplete?: boolean;
}

export interface ProblemChange {
  from: number;
  to: number;
  unit: string;
}

/** The machine-readable cause of a failure that the exit code alone does not explain. */
export type FailureCause =
  /** `actual` is absent if the check's output is withheld. */
  | { kind: "output-mismatch"; expected: string; actual?: string }
  | { kind: "test-count" | "early-exit" | "empty-test" | "package-integrity" };

export interface CheckResult {
  /** The id of the item that owns the check; absent for a guard. */
  item?: string;
  check: Check;
  /** `flaky`: it both passed and failed on one tree. */
  outcome: "passed" | "failed" | "timeout" | "flaky";
  /** One sentence for display, such as "exit 1" or "3 tests ran, and 5 ran before". Code must read `cause` instead. */
  reason?: string;
  cause?: FailureCause;
  exitCode?: number;
  /** Head and tail, at most 8,000 characters. A hidden check's output is shown to the user only. */
  output: string;
  tests?: TestCounts;
  /** Counted in the complete output of a check that failed. */
  problems?: ProblemCount;
  /** The numbers that a metric check printed. */
  samples?: number[];
  ms: number;
}

/** The results of checks on one snapshot. */
export interface Evidence {
  id: string;
  snapshot: SnapshotId;
  passed: boolean;
  results: CheckResult[];
  /** In stored evidence: the number of other items' passing checks, which are omitted from `results`. */
  othersPassed?: number;
  /** A hash of the user's check files. */
  checkers: string;
  /** `grants` is a hash of what the sandbox let the checks reach. */
  environment: { pawl: string; node: string; platform: string; sandbox: string; grants?: string };
}

/** Why passing checks count as evidence of an item's work. */
export type Proof =
  /** The checks fail without the work. */
  | "check"
  /** The checks passed before the work, and the added tests fail without it. */
  | "new-tests"
  /** A declared refactoring: files changed, and the original tests pass before and after. */
  | "refactor"
  | "metric"
  /** The user approved a change that the pass depends on. */
  | "approval";

/** The rules that the user can override with `pawl approve`. */
export type ApprovalRule =
  /** The checks fail with the original check files. */
  | "check-files"
  /** Changed check files run fewer tests. */
  | "fewer-tests"
  /** An assertion still passes with a different expected value. */
  | "vacuous-assertion"
  /** The checks fail without the new suppression comments. */
  | "suppression"
  /** Build output changed, and its source did not. */
  | "build-output"
  /** New source code repeats a test's literals, or refers to the test runner or a test file. */
  | "test-specific-code";

/** The rule that rejected a candidate. `check`: one of the item's own checks failed. */
export type RejectionRule = "check" | "regression" | "guard" | "evaluator" | ApprovalRule;

/** A change that a pass depends on, and that only the user can accept. */
export interface ApprovalRequest {
  rule: ApprovalRule;
  reason: string;
  /** The files to review. The whole change is the diff from `base` to `candidate`. */
  paths: string[];
  /** Identifies the change under review, so that a resubmission and its approval can be recognised. */
  changeHash: string;
  base: SnapshotId;
  candidate: SnapshotId;
  /** The worker's description of the change, which becomes the item's summary after approval. */
  summary?: string;
}
