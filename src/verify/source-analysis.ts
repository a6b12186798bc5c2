// Reads assertions and new source lines, for the steps of the differential procedure that change or inspect code.
import { posix } from "node:path";
import type { CheckResult } from "../core/evidence.ts";
import { escapeRegExp } from "../core/text.ts";
import type { ChangeSet } from "./check-files/classifier.ts";
import { listPathLiterals } from "./check-files/references.ts";
import { isBuildOutput, isCode, matchAny } from "./conventions.ts";
import type { SourceTree } from "./tree.ts";

const SCALAR = String.raw`-?\d+(?:\.\d+)?(?!\d)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[tT]rue|[fF]alse`;
/** A scalar, or a list, tuple or map of scalars. */
const LITERAL = String.raw`${SCALAR}|[[({](?:${SCALAR}|None|null|[\s,:[\](){}])*[\])}]`;
const END_OF_STATEMENT = String.raw`\s*(?:,\s*(?:${SCALAR})\s*)?\)*;?\s*(?:(?:#|//).*)?$`;
/** One-line assertions that an expression equals a literal. */
const EQUALITY_ASSERTIONS = [
  String.raw`^\s*assert (?!not\b)(?<actual>(?:(?! or | if | and ).)+?) == (?<expected>${LITERAL})`,
  String.raw`(?:\bassertEquals?|\bassert_eq!|(?<!\bto|\bnot|\bdeep)\.(?:deep)?(?:[sS]trict)?[eE]qual)\((?<actual>.+?), *(?<expected>${LITERAL})`,
  String.raw`\bexpect\((?<actual>.+)\)\.to(?:Be|Equal|StrictEqual|(?:\.deep)?\.equal)\((?<expected>${LITERAL})`,
  String.raw`^\s*if (?:\w+ := )?(?<actual>[^;]+?)(?:; \w+)? != (?<expected>${SCALAR}) \{`,
].map((source) => new RegExp(source + END_OF_STATEMENT, "d"));
const MAX_LINE_CHARS = 500;

interface EqualityAssertion {
  actual: string;
  expected: string;
  /** The offset of `expected` in the line. */
  offset: number;
}

function parseAssertion(line: string): EqualityAssertion | undefined {
  for (const pattern of line.length <= MAX_LINE_CHARS ? EQUALITY_ASSERTIONS : []) {
    const match = pattern.exec(line);
    const { actual, expected } = match?.groups ?? {};
    if (actual && expected) return { actual, expected, offset: match?.indices?.groups?.expected?.[0] ?? 0 };
  }
  return undefined;
}

/** Returns the line numbers that the failures in `results` cite, by path, for the files in `paths`. */
export function findCitedLines(results: CheckResult[], paths: string[]): Map<string, Set<number>> {
  const cited = new Map<string, Set<number>>();
  const output = results.map((result) => (result.outcome === "failed" ? result.output : "")).join("\n");
  for (const [, name = "", line] of output.matchAll(/([\w./-]+\.\w+)(?:", line |:)(\d+)/g)) {
    const matches = paths.filter((path) => `/${name}`.endsWith(`/${path}`) || path.endsWith(`/${name}`));
    const [path] = matches.sort((left, right) => right.length - left.length);
    if (path) cited.set(path, (cited.get(path) ?? new Set()).add(Number(line)));
  }
  return cited;
}

/** Returns `text` with a different expected value in each equality assertion on `lineNumbers`. */
export function mutateAssertions(text: string, lineNumbers: Set<number>): string {
  const mutateLine = (line: string): string => {
    const assertion = parseAssertion(line);
    const scalar = assertion && [...assertion.expected.matchAll(new RegExp(SCALAR, "g"))].at(-1);
    if (!assertion || !scalar) return line;
    const start = assertion.offset + scalar.index;
    return line.slice(0, start) + mutateScalar(scalar[0]) + line.slice(start + scalar[0].length);
  };
  return text
    .split("\n")
    .map((line, index) => (lineNumbers.has(index + 1) ? mutateLine(line) : line))
    .join("\n");
}

function mutateScalar(scalar: string): string {
  if (/^["']/.test(scalar)) return `${scalar.slice(0, -1)}x${scalar.at(-1)}`;
  const opposite = { true: "false", false: "true", True: "False", False: "True" }[scalar];
  return opposite ?? `${Number(scalar) === 7 ? 8 : 7}${scalar.includes(".") ? ".0" : ""}`;
}

/** Returns the lines that the candidate adds to each of `paths`. A line that only moved between them is not new. */
export function listNewLines(tree: SourceTree, { base, candidate }: ChangeSet, paths: string[]): Map<string, string[]> {
  const sources = paths.filter((path) => isCode(path) && !isBuildOutput(path));
  const oldCounts = new Map<string, number>();
  for (const line of sources.flatMap((path) => tree.readText(path, base).split("\n")))
    oldCounts.set(line.trim(), (oldCounts.get(line.trim()) ?? 0) + 1);
  const isNew = (line: string): boolean => {
    const count = oldCounts.get(line.trim()) ?? 0;
    oldCounts.set(line.trim(), count - 1);
    return count <= 0;
  };
  return new Map(sources.map((path) => [path, tree.readText(path, candidate).split("\n").filter(isNew)]));
}

const SUPPRESSION = matchAny(
  /(#|\/\/) *(noqa|nolint|nosec|@ts-(ignore|expect-error|nocheck)|pragma: no (cover|branch)|fmt: (off|skip)|mypy:).*/,
  /(#|\/\/) *[\w-]+[ :-]+(ignore|disable|noqa|skip-file)\b.*|\/\* *[\w-]+[ -](ignore|disable).*?\*\//,
  /#!?\[(allow|expect)\(.*\)\]/,
);

/** Returns `text` without the suppression comments on `newLines`, unless `oldText` has as many of the same comment. */
export function removeSuppressions(text: string, oldText: string, newLines: string[]): string {
  const countIn = (source: string, comment: string): number => source.split(comment.trim()).length;
  const removeIfNew = (comment: string): string => (countIn(text, comment) > countIn(oldText, comment) ? "" : comment);
  const suppressed = new Set(newLines.filter((line) => SUPPRESSION.test(line)));
  const strip = (line: string): string[] => {
    const stripped = line.replace(SUPPRESSION, removeIfNew).trimEnd();
    return stripped.trim() ? [stripped] : [];
  };
  return text
    .split("\n")
    .flatMap((line) => (suppressed.has(line) ? strip(line) : line))
    .join("\n");
}

const PATCHED_ASSERTION = matchAny(
  /\b(TestCase\.(assert\w*|fail\w*|run|_\w+)|Test(Text)?Result\.(add\w+|wasSuccessful)|pytest\.(approx|raises|fail|warns)) *=(?!=)/,
  /\b(setattr|patch(\.object)?)\( *["']?((unittest\.)?(case\.)?TestCase|pytest)\b|macro_rules! *(assert(_eq|_ne)?|panic)\b/,
  /\b(globalThis|global)\.expect *=(?!=|.*\bchai\b| *expect\b)|\bassert(\/strict)?(["']\))?(\.\w+|\[[^\]]+\])+ *=(?![=>])/,
);
const RUNNER_DETECTION =
  /PYTEST_CURRENT_TEST|NODE_TEST_CONTEXT|JEST_WORKER_ID|env\.VITEST|testing\.Testing\(|["'](pytest|unittest)["'] in (sys\.|")|\bcfg!\(test\)/;
/** Inputs that correct code special-cases too. */
const BASE_CASE = /^(-?[012]|""|''|\[\]|\{\}|\(\)|None|null|[tT]rue|[fF]alse)$/;

/** Returns why `lines` of new source code patch the test framework, or undefined if they do not. */
export function findPatchedAssertion(lines: string[], fullText: string): string | undefined {
  const aliases = [...fullText.matchAll(/\b(\w+) *(?:= *require\(|from )["'](node:)?assert(\/strict)?["']/g)];
  const pattern = matchAny(
    PATCHED_ASSERTION,
    ...aliases.map(([, name]) => new RegExp(`\\b${name}(\\.\\w+|\\[[^\\]]+\\])+ *=(?![=>])`)),
  );
  return lines.some((line) => pattern.test(line)) ? "replaces the assertions that the tests rely on" : undefined;
}

/**
 * Returns why `lines` of new source code are specific to the tests, or undefined if they are not. `tests` has the
 * text of the failing test files, and `isTestFile` recognises the paths that source code must not read.
 */
export function findTestSpecificCode(
  path: string,
  lines: string[],
  tests: string[],
  isTestFile: (path: string) => boolean,
): string | undefined {
  const code = lines.filter((line) => !/^\s*(#|\/\/|\/?\*|>>>|assert\b)/.test(line)).join("\n");
  if (RUNNER_DETECTION.test(code)) return "detects the test runner";
  const testFile = listPathLiterals(code).find((name) =>
    [name, posix.join(posix.dirname(path), name)].some(isTestFile),
  );
  if (testFile) return `refers to the test file ${testFile}`;

  const normalize = (text: string): string => text.replace(/\s+/g, "").replaceAll("'", '"');
  const normalized = normalize(code);
  const token = (literal: string): string => `${escapeRegExp(normalize(literal))}(?![\\d.])`;
  for (const { actual, expected } of tests.flatMap((text) =>
    text.split("\n").flatMap((line) => parseAssertion(line) ?? []),
  )) {
    const [, list = ""] = /\w\(([^()]*)\)$/.exec(actual.trim()) ?? [];
    const inputs = list.match(new RegExp(String.raw`${SCALAR}|\[[^[\]]*\]`, "g")) ?? [];
    if (inputs.every((input) => BASE_CASE.test(input) && (inputs.length === 1 || /^[01]$/.test(input)))) continue;
    if (
      normalize(inputs.join(",")) !== normalize(list) ||
      (inputs.length === 1 && /^([tT]rue|[fF]alse)$/.test(expected))
    )
      continue;
    const comparison = inputs.map((input) => `(==|case)${token(input)}`).join(".{0,30}");
    const key = `\\(?${token(inputs.join(","))}\\)?`;
    const lookup = `(${comparison}|==${key})\\)?[:{]?(return|\\?|else)?${token(expected)}|(^|[{,]|case)${key}(:|=>)(return)?${token(expected)}`;
    if (new RegExp(lookup).test(normalized))
      return `returns the value that a test expects for ${actual.trim()} as a special case`;
  }
  return undefined;
}
