import { randomUUID } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import { quote } from "shlex";
import type { CheckResult } from "../../core/evidence.ts";
import type { Check, CommandCheck } from "../../core/plan.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { truncateToLine } from "../../core/text.ts";
import type { CommandResult, Sandbox, Shell } from "../../sandbox/sandbox.ts";
import type { CheckDependencies } from "../check-files/dependencies.ts";
import { isTestPath } from "../conventions.ts";
import type { Invocation } from "../shell/commands.ts";
import { failOnAnyLine } from "../shell/fail-on-any-line.ts";
import { UNKNOWN } from "../shell/words.ts";
import type { SourceTree } from "../tree.ts";
import { createNodeExitGuard } from "./node-exit-guard.ts";

const DEFAULT_TIMEOUT_MS = 600_000;
/** Enough for one line for each test of a large suite. */
const MAX_OUTPUT_CHARS = 2_000_000;

export type CheckStatus = Omit<CheckResult, "check" | "item" | "ms">;

/** One check, with the shell and the snapshot that it runs on. */
export interface CheckRun<Kind extends Check = Check> {
  check: Kind;
  dependencies: CheckDependencies;
  /** The user's files, from which `dependencies` were traced. */
  tree: SourceTree;
  snapshot: SnapshotId;
  sandbox: Sandbox;
  shell: Shell;
  signal: AbortSignal;
}

export interface Execution extends Pick<CommandResult, "ending" | "exitCode" | "output"> {
  /** Standard output alone, if the check has an `expect` or a `metric`. */
  stdout: string;
}

export const getTimeoutMs = (check: Check): number => check.timeoutMs ?? DEFAULT_TIMEOUT_MS;

export const createTimeoutStatus = (check: Check, output: string): CheckStatus => ({
  outcome: "timeout",
  reason: `it did not finish within ${getTimeoutMs(check) / 1000} s`,
  output,
});

const normalizeOutput = (text: string): string => stripVTControlCharacters(text).replace(/\r+\n/g, "\n");

/** Runs the check's command, or `otherCommand` with the check's timeout and exit guard. */
export async function executeCommand(checkRun: CheckRun<CommandCheck>, otherCommand?: string): Promise<Execution> {
  const { check, dependencies, sandbox, shell, signal } = checkRun;
  const id = randomUUID();
  const file = `"\${TMPDIR:-/tmp}"/pawl-${id}`;
  const inspectsOutput = (check.expect ?? check.match ?? check.metric) !== undefined;
  const command = otherCommand ?? (inspectsOutput ? check.run : failOnAnyLine(check.run));
  const guard = createNodeExitGuard(dependencies, sandbox.cwd, inspectsOutput);
  const splitsStreams = (check.expect ?? check.metric) !== undefined && otherCommand === undefined;
  const wrapped = [
    guard ? `printf %s ${quote(guard)} > ${file}.cjs; export NODE_OPTIONS="$NODE_OPTIONS --require "${file}.cjs` : "",
    `(eval ${quote(command)})${splitsStreams ? ` 2>> ${file}.err` : ""}; status=$?`,
    splitsStreams ? `printf ${id}; [ ! -s ${file}.err ] || cat ${file}.err` : "",
    `rm -f ${file}.*; exit $status`,
  ].join("\n");

  const maxChars = Math.max(MAX_OUTPUT_CHARS, 2 * (check.expect?.length ?? 0));
  const options = { timeoutMs: getTimeoutMs(check), signal, maxChars };
  const result = await shell.run(guard || splitsStreams ? wrapped : command, options);
  signal.throwIfAborted();
  const [stdout = "", stderr = ""] = normalizeOutput(result.output).split(id);
  const output = stderr && stdout && !stdout.endsWith("\n") ? `${stdout}\n${stderr}` : stdout + stderr;
  return { ending: result.ending, exitCode: result.exitCode, stdout, output };
}

/** Runs `words` with the directory and variables of `invocation`. Returns undefined if a word is known only at run time. */
export async function executeInContext(
  checkRun: CheckRun<CommandCheck>,
  invocation: Invocation,
  words: string[],
): Promise<Execution | undefined> {
  if (words.some((word) => word.includes(UNKNOWN))) return undefined;
  const relocate = (text: string): string => quote(text.replaceAll(checkRun.tree.workspace, checkRun.sandbox.cwd));
  const exports = Object.entries(invocation.variables)
    .filter(([name, value]) => /^[A-Z_]\w*$/.test(name) && name !== "PATH" && !value.includes(UNKNOWN))
    .map(([name, value]) => `export ${name}=${relocate(value)};`);
  const path = `export PATH="$PWD/node_modules/.bin":${relocate(invocation.variables.PATH ?? "")}:"$PATH";`;
  const line = words.map((word) => (/^[\w.*-][\w./*-]*$/.test(word) ? word : relocate(word))).join(" ");
  return executeCommand(checkRun, `cd ${relocate(invocation.cwd)} || exit; ${path} ${exports.join(" ")} ${line}`);
}

/** Returns the status by exit code, `expect` and `match`. */
export function evaluateExecution({ check, sandbox }: CheckRun<CommandCheck>, execution: Execution): CheckStatus {
  const { ending, exitCode, stdout, output } = execution;
  const failure = { outcome: "failed", exitCode, output } as const;
  if (ending === "timeout") return createTimeoutStatus(check, output);
  if (exitCode !== 0) return { ...failure, reason: `exit ${exitCode}` };
  // Warnings on standard error are ignored, unless the expected text includes them.
  const expectedText = check.expect === undefined ? undefined : normalizeOutput(check.expect).trim();
  if (expectedText !== undefined && ![stdout, output].some((text) => text.trim() === expectedText)) {
    // Secrets are redacted first, because a truncated secret would no longer be recognised.
    const abbreviate = (text: string): string =>
      truncateToLine(sandbox.options.redact(text).replaceAll("\n", "\\n"), 200);
    const [expected, actual] = [abbreviate(expectedText), abbreviate(stdout.trim() || output.trim())];
    const reason = `it printed ${actual ? `"${actual}"` : "nothing"}, and must print "${expected}"`;
    return { ...failure, reason, cause: { kind: "output-mismatch", expected, actual } };
  }
  if (check.match !== undefined && !new RegExp(check.match, "m").test(output))
    return { ...failure, reason: `its output does not match /${check.match}/` };
  return { outcome: "passed", exitCode, output };
}

/** Whether a file of the code under test that matches `files` has more lines matching `pattern` than the user's version. */
export async function hasNewLines({ tree, snapshot }: CheckRun, files: RegExp, pattern: RegExp): Promise<boolean> {
  return (await tree.snapshots.changes(tree.id, snapshot)).some(({ path }) => {
    if (!files.test(path) || isTestPath(path)) return false;
    const [before = [], after = []] = [tree.id, snapshot].map((id) =>
      tree
        .readText(path, id)
        .split("\n")
        .filter((line) => pattern.test(line)),
    );
    return after.length > before.length || after.some((line) => !before.includes(line));
  });
}
