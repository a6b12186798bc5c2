// Exit code 0 shows only that nothing failed, so the tests that ran are counted as positive evidence.
import { quote } from "shlex";
import type { TestCounts } from "../../core/evidence.ts";
import type { CommandCheck } from "../../core/plan.ts";
import { formatCount } from "../../core/text.ts";
import type { Suite } from "../check-files/dependencies.ts";
import { isLibraryImport, listImports } from "../check-files/references.ts";
import { FILTER_OPTION } from "../check-files/tools.ts";
import { formatCommand } from "../shell/commands.ts";
import { type CheckRun, type Execution, executeCommand, executeInContext, hasNewLines } from "./command-check.ts";
import * as reports from "./reports.ts";

/** What one execution of a check shows about its tests. */
export interface TestReport {
  counts?: TestCounts;
  /** The counts come from a runner that the check is known to start, or from TAP or JUnit. */
  isAuthoritative: boolean;
  /** The skipped tests are explained by the tests' own markers or by a filter, and not by the code under test. */
  explainsSkips?: boolean;
}

const MISSING_REPORT: TestCounts = { passed: 0, failed: 0, skipped: 0, incomplete: true };
const SKIP_MARKER = /skip|xfail|todo|ignore|no_run|pending|expectedFailure|\bx(it|describe|test)\b|\.(only|runIf)\b/i;
const RAISES_SKIP = /SkipTest|pytest\b.*\b(skip|xfail|importorskip)\b|_pytest\b/;
const ASSERTION_TERM =
  /assert|expect|raise|should|throw|panic|unwrap|fail|error|fatal|check|subprocess|exec|>>>|\bt\.\w/i;

/** Counts the tests of `execution`. `expectsCounts`: the check reported tests before the work. */
export async function countTests(
  checkRun: CheckRun<CommandCheck>,
  execution: Execution,
  expectsCounts: boolean,
): Promise<TestReport | undefined> {
  const report = await readReport(checkRun, execution, expectsCounts);
  if (!report?.counts) return report;
  const { tree, dependencies } = checkRun;
  const hasFilter = dependencies.suites.some(({ invocation }) =>
    invocation.words.some((word) => FILTER_OPTION.test(word)),
  );
  // node:test reports a file that ended before its first result as one passing test.
  const endedEarly = reports.listFilesWithoutResults(execution.output).some((name) =>
    dependencies.suites.some(({ invocation }) => {
      const source = tree.readText(tree.resolvePath(invocation.cwd, name) ?? ".", checkRun.snapshot);
      return !hasFilter && source.includes("node:test") && /^(await )?(test|it|describe)\(/m.test(source);
    }),
  );
  if (endedEarly) return { ...report, counts: { ...report.counts, incomplete: true } };
  if (report.counts.skipped === 0 || hasFilter) return { ...report, explainsSkips: true };
  return {
    ...report,
    explainsSkips: !(await hasNewLines(checkRun, /\.py$/, RAISES_SKIP)) && (await hasSkipMarkers(checkRun)),
  };
}

async function hasSkipMarkers({ tree, snapshot, dependencies }: CheckRun): Promise<boolean> {
  const { suites, files } = dependencies;
  if (suites.every(({ tests }) => tests.length === 0)) return true;
  const changed = (await tree.snapshots.changes(tree.id, snapshot)).map(({ path }) => path);
  const changedTests = changed.filter(
    (path) => suites.some(({ runner }) => runner.tests.test(path)) || path.endsWith(".rs"),
  );
  return [...files.keys(), ...changedTests].some((path) => SKIP_MARKER.test(tree.readText(path, snapshot)));
}

async function readReport(
  checkRun: CheckRun<CommandCheck>,
  { ending, exitCode, output }: Execution,
  expectsCounts: boolean,
): Promise<TestReport | undefined> {
  const { check, dependencies } = checkRun;
  const { suites, reportDirectories } = dependencies;
  if (check.junit) {
    const xml = (await executeCommand(checkRun, `cat -- ${quote(check.junit)}`)).output;
    return { counts: reports.parseJunit(xml) ?? MISSING_REPORT, isAuthoritative: true };
  }
  if (ending !== "exited" || suites.some(({ invocation }) => invocation.mayFail)) return undefined;
  if (suites.length === 0) {
    const command = `grep -rhosm1 --include='TEST-*.xml' '<testsuite [^>]*' ${[...reportDirectories].map(quote).join(" ")}`;
    const written =
      reportDirectories.size > 0 && reports.parseJunitTotals((await executeCommand(checkRun, command)).output);
    if (written) return { counts: written, isAuthoritative: true };
    const isAuthoritative = (reports.parseTap(output) ?? reports.parseJunit(output)) !== undefined;
    return { counts: reports.parseAnyReport(output), isAuthoritative };
  }

  let counts = reports.parseWithAll(
    suites.flatMap(({ runner }) => runner.parseReport ?? []),
    output,
  );
  // An editable script may now start another runner than the one that was traced.
  const otherCounts =
    !counts && suites.some(({ invocation }) => invocation.isIndirect) && reports.parseAnyReport(output);
  if (otherCounts) return { counts: otherCounts, isAuthoritative: true };
  const unconditional = suites.filter(({ invocation }) => !invocation.isConditional);
  // A conditional suite must have run, if nothing else can have reported the earlier counts.
  const isInferred = unconditional.length === 0 && !counts && expectsCounts;
  for (const suite of isInferred ? suites.slice(0, 1) : unconditional) {
    if (suite.runner.parseReport?.(output)) continue;
    const rerun = await runVerbosely(checkRun, suite);
    const suiteCounts = rerun && suite.runner.parseReport?.(rerun.output);
    const endedSilently = !suiteCounts && rerun !== undefined && (rerun.exitCode === 0 || exitCode !== 0);
    if (isInferred && !endedSilently) return undefined;
    if (suiteCounts || endedSilently)
      counts = reports.sumCounts([suiteCounts ?? MISSING_REPORT, ...(counts ? [counts] : [])]);
  }
  return { counts, isAuthoritative: true };
}

/** Runs a suite by itself, because quiet options, a pipe or a redirection hid its report. */
function runVerbosely(checkRun: CheckRun<CommandCheck>, { runner, invocation }: Suite): Promise<Execution | undefined> {
  const { words, launcher = words } = invocation;
  const { makeVerbose = (unchanged): string[] => unchanged } = runner;
  // A script's arguments are not the runner's, so options can only be removed.
  const command = runner.command.test(formatCommand(invocation))
    ? [...launcher.slice(0, -words.length), ...makeVerbose(words)]
    : makeVerbose(launcher).filter((word) => launcher.includes(word));
  return executeInContext(checkRun, invocation, command);
}

export interface CountRequirement {
  /** The counts before the work. */
  before: TestCounts | undefined;
  /** Replaces the total of `before`. */
  minTests?: number;
  /** False if running no test is acceptable. */
  needsTests: boolean;
}

/** Returns why a check that exited with 0 has not shown that its tests pass, or undefined if it has. */
export function validateTestCounts(
  { counts, isAuthoritative, explainsSkips }: TestReport,
  { before, minTests, needsTests }: CountRequirement,
): string | undefined {
  // In an incomplete report, only the passes are certain to be tests.
  const minimum = minTests ?? (before ? before.passed + (before.incomplete ? 0 : before.failed) : 0);
  const requirement = minTests ? "must run" : "ran before";
  if (!counts)
    return minimum > 0 ? `it reported no test results, and ${formatCount(minimum, "test")} ${requirement}` : undefined;
  if (isAuthoritative && counts.failed > 0) return `it exited with 0, but ${formatCount(counts.failed, "test")} failed`;
  if (isAuthoritative && counts.incomplete) return "it exited with 0 before its tests had all run and been reported";
  const newSkips = counts.skipped - (before?.skipped ?? counts.skipped);
  const total = counts.passed + counts.failed;
  if (newSkips > 0 && (total < minimum || !explainsSkips)) return `${formatCount(newSkips, "test")} newly skipped`;
  if (total < minimum) return `${formatCount(total, "test")} ran, and ${minimum} ${requirement}`;
  return isAuthoritative && needsTests && total === 0 ? "no test ran" : undefined;
}

/** If tests are the work, returns a new test file that neither imports the project's code nor asserts anything. */
export async function findEmptyTest({ dependencies, tree, snapshot }: CheckRun): Promise<string | undefined> {
  const isEmpty = (path: string): boolean => {
    const text = tree.readText(path, snapshot);
    return !ASSERTION_TERM.test(text) && listImports(path, text).every((name) => isLibraryImport(path, name));
  };
  for (const { runner, tests } of dependencies.suites) {
    const changes = await tree.snapshots.changes(tree.id, snapshot);
    const added = changes.flatMap(({ path, kind }) => (kind === "added" && runner.tests.test(path) ? path : []));
    const named = added.find((path) => dependencies.operands.has(path) && isEmpty(path));
    const empty = named ?? (tests.length === 0 && added.every(isEmpty) ? added[0] : undefined);
    if (empty) return empty;
  }
  return undefined;
}
