// Describes failed checks to the model and to the user.
import { posix } from "node:path";
import { getFirstDiagnostics } from "../core/diagnostics.ts";
import type { CheckResult } from "../core/evidence.ts";
import { describeCheck } from "../core/plan.ts";
import { formatList, truncateMiddle, truncateToLine } from "../core/text.ts";
import { createCleanEnvironment } from "../sandbox/process/environment.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { isCode, isTestPath, isValidator } from "./conventions.ts";
import type { Protection } from "./protection.ts";

const MAX_EDITABLE_SUGGESTIONS = 3;
const MAX_DIAGNOSTICS_SHOWN = 12;

/** Returns one line about a failed check, which reveals nothing of a hidden one. */
export function summarizeResult({ check, outcome, reason }: CheckResult): string {
  if (check.hidden) return `a hidden check ${outcome === "flaky" ? "is flaky" : "failed"}`;
  return `${truncateToLine(describeCheck(check))}: ${reason ?? outcome}`;
}

/** Returns the model's description of a failed check, in at most `maxChars`. */
export function describeFailure(result: CheckResult, maxChars: number): string {
  const { check, outcome, reason, output, tests, problems, samples } = result;
  if (check.hidden)
    return "A hidden check failed. It tries the same task on other inputs, so make the solution general.";
  const maxPartChars = Math.max(60, Math.floor(maxChars / 4));
  const head = `The check \`${truncateMiddle(describeCheck(check), maxPartChars)}\` ${outcome === "flaky" ? "is flaky" : "failed"}: ${truncateMiddle(reason ?? outcome, maxPartChars)}.`;
  const isList = (problems && !problems.incomplete && !tests) || samples;
  const excerpt = isList && getFirstDiagnostics(output, MAX_DIAGNOSTICS_SHOWN, maxChars - head.length - 80);
  if (excerpt)
    return `${head}${problems ? ` It reports ${problems.count} ${problems.unit}.` : ""} The first ones:\n${excerpt}`;
  const text = truncateMiddle(output.trim(), Math.max(80, maxChars - head.length - 13));
  return truncateMiddle(text ? `${head} Its output:\n${text}` : head, maxChars);
}

const OUTPUT_HINTS: [RegExp, (...groups: string[]) => string][] = [
  [
    /(?:No module named|Cannot find (?:module|package)) '([^']+)'/,
    (name) => `The module ${name} cannot be found. Create it under exactly that name, or correct the import.`,
  ],
  [
    /cannot import name '(\w+)'|does not provide an export named '(\w+)'|undefined: (\w+)/,
    (name) => `The check needs ${name}, which is not defined or not exported. Add it under exactly that name.`,
  ],
  [
    /No such file or directory: '([^']+)'|ENOENT.*'([^']+)'|([^\s:]+): No such file or directory/,
    (path) => `${path} does not exist. Create it at exactly that path.`,
  ],
  [
    /([^\s:]+): (?:command )?not found/,
    (name) => `The program ${name} is not installed. If the task is not to provide it, call blocked.`,
  ],
  [/([^\s:]+): Permission denied/, (path) => `${path} cannot be run or read. If it is your script, use chmod +x.`],
  [/^(?:E +)?((?:Syntax|Indentation)Error: .*)/m, (error) => `The code does not parse (${error}).`],
  [
    /^\W*expected:? (.+)\n(?:.*\n)?\W*(?:received|actual|got):? (.+)/im,
    (expected, actual) => `A test expected ${expected} and got ${actual}.`,
  ],
  [
    /^ *left: (.+)\n *right: (.+)|(?:AssertionError: |^E +assert )(.+?) [!=]==? (.+)/m,
    (left, right) => `A test needs ${left} and ${right} to be equal.`,
  ],
  [/^(?:E +)?(\w*(?:Error|Exception)\b.*)/m, (error) => `The first error is: ${error}`],
];

const SOURCE_LOCATION =
  /File "([^"]+)", line (\d+)|([\w./-]+\.(?:py|[cm]?[jt]sx?|go|rs|c|cpp|h|rb|java|sh))(?::|: line )(\d+)/g;
const LIBRARY_PATH = /node_modules|site-packages|\/lib\/python|\/rustc\/|^<|\/src\/(testing|runtime)\//;

/** Returns a specific suggestion derived from a failure, for a model that the output alone did not help. */
export function getHint({ check, outcome, cause, output }: CheckResult): string {
  if (check.hidden)
    return "Read the task again, and handle every case that it describes, not only those of the visible checks.";
  if (outcome === "timeout")
    return "The check timed out. Look for an infinite loop, a wait for input, or a process that stays open.";
  if (outcome === "flaky")
    return "The result changes from run to run. Look for randomness, the clock, ordering or a race.";
  if (cause?.kind === "output-mismatch" && cause.actual !== undefined)
    return `The check expects "${cause.expected}" and got "${cause.actual}". Run it yourself, and explain the difference.`;
  if (cause?.kind === "test-count" || cause?.kind === "early-exit")
    return "Every original test has to run to its end. Remove whatever exits early or skips tests, and fix the code itself.";
  const [pattern, formatHint] = OUTPUT_HINTS.find(([candidate]) => candidate.test(output)) ?? [];
  const groups = (pattern?.exec(output) ?? []).slice(1).flatMap((group) => (group ? truncateToLine(group, 200) : []));
  const locations = [...output.matchAll(SOURCE_LOCATION)]
    .map(([, pythonPath, pythonLine, path = pythonPath ?? "", line = pythonLine]) => ({ path, line }))
    .filter(({ path }) => !LIBRARY_PATH.test(path));
  // Python lists the innermost call last, and the other languages list it first.
  const location = locations[0]?.path.endsWith(".py") ? locations.at(-1) : locations[0];
  const hints = [formatHint?.(...groups), location && `Look at line ${location.line} of ${location.path}.`].filter(
    Boolean,
  );
  if (hints.length > 0) return hints.join(" ");
  return output.trim()
    ? `Start from the last line of its output: ${truncateToLine(output.trim().split("\n").at(-1) ?? "", 200)}`
    : "The check printed nothing. Run its parts one at a time with bash, and compare the files with what it looks for, letter by letter.";
}

const NETWORK_ERROR =
  /ENOTFOUND|EAI_AGAIN|ENETUNREACH|failure in name resolution|[nN]etwork is unreachable|Could not resolve host/;
const CONNECTION_REFUSED = /ECONNREFUSED|[cC]onnection refused|(Failed to|Couldn't) connect/;
const LOOPBACK_PORT = /(?:localhost|127\.0\.0\.1|::1)[\]"')]*(?::|,? port[ =]|, )(\d{2,5})\b/;

/** Returns a message for each flag that grants something which a failed check seems to lack. */
export function suggestSandboxFlags({ check, outcome, output }: CheckResult, { kind, options }: Sandbox): string[] {
  if (outcome === "passed") return [];
  const text = `${describeCheck(check)}\n${output}`;
  const passed = createCleanEnvironment(options, { readOnly: [], hidden: [] });
  const words = new Set(text.match(/\b[A-Z][A-Z\d_]{2,}\b/g));
  const withheld = [...words].filter(
    (name) => process.env[name] && !(name in passed) && !/^((OLD)?PWD|TMPDIR|SHELL|SHLVL|TEST)$/.test(name),
  );
  const suggestions = [];
  if (withheld.length > 0)
    suggestions.push(
      `A failing check mentions ${formatList(withheld)}, which Pawl does not pass to commands. If it is needed, add ${withheld.map((name) => `--env ${name}`).join(" ")}.`,
    );
  if (kind === "none" || options.network) return suggestions;
  if (NETWORK_ERROR.test(output))
    suggestions.push("A failing check cannot reach the network. If it must, add --network.");
  if (CONNECTION_REFUSED.test(output))
    suggestions.push(
      `A failing check cannot connect to a local port. If the server runs outside the sandbox, add --allow-port ${LOOPBACK_PORT.exec(text)?.[1] ?? "N"}.`,
    );
  return suggestions;
}

/** Returns a message for each program that a failing check executes, and whose name does not mark it as a checker. */
export function suggestEditablePaths(results: CheckResult[], protection: Protection): string[] {
  const failures = results.filter(({ outcome, check }) => outcome !== "passed" && !check.hidden);
  const programs = failures.flatMap(({ check }) => {
    const { files, commands } = protection.getDependencies(check);
    const operands = commands.flatMap(({ words, isIndirect }) => (isIndirect ? [] : words.map(posix.normalize)));
    return operands.filter(
      (path) => files.get(path) === "named" && isCode(path) && !isValidator(path) && !isTestPath(path),
    );
  });
  return [...new Set(programs)]
    .filter((path) => protection.isCheckFile(path))
    .slice(0, MAX_EDITABLE_SUGGESTIONS)
    .map(
      (path) =>
        `A check runs ${path}, so a change to it needs your approval. If it is the code to fix, add --editable ${path}.`,
    );
}
