import type { CheckResult, ProblemCount } from "./evidence.ts";
import { sum } from "./sum.ts";

/** Longer lines are data, not diagnostics. The limit also bounds the time of each pattern. */
const MAX_LINE_LENGTH = 1000;

/** `path:12:`, `path(12,3):`, `path: line 12`, ` --> path:12` and ESLint's `12:3  error`. */
const DIAGNOSTIC =
  /^(?:\s*--> |In )?[^\s:"'`]+\.\w+(?::\d+(?::\d+)?(?=[: ]|$)|\(\d+,\d+\):|:? line \d+)(?![:\d]* note:)|^\s+\d+:\d+\s+(?:error|warning)\s/;
/** A line that reports one failure without a location. */
const FAILURE_LINE = /^\W*(?:FAIL(?:ED)?|ERROR|error|not ok|[Mm]issing|MISSING|[Ww]ould reformat)\b|^\s*[✗✖×]/;
const ABORTED =
  /syntax ?error|invalid[- ]syntax|pars(?:e|ing) error|failed to parse|prevented further checking|error TS1\d{3}\b|IndentationError|^Traceback \(|error\[E043[23]\]/im;

const NOUN =
  "errors?|problems?|warnings?|issues?|failures?|violations?|offen[cs]es?|diagnostics?|typos?|mismatch(?:es)?";
const STATE = "failed|failing|remaining|remain|left|missing|wrong|invalid|would be reformatted";
const COUNT = new RegExp(
  String.raw`(?<![\w.:/-])(\d+) (?:(?:[a-z]+ )?(${NOUN})|(?:[a-z]+ ){0,2}(${STATE}))\b|^\W*(${NOUN}|${STATE}) ?[:=] ?(\d+)\b`,
  "gi",
);
const FRACTION = /(?<![\w./])(\d+) ?(?:\/|of|out of) ?(\d+)(?![\w/]|\.\d)/;
const SUCCESS_WORD = /\b(?:pass(?:ed|ing)?|correct|done|ok|complete|covered|score)\b/i;
const FAILURE_WORD = new RegExp(String.raw`\b(?:${NOUN}|${STATE})\b`, "i");
const PERCENTAGE = /(?<![\d.]|\[ *)(\d+(?:\.\d+)?) ?%/g;

/**
 * Returns the distance from passing that a failing check's complete `output` reports: a stated count, a fraction, the
 * number of diagnostic lines, or a percentage, in that order. Returns undefined if it reports none of these.
 */
export function countProblems(output: string): ProblemCount | undefined {
  const lines = output.split("\n").filter((line) => line.length <= MAX_LINE_LENGTH);
  const summaryLines = lines.filter((line) => !DIAGNOSTIC.test(line)).reverse();
  const problems =
    findFirst(summaryLines, parseStatedCount) ??
    findFirst(summaryLines, parseFraction) ??
    countLines(lines, DIAGNOSTIC) ??
    findFirst(summaryLines, parsePercentage) ??
    countLines(lines, FAILURE_LINE);
  return problems && isAbortedOutput(output) ? { ...problems, incomplete: true } : problems;
}

/** Whether `output` shows that a parser or interpreter gave up, so that later problems were not reported. */
export const isAbortedOutput = (output: string): boolean => ABORTED.test(output);

function findFirst(lines: string[], parse: (line: string) => ProblemCount | undefined): ProblemCount | undefined {
  for (const line of lines) {
    const problems = parse(line);
    if (problems) return problems;
  }
  return undefined;
}

function parseStatedCount(line: string): ProblemCount | undefined {
  // "12 of 30 failed" is a fraction, and "(3 errors, 9 warnings)" repeats the total before it.
  if (FRACTION.test(line) || /\bfixable\b/.test(line)) return undefined;
  const matches = [...line.replace(/(?<=\d \w+ )\(.*\)/, "").matchAll(COUNT)];
  const count = sum(matches.map((match) => Number(match[1] ?? match[5])));
  if (count === 0) return undefined;
  const noun = matches.length === 1 ? matches[0]?.[2]?.toLowerCase() : undefined;
  return {
    count,
    unit: noun
      ? noun
          .replace(/(?:(?<=ch)e)?s$/, "")
          .replace(/(?<=ch)$/, "e")
          .concat("s")
      : "problems",
  };
}

function parseFraction(line: string): ProblemCount | undefined {
  const [part = 0, total = 0] = FRACTION.exec(line)?.slice(1).map(Number) ?? [];
  if (total === 0 || part > total) return undefined;
  if (SUCCESS_WORD.test(line)) return part < total ? { count: total - part, unit: "problems" } : undefined;
  return FAILURE_WORD.test(line) && part > 0 ? { count: part, unit: "problems" } : undefined;
}

/** Two percentages on a line are a value and its threshold. A single one is taken as a share that must rise. */
function parsePercentage(line: string): ProblemCount | undefined {
  const [first, second] = [...line.matchAll(PERCENTAGE)].map((match) => Number(match[1]));
  if (first === undefined || first > 100) return undefined;
  const goal = second ?? (/\b(?:error|failure) rate|duplicat/i.test(line) ? 0 : 100);
  return { count: Number(Math.abs(goal - first).toFixed(4)), unit: "percentage points" };
}

function countLines(lines: string[], pattern: RegExp): ProblemCount | undefined {
  const count = lines.filter((line) => pattern.test(line)).length;
  return count > 0 ? { count, unit: "errors" } : undefined;
}

/** Returns the distance of a failed `result` from passing, from its test counts, its `expect` or its output. */
export function getProblemCount({ check, output, tests, problems }: CheckResult): ProblemCount | undefined {
  if (tests?.failed) return { count: tests.failed, unit: "failing tests", incomplete: tests.incomplete };
  const gap = "expect" in check && output.trim() ? Math.abs(Number(check.expect) - Number(output)) : Number.NaN;
  return Number.isNaN(gap) ? problems : { count: gap, unit: "from the expected value" };
}

/**
 * Returns the first diagnostics of `output`, each with the lines that follow it, within `maxLength` characters.
 * Returns undefined if `output` is not a list of more than `maxCount` diagnostics.
 */
export function getFirstDiagnostics(output: string, maxCount: number, maxLength: number): string | undefined {
  const lines = output.split("\n");
  const starts = lines.flatMap((line, index) => (line.length <= MAX_LINE_LENGTH && DIAGNOSTIC.test(line) ? index : []));
  if (starts.length <= maxCount) return undefined;
  // The line before the first location may name the file (ESLint) or hold the message (rustc, Ruff).
  const firstLine = Math.max(0, (starts[0] ?? 0) - 1);
  const excerpts = starts.slice(1, maxCount + 1).map((end) => lines.slice(firstLine, end).join("\n").trim());
  return excerpts.findLast((excerpt) => excerpt.length <= maxLength);
}
