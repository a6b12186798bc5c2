// Parses test counts from the output of runners. Each parser returns undefined if its runner's report is absent.

import type { TestCounts } from "../../core/evidence.ts";
import { sumBy } from "../../core/sum.ts";

export type ReportParser = (output: string) => TestCounts | undefined;

const countMatches = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

/** The sum of the numbers that the pattern's first group captures. */
const sumCaptures = (text: string, pattern: RegExp): number =>
  sumBy([...text.matchAll(pattern)], ([, number]) => Number(number));

const createCounts = (passed: number, failed: number, skipped: number, incomplete: boolean): TestCounts =>
  incomplete ? { passed, failed, skipped, incomplete } : { passed, failed, skipped };

export const sumCounts = (all: TestCounts[]): TestCounts =>
  all.reduce(
    (a, b) =>
      createCounts(a.passed + b.passed, a.failed + b.failed, a.skipped + b.skipped, !!(a.incomplete || b.incomplete)),
    createCounts(0, 0, 0, false),
  );

/** For runners that end with a line such as "1 failed, 2 passed". */
function createSummaryParser(line: RegExp, isIncomplete: (output: string) => boolean): ReportParser {
  return (output) => {
    const summary = output.match(line)?.join("\n");
    if (summary === undefined) return undefined;
    return createCounts(
      sumCaptures(summary, /(\d+) (x?passed|passing|expected fail)/g),
      sumCaptures(summary, /(\d+) (failed|failing|error)/g),
      sumCaptures(summary, /(\d+) (skipped|xfailed|todo|pending|ignored)/g),
      isIncomplete(output),
    );
  };
}

export const parsePytest = createSummaryParser(
  /^(=+ )?((\d+ [a-z ]+, )*\d+ [a-z ]+|no tests ran) in [\d.]+ ?s.*$/gm,
  (output) => /^!+ .*(Exit|Interrupt)|\d+ errors? in [\d.]+s|^SUBFAIL/m.test(output),
);

export const parseJest = createSummaryParser(/^Tests: +.*\d+ total$|^No tests found/gm, (output) =>
  output.includes("Test suite failed to run"),
);

export const parseVitest = createSummaryParser(/^ +Tests {2}(\d.*\(\d+\)|no tests)$|^No test files found/gm, (output) =>
  /Failed Suites \d/.test(output),
);

export const parseMocha = createSummaryParser(/^ {2}\d+ (passing \(.*\)|failing|pending)$/gm, (output) =>
  /" hook\b/.test(output),
);

export const parseCargoTest: ReportParser = (output) => {
  const unfinished = countMatches(output, /^running \d+ tests?$/gm) > countMatches(output, /^test result: /gm);
  return createSummaryParser(/^test result: .*$|^running \d+ tests?$/gm, () => unfinished)(output);
};

export const parseUnittest: ReportParser = (output) => {
  const runs = [...output.matchAll(/^Ran (\d+) tests? in .*\n+(?:OK|FAILED|NO TESTS RAN)(.*)/gm)];
  if (runs.length === 0) return undefined;
  const hasLoadError = /_FailedTest|^ERROR: (setUp|tearDown)(Class|Module)/m.test(output);
  return sumCounts(
    runs.map(([, ran, details = ""]) => {
      const skipped = sumCaptures(details, /(?:skipped|expected failures)=(\d+)/g);
      const problems = sumCaptures(details, /(?:\(|, )(?:failures|errors|unexpected successes)=(\d+)/g);
      const executed = Math.max(0, Number(ran) - skipped);
      // Each failing subtest is listed, so there can be more problems than tests.
      const failed = hasLoadError ? problems : Math.min(executed, problems);
      return createCounts(Math.max(0, executed - failed), failed, skipped, hasLoadError);
    }),
  );
};

export const parseGoTest: ReportParser = (output) => {
  const text = output.replace(/^\{"Time".*?"Output":"(.*)\\n".*\}$/gm, (_, line: string) =>
    line.replaceAll("\\t", "\t"),
  );
  const unbuilt = countMatches(text, /^FAIL\s.*\[(build|setup) failed\]/gm);
  const packages = countMatches(text, /^ok\s+\S+\s+[\d(]/gm);
  const onlyEmpty = packages === 0 && !/^FAIL/m.test(text) && text.includes("[no test files]");
  if (!/^(=== RUN|PASS$)/m.test(text) && unbuilt === 0 && !onlyEmpty) return undefined;
  // A result follows the test's own output on the same line if that has no final newline. Subtest names contain "/".
  const countResults = (status: string): number =>
    countMatches(text, new RegExp(`--- ${status}: [^\\s/]+ \\([\\d.]+s\\)$`, "gm"));
  const stoppedEarly = unbuilt > 0 || packages > countMatches(text, /^PASS$/gm);
  return createCounts(
    countResults("PASS"),
    countResults("FAIL") + unbuilt,
    countMatches(text, /--- SKIP: /g),
    stoppedEarly,
  );
};

/** node:test reports a file as one test if the file produced no results. */
export const listFilesWithoutResults = (output: string): string[] =>
  [...output.matchAll(/^(?:ok \d+ -|✔) (.+\.[cm]?[jt]sx?)(?: \([\d.]+ms\))?$/gm)].map(([, file = ""]) => file);

export const parseNodeTest: ReportParser = (output) => {
  if (!/^[#ℹ] tests \d+\n[#ℹ] suites \d+$/m.test(output)) return undefined;
  const sumField = (names: string): number => sumCaptures(output, new RegExp(`^[#ℹ] (?:${names}) (\\d+)$`, "gm"));
  const unloaded = /^(not ok \d+ -|✖) .+\.[cm]?[jt]sx?( \(.*\))?$/m.test(output);
  const failed = sumField("fail|cancelled");
  return createCounts(sumField("pass"), failed, sumField("skipped|todo"), unloaded && failed > 0);
};

export const parseTap: ReportParser = (output) => {
  const planned = /^1\.\.\d+( +#.*)?$/m.test(output);
  if (!planned && !/^TAP version \d+$/m.test(output)) return undefined;
  const results = output.match(/^(not )?ok( .*)?$/gm) ?? [];
  const executed = results.filter((line) => !/# *(skip|todo)/i.test(line));
  const failed = executed.filter((line) => line.startsWith("not")).length;
  const isIncomplete = !planned || results.length < sumCaptures(output, /^1\.\.(\d+)/gm) || /^Bail out!/m.test(output);
  return createCounts(executed.length - failed, failed, results.length - executed.length, isIncomplete);
};

export const parseJunit: ReportParser = (output) => {
  const xml = output.replace(/<!\[CDATA\[[\s\S]*?\]\]>|<!--[\s\S]*?-->/g, "");
  if (!/<testsuites?[\s/>]/.test(xml)) return undefined;
  const cases = xml.split(/<testcase(?=[\s/>])/).slice(1);
  const failed = cases.filter((body) => /<(failure|error)[\s/>]/.test(body)).length;
  const skipped = cases.filter((body) => /<skipped[\s/>]/.test(body) && !/<(failure|error)[\s/>]/.test(body)).length;
  return createCounts(cases.length - failed - skipped, failed, skipped, /<error[\s/>]/.test(xml));
};

/** For runners whose last line has the total number of tests, and the numbers that failed or were skipped. */
function createTotalParser(line: RegExp, all: RegExp, failures: RegExp, skips: RegExp): ReportParser {
  return (output) => {
    const summary = output.match(line)?.join("\n");
    if (summary === undefined) return undefined;
    const [failed, skipped] = [sumCaptures(summary, failures), sumCaptures(summary, skips)];
    return createCounts(Math.max(0, sumCaptures(summary, all) - failed - skipped), failed, skipped, false);
  };
}

const parseRspecOrMinitest = createTotalParser(
  /^\d+ (examples?|runs, \d+ assertions), \d+ failures?\b.*/gm,
  /^(\d+)/gm,
  /(\d+) (failure|error)s?\b(?! occurred)/g,
  /(\d+) (pending|skips)/g,
);
const parsePhpunit = createTotalParser(
  /^(OK \(\d+ tests?, \d+ assertion|Tests: \d+, Assertions: ).*/gm,
  /^(?:OK \(|Tests: )(\d+)/gm,
  /(?:Failures|Errors): (\d+)/g,
  /(?:Skipped|Incomplete): (\d+)/g,
);
const parseCtest = createTotalParser(
  /^\d+% tests passed\b.*/gm,
  /out of (\d+)/g,
  /(\d+) tests failed/g,
  /(\d+) skipped/g,
);

const parseExUnit = createTotalParser(
  /^(\d+ (doctests?|propert(y|ies)|tests?), )+\d+ failures?\b.*/gm,
  /(\d+) (doctest|propert|test)/g,
  /(\d+) (failure|invalid)/g,
  /(\d+) (skipped|excluded)/g,
);
const parseDotnet = createTotalParser(
  /^(Passed|Failed)! +- Failed: .*/gm,
  /Total: +(\d+)/g,
  /Failed: +(\d+)/g,
  /Skipped: +(\d+)/g,
);
const parseDeno = createSummaryParser(/^(ok|FAILED) \| \d+ passed.*/gm, () => false);

/** Parses the totals in the opening tags of JUnit reports. */
export const parseJunitTotals = createTotalParser(
  /<testsuite .*/g,
  / tests="(\d+)/g,
  / (?:failures|errors)="(\d+)/g,
  / skipped="(\d+)/g,
);

/** Returns the sum of the reports that `parsers` find in `output`. */
export function parseWithAll(parsers: Iterable<ReportParser>, output: string): TestCounts | undefined {
  const reports = [...new Set(parsers)].flatMap((parse) => parse(output) ?? []);
  return reports.length > 0 ? sumCounts(reports) : undefined;
}

/** For a command in which tracing found no known runner. */
export const parseAnyReport: ReportParser = (output) =>
  parseWithAll(
    [
      parsePytest,
      parseUnittest,
      parseNodeTest,
      parseJest,
      parseVitest,
      parseMocha,
      parseCargoTest,
      parseRspecOrMinitest,
      parsePhpunit,
      parseCtest,
      parseExUnit,
      parseDotnet,
      parseDeno,
    ],
    output,
  ) ??
  parseTap(output) ??
  parseJunit(output);
