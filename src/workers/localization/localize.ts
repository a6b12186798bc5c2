// Fault localization: ranks the code that an item most likely has to change, without a model.
import { parse } from "node:path";
import type { CheckResult } from "../../core/evidence.ts";
import { describeCheck } from "../../core/plan.ts";
import { truncateMiddle, truncateToLine } from "../../core/text.ts";
import { isCode } from "../../verify/conventions.ts";
import { describeFailure } from "../../verify/feedback.ts";
import type { SessionRequest } from "../worker.ts";
import { measureCoverage } from "./coverage.ts";
import { type Frame, parseFirstFailure } from "./failure-output.ts";
import { LineRanking, type Location, MAX_SEARCHED_FILES } from "./line-ranking.ts";
import { findMentionedFiles, type MentionedFiles } from "./mentioned-files.ts";
import { runProbe } from "./probe.ts";
import { getIndentation, type WorkingFiles } from "./working-files.ts";

const MAX_TEST_LINES = 8;
const MAX_TEST_BYTES = 700;
const COUNTED_COMMAND = /(?:^|\$\()((?:(?!\$\().)+?) *\| *(?:grep|wc|tail|awk)\b/;

export interface Localization extends MentionedFiles {
  /** The first failure: the test's source and the error. Empty if no check fails. */
  failureSummary: string;
  /** The check files that the failure or the check's command names. */
  checkFiles: string[];
  /** Every file in a language of the map. */
  sources: string[];
  /** Most likely first. */
  locations: Location[];
  /** The locations come from text search alone. */
  isSpeculative: boolean;
}

export interface LocalizationOptions {
  failure?: CheckResult;
  /**
   * Whether to use every source of evidence. Otherwise the map is not searched, and the check is rerun only for a
   * failing test suite when the task names no file.
   */
  isThorough: boolean;
}

export async function localizeFault(
  request: SessionRequest,
  files: WorkingFiles,
  options: LocalizationOptions,
): Promise<Localization> {
  const { failure, isThorough } = options;
  const description = request.describeItem();
  const output = failure && !failure.check.hidden ? failure.output : "";
  const mentioned = await findMentionedFiles(description, output, files);
  const sources = await files.listSources();
  const ranking = new LineRanking(files, sources, (path) => mentioned.isEditable(path));
  const { message, frames } = parseFirstFailure(output);
  const stack = frames.flatMap((frame) => ranking.resolveFrame(frame) ?? []);
  const testFrame = stack.find(({ path }) => request.isCheckFile(path));
  const testSource = testFrame ? readTestSource(testFrame, files) : "";

  const hasDiagnostics =
    !failure?.tests?.failed &&
    !testFrame &&
    ((await ranking.addDiagnostics(output)) ||
      (isThorough && (await ranking.addDiagnostics(await runUncounted(request, failure)))));
  const needsCoverage = isThorough || (mentioned.existing.length === 0 && failure?.tests?.passed);
  const coverage =
    failure && needsCoverage && !hasDiagnostics && sources.length > 0
      ? await measureCoverage(request, failure)
      : undefined;
  if (!hasDiagnostics) {
    if (coverage) await ranking.addCoverage(coverage);
    await ranking.addStack(stack);
    await ranking.addNamedFiles(mentioned.existing.filter(isCode), description.instruction, coverage);
    if (!coverage) await ranking.addCalledFunctions(testSource);
  }
  const isSpeculative = ranking.isEmpty && mentioned.existing.length + mentioned.missing.length === 0;
  if (isSpeculative && isThorough && sources.length > 0 && sources.length <= MAX_SEARCHED_FILES)
    await ranking.addSearchHits(request.sandbox.options.workspace, `${description.instruction} ${testSource}`);

  // A bare Python `assert` does not print the actual value.
  const error =
    message === "AssertionError" && coverage?.lastReturn
      ? `${message}: ${truncateToLine(request.sandbox.options.redact(coverage.lastReturn), 200)}`
      : message;
  const commandWords = failure && !failure.check.hidden ? describeCheck(failure.check).split(/\s+/) : [];
  const checkFiles = [...new Set([...stack.map(({ path }) => path), ...commandWords])].filter(
    (path) => isCode(path) && files.exists(path) && request.isCheckFile(path),
  );
  const failureSummary = failure ? formatFailure(failure, testSource, error) : "";
  // If the failure points to existing code and not to a missing file, the task names that file only as an example.
  const checkText = failure && !failure.check.hidden ? describeCheck(failure.check) + output : "";
  const missing = mentioned.missing.filter(
    (path) => !(testFrame && coverage && !ranking.isEmpty) || checkText.includes(parse(path).name),
  );
  return {
    ...mentioned,
    missing,
    failureSummary,
    checkFiles,
    sources,
    locations: ranking.listLocations(),
    isSpeculative,
  };
}

/** If the check only counts lines, as in `mypy src | grep -c error`, returns the lines that it counts. */
async function runUncounted(request: SessionRequest, failure: CheckResult | undefined): Promise<string> {
  if (!failure || !("run" in failure.check) || failure.check.hidden) return "";
  const command = COUNTED_COMMAND.exec(failure.check.run)?.[1];
  return command ? (await runProbe(request, command, failure.ms)).output : "";
}

export function formatFailure(failure: CheckResult, testSource: string, error: string): string {
  const { check, outcome, reason, exitCode } = failure;
  if (check.hidden) return describeFailure(failure, MAX_TEST_BYTES);
  if (outcome === "timeout") return "The check does not terminate.";
  if (testSource) return `This test fails:\n${testSource}\n${error}`;
  const command = truncateToLine(describeCheck(check), 200);
  return `The check \`${command}\` fails${exitCode ? "" : `: ${reason}`}.\n${error}`.trim();
}

/** Returns the failing statement, and the preceding lines of its test function that are not other assertions. */
function readTestSource({ path, lineIndex }: Frame, files: WorkingFiles): string {
  const lines = files.readRedactedText(path).split("\n");
  const failingLine = lines[lineIndex] ?? "";
  const indentation = getIndentation(failingLine);
  const excerpt = [failingLine];
  const countOccurrences = (pattern: RegExp): number => excerpt.join("").match(pattern)?.length ?? 0;
  for (const line of lines.slice(lineIndex + 1, lineIndex + MAX_TEST_LINES)) {
    if (countOccurrences(/[([]/g) > countOccurrences(/[)\]]/g) || excerpt.at(-1)?.endsWith(":")) excerpt.push(line);
    else break;
  }
  for (const line of indentation > 0 ? lines.slice(0, lineIndex).reverse() : []) {
    if (/^\S|^\s*(?:(?:async )?def|it|test|fn|func)\b/.test(line) || excerpt.length >= MAX_TEST_LINES) break;
    if (!/^\s*(?:$|#|\/\/|(?:self\.)?(?:assert|expect)(?!Raises))/.test(line)) excerpt.unshift(line);
  }
  const margin = Math.min(...excerpt.map(getIndentation));
  return truncateMiddle(excerpt.map((line) => line.slice(margin)).join("\n"), MAX_TEST_BYTES);
}
