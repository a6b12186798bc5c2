import { quote } from "shlex";
import { countProblems } from "../../core/diagnostics.ts";
import type { CheckResult } from "../../core/evidence.ts";
import { type Check, type CheckFunction, type CommandCheck, describeCheck } from "../../core/plan.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { formatList, truncateMiddle } from "../../core/text.ts";
import type { Shell } from "../../sandbox/sandbox.ts";
import type { WorkingCopy } from "../../workspace/working-copy.ts";
import type { PackageIntegrityReport } from "../packages.ts";
import type { Protection } from "../protection.ts";
import { type CheckShell, openCheckShell } from "./check-shell.ts";
import { type CheckRun, type CheckStatus, evaluateExecution, executeCommand, getTimeoutMs } from "./command-check.ts";
import { findEarlyExit } from "./early-exit.ts";
import { runMetricCheck } from "./metric-check.ts";
import { runFunctionCheck, runSchemaCheck } from "./other-checks.ts";
import { isReadOnlyCheck, runsOtherCode } from "./read-only-checks.ts";
import { parseWithAll } from "./reports.ts";
import { countTests, findEmptyTest, type TestReport } from "./test-counts.ts";

const MAX_STORED_OUTPUT_CHARS = 8000;

/** The result of one execution of a check, before its test counts are compared with the earlier ones. */
export interface ExecutionResult extends Omit<CheckResult, "item"> {
  report?: TestReport;
}

export interface ExecutorOptions {
  workingCopy: WorkingCopy;
  functions: Record<string, CheckFunction>;
  onCheck?(description: string): void;
}

export interface ExecutionRequest {
  snapshot: SnapshotId;
  protection: Protection;
  signal: AbortSignal;
  maxTimeoutMs?: number;
  inspectPackages(): PackageIntegrityReport;
  /** Whether a check that does not print its test counts is run again to get them. */
  counts: "always" | "if-passed";
  /** The checks that reported tests before the work. */
  expectsCounts(index: number): boolean;
}

type Step = [index: number, check: Check];

/** Executes checks in order, once, on any snapshot. This is the only place that decides where a check runs. */
export class CheckExecutor {
  /** By hidden paths. These shells stay open, because starting one costs more than a read-only check. */
  readonly #readOnlyShells = new Map<string, Shell>();

  constructor(private readonly options: ExecutorOptions) {}

  /** Hidden checks get their own shell, in which the visible checks before them run again for their writes. */
  async execute(checks: Check[], request: ExecutionRequest): Promise<ExecutionResult[]> {
    const { protection } = request;
    const steps = [...checks.entries()];
    const hiddenSteps = steps
      .slice(0, checks.findLastIndex(({ hidden }) => hidden) + 1)
      .filter(
        ([, check]) => check.hidden || ("run" in check && !isReadOnlyCheck(check, protection.getDependencies(check))),
      );
    const visible = await this.#executeInShell(
      steps.filter(([, { hidden }]) => !hidden),
      protection.access.hidden,
      request,
    );
    const hidden = await this.#executeInShell(hiddenSteps, [], request);
    return steps.flatMap(([index]) => visible.get(index) ?? hidden.get(index) ?? []);
  }

  async #executeInShell(
    steps: Step[],
    hiddenPaths: string[],
    request: ExecutionRequest,
  ): Promise<Map<number, ExecutionResult>> {
    const results = new Map<number, ExecutionResult>();
    if (steps.length === 0) return results;
    const { workingCopy, onCheck } = this.options;
    const { sandbox } = workingCopy;
    const { snapshot, protection, signal, maxTimeoutMs } = request;
    const running = steps.filter(([, check]) => !isReadOnlyCheck(check, protection.getDependencies(check)));
    const packages = running.length > 0 ? request.inspectPackages() : { modified: [], unmanaged: [] };
    const integrityError = getIntegrityError(packages, sandbox.kind === "bubblewrap");
    const needsOwnShell = !integrityError && running.some(([, check]) => "run" in check);
    await workingCopy.withSnapshot(snapshot, async () => {
      const dependencies = steps.map(([, check]) => protection.getDependencies(check));
      const removedPaths = packages.unmanaged;
      const { shell, isStale, exposesHistory } = needsOwnShell
        ? await openCheckShell({ workingCopy, protection, snapshot, dependencies, hiddenPaths, removedPaths, signal })
        : this.#getReadOnlyShell(hiddenPaths);
      const error =
        integrityError ?? (isStale ? "stale caches could not be removed; make their directories writable" : undefined);
      try {
        for (const [index, check] of steps) {
          onCheck?.(check.hidden ? "a hidden check" : describeCheck(check));
          const startedAt = performance.now();
          const checkRun = {
            check: maxTimeoutMs ? { ...check, timeoutMs: Math.min(maxTimeoutMs, getTimeoutMs(check)) } : check,
            dependencies: protection.getDependencies(check),
            tree: protection.tree,
            snapshot,
            sandbox,
            shell,
            signal,
          };
          let status: CheckStatus & { report?: TestReport } = error
            ? { outcome: "failed", reason: error, cause: { kind: "package-integrity" }, output: "" }
            : await this.#executeCheck(checkRun, request, index);
          signal.throwIfAborted();
          if (!error && status.outcome !== "passed" && removedPaths.length > 0) {
            const reason = `${status.reason}; it ran without ${formatList(removedPaths, 3)}, which no installer put there`;
            status = { ...status, reason, cause: { kind: "package-integrity" } };
          }
          if (exposesHistory && runsOtherCode(checkRun.dependencies)) status = withholdOutput(status);
          results.set(index, {
            ...status,
            check,
            output: truncateMiddle(sandbox.options.redact(status.output), MAX_STORED_OUTPUT_CHARS),
            tests: status.report?.counts,
            problems: status.outcome === "failed" && !status.samples ? countProblems(status.output) : undefined,
            ms: Math.round(performance.now() - startedAt),
          });
        }
      } finally {
        if (needsOwnShell) await shell.close();
      }
    });
    return results;
  }

  #getReadOnlyShell(hidden: string[]): CheckShell {
    const key = hidden.join("\0");
    const shell =
      this.#readOnlyShells.get(key) ??
      this.options.workingCopy.sandbox.shell({ readOnly: ["."], hidden, discardWrites: true });
    this.#readOnlyShells.set(key, shell);
    return { shell, isStale: false, exposesHistory: false };
  }

  async #executeCheck(checkRun: CheckRun, request: ExecutionRequest, index: number): Promise<CheckStatus> {
    const { check } = checkRun;
    if ("file" in check) return runSchemaCheck({ ...checkRun, check });
    if ("use" in check) {
      const { workingCopy, functions } = this.options;
      // A function writes to the working copy itself.
      return runFunctionCheck({ ...checkRun, check }, functions).finally(() => workingCopy.resetTo(request.snapshot));
    }
    if (check.metric) return runMetricCheck({ ...checkRun, check: { ...check, metric: check.metric } });
    return runCommandCheck({ ...checkRun, check }, request.counts, request.expectsCounts(index));
  }
}

async function runCommandCheck(
  checkRun: CheckRun<CommandCheck>,
  counts: ExecutionRequest["counts"],
  expectsCounts: boolean,
): Promise<CheckStatus & { report?: TestReport }> {
  const { check, dependencies } = checkRun;
  if (check.junit) await executeCommand(checkRun, `rm -f -- ${quote(check.junit)}`);
  const execution = await executeCommand(checkRun);
  const status = evaluateExecution(checkRun, execution);
  const hasPassed = status.outcome === "passed";
  if (isReadOnlyCheck(check, dependencies)) return status;
  if (!hasPassed && counts === "if-passed") {
    const parsers = dependencies.suites.flatMap(({ runner }) => runner.parseReport ?? []);
    return { ...status, report: { counts: parseWithAll(parsers, execution.output), isAuthoritative: true } };
  }
  const exitingFile = hasPassed && (await findEarlyExit(checkRun));
  if (exitingFile) {
    const reason = `${exitingFile} ended the process before the check had finished`;
    return { ...status, outcome: "failed", reason, cause: { kind: "early-exit" } };
  }
  const report = await countTests(checkRun, execution, expectsCounts);
  const emptyTest = hasPassed && (await findEmptyTest(checkRun));
  if (!emptyTest) return { ...status, report };
  const reason = `${emptyTest} tests nothing; have it call the code and assert on the result`;
  return { ...status, report, outcome: "failed", reason, cause: { kind: "empty-test" } };
}

/** Without an overlay, removing an unmanaged package for a check would delete it permanently. */
function getIntegrityError({ modified, unmanaged }: PackageIntegrityReport, hasOverlay: boolean): string | undefined {
  if (modified.length > 0)
    return `${formatList(modified, 3)} changed, and changes to installed packages are not part of the work. Install the package again, and change the project's own files instead`;
  return unmanaged.length > 0 && !hasOverlay
    ? `no installer put ${formatList(unmanaged, 3)} there; remove or install it`
    : undefined;
}

/** The model's code could have printed a hidden check's files from git's history. */
function withholdOutput<Status extends CheckStatus>(status: Status): Status {
  const output = "[Not shown: this item's checks can read git's history, which may contain hidden checks.]";
  if (status.cause?.kind !== "output-mismatch") return { ...status, output };
  const { kind, expected } = status.cause;
  return { ...status, output, reason: `it must print "${expected}"`, cause: { kind, expected } };
}
