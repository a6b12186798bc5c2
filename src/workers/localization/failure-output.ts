// Extracts the first failure from the output of a test runner, an interpreter, a compiler or a linter.
import { truncateMiddle } from "../../core/text.ts";

export interface Frame {
  /** As printed: absolute, or relative to some directory of the workspace. */
  path: string;
  /** Zero-based. */
  lineIndex: number;
}

export interface Diagnostic extends Frame {
  message: string;
}

export interface ParsedFailure {
  /** The error with its actual and expected values, without the stack trace and the runner's banner. */
  message: string;
  /** The stack of the first failure, innermost frame first. */
  frames: Frame[];
}

const MAX_MESSAGE_LINES = 8;
const MAX_MESSAGE_BYTES = 500;
const MAX_STACK_LINES = 40;
const MAX_LINE_CHARS = 1000;

/** node:test prints the standard error of a test file as TAP comments. */
const TAP_COMMENT = /^# /;
const FRAME = /File "([^"]+)", line (\d+)|(?<![\w./@-])([\w./@-]+\.[A-Za-z]\w{0,4})(?::|: line |\()(\d+)/g;
const THIRD_PARTY_PATH = /node_modules\/|(site|dist)-packages\/|\/lib\/python|\/rustc\/|^<|\/src\/(testing|runtime)\//;
const PYTEST_SECTION = /^_{3,} .+ _{3,}$|^={3,} .+ ={3,}$/;
const ERROR_START =
  /^\s*(?:[\w.]*(?:Error|Exception)\b(?: \[\w+\])?(?::|$)|error(?:\[\w+\])?: |--- FAIL|● |panic: |thread .* panicked)/;
const MESSAGE_END = /^\s*(?:at .*\d|(?:code|stack): |[-=_]{10}|(?:FAIL|Node\.js v|note: run with|>? *\d+ \|))/;
const DIAGNOSTIC = /^\s*(--> )?([\w./@-]+\.\w+)[:(](\d+)(?:[:,]\d+)?\)?:?\s*(.*)$/;
const GROUPED_DIAGNOSTIC = /^\s+(\d+):\d+\s+((?:error|warning)\s.*)$/;

const splitOutput = (output: string): string[] =>
  output.split("\n").map((line) => line.slice(0, MAX_LINE_CHARS).replace(TAP_COMMENT, ""));

export function parseFirstFailure(output: string): ParsedFailure {
  const lines = splitOutput(output.trimEnd());
  const { messageLines, frames } = parsePytestFailure(lines) ??
    parseTraceback(lines) ??
    parseErrorReport(lines) ?? { messageLines: lines.slice(-5), frames: parseFrames(lines.slice(-MAX_STACK_LINES)) };
  const message = messageLines
    .map((line) => line.trim())
    .filter(Boolean)
    .slice(0, MAX_MESSAGE_LINES)
    .join("\n");
  return { message: truncateMiddle(message, MAX_MESSAGE_BYTES), frames };
}

interface FailureLines {
  messageLines: string[];
  frames: Frame[];
}

function takeUntil(lines: string[], isEnd: (line: string) => boolean): string[] {
  const endIndex = lines.findIndex(isEnd);
  return endIndex < 0 ? lines : lines.slice(0, endIndex);
}

function parsePytestFailure(lines: string[]): FailureLines | undefined {
  const errorIndex = lines.findIndex((line) => line.startsWith("E   "));
  if (errorIndex < 0) return undefined;
  const start = lines.slice(0, errorIndex).findLastIndex((line) => PYTEST_SECTION.test(line)) + 1;
  const section = takeUntil(lines.slice(start), (line) => PYTEST_SECTION.test(line));
  const errorLines = takeUntil(lines.slice(errorIndex), (line) => !line.startsWith("E"));
  return { messageLines: errorLines.map((line) => line.slice(1)), frames: parseFrames(section).reverse() };
}

function parseTraceback(lines: string[]): FailureLines | undefined {
  const start = lines.findIndex((line) => /^Traceback \(most recent call last\)|^ {2}File ".*", line \d+$/.test(line));
  if (start < 0) return undefined;
  const stack = takeUntil(lines.slice(start + 1), (line) => /^\S/.test(line));
  const messageLines = takeUntil(
    lines.slice(start + 1 + stack.length),
    (line) => line === "" || MESSAGE_END.test(line),
  );
  return { messageLines, frames: parseFrames([lines[start] ?? "", ...stack]).reverse() };
}

function parseErrorReport(lines: string[]): FailureLines | undefined {
  const start = lines.findIndex((line) => ERROR_START.test(line));
  if (start < 0) return undefined;
  const following = takeUntil(lines.slice(start + 1, start + MAX_STACK_LINES), (line) =>
    /^\s*(\d+\) |not ok )/.test(line),
  );
  // In TAP output, the message is a YAML block below this key.
  const firstLine = (lines[start] ?? "").replace(/^\s*error: \|-?$/, "");
  const messageLines = [firstLine, ...takeUntil(following, (line) => MESSAGE_END.test(line))];
  return {
    messageLines,
    frames: parseFrames([firstLine, ...following, ...lines.slice(Math.max(0, start - 5), start)]),
  };
}

function parseFrames(lines: string[]): Frame[] {
  return [...lines.join("\n").matchAll(FRAME)]
    .map(([, quotedPath, quotedLine, path = quotedPath ?? "", line = quotedLine]) => ({
      path,
      lineIndex: Number(line) - 1,
    }))
    .filter(({ path }) => !THIRD_PARTY_PATH.test(path));
}

/** Parses `path:line: message` and the variants that tsc, ESLint, Ruff and rustc print. */
export function parseDiagnostics(output: string): Diagnostic[] {
  const lines = splitOutput(output);
  let groupPath = "";
  return lines.flatMap((line, index): Diagnostic[] => {
    if (/^\S+\.\w+$/.test(line)) groupPath = line;
    const [, groupedLine, groupedMessage] = GROUPED_DIAGNOSTIC.exec(line) ?? [];
    if (groupedMessage) return [{ path: groupPath, lineIndex: Number(groupedLine) - 1, message: groupedMessage }];
    const [, arrow, path, lineNumber, trailingMessage] = DIAGNOSTIC.exec(line) ?? [];
    const message = arrow ? lines[index - 1] : trailingMessage;
    return path && message && !message.startsWith("note:")
      ? [{ path, lineIndex: Number(lineNumber) - 1, message }]
      : [];
  });
}
