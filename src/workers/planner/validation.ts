// The rules for a generated plan. Each function returns messages that tell the planner what to fix.
import { posix } from "node:path";
import { quote } from "shlex";
import type { CheckResult } from "../../core/evidence.ts";
import { getMetricCheck } from "../../core/metric.ts";
import { type Check, type CommandCheck, describeCheck, type Item, type Plan } from "../../core/plan.ts";
import { formatCount, formatList, truncateMiddle, truncateToLine } from "../../core/text.ts";
import type { Shell } from "../../sandbox/sandbox.ts";
import { findCheckDirectory, isCode } from "../../verify/conventions.ts";
import { type DiagnosisContext, diagnoseCheck, diagnoseShellError, mentionsName } from "./diagnosis.ts";
import type { Goal } from "./goal.ts";
import { PLAN_FILE } from "./plan-draft.ts";
import { formatTask, isOpen, listUnplannedTasks } from "./task-list.ts";

export const ITEM_COUNT = { min: 4, max: 8 };
/** The goal, the rules and the item are in every request, and may take about a quarter of the window. */
const MAX_CHARS_PER_WINDOW_TOKEN = 0.75;
const PARSE_TIMEOUT_MS = 30_000;
const SYNTAX_CHECKERS: [RegExp, string][] = [
  [
    /\.py$/,
    `python3 -c 'import sys; sys.tracebacklimit = 0; compile(open(sys.argv[1], "rb").read(), sys.argv[1], "exec")'`,
  ],
  [/\.[cm]?js$/, "node --check"],
  [/\.(ba)?sh$/, "bash -n"],
];
const TEST_RUNNER = /\b(pytest|unittest|jest|vitest|mocha|rspec|bats|(go|cargo|deno|bun|npm) test)\b|--test\b/;

/** The content of the plan file and of the new files that it needs, by path. */
export type PlanFiles = ReadonlyMap<string, Buffer>;

const isCommand = (check: Check): check is CommandCheck => "run" in check;
const listChecks = ({ items, guards }: Plan): Check[] => [...items.flatMap(({ checks }) => checks), ...guards];
export const joinInstructions = ({ items }: Plan): string => items.map((item) => item.do).join("\n");

export const listCommands = (plan: Plan): string[] => [
  ...(plan.setup ? [plan.setup] : []),
  ...plan.services.flatMap(({ run, ready }) => (ready ? [run, ready] : [run])),
  ...plan.items.flatMap(({ foreach }) => (typeof foreach === "object" && "run" in foreach ? foreach.run : [])),
  ...listChecks(plan).flatMap((check) => (isCommand(check) ? [check.run] : [])),
];

export function validateStructure(plan: Plan, window: number): string[] {
  const maxLength = window * MAX_CHARS_PER_WINDOW_TOKEN - plan.goal.length - plan.rules.join().length;
  return [
    ...plan.items.flatMap((item) => [
      item.checks.length === 0 && `Item ${item.id} has no check. Give it a command that fails until it is done.`,
      item.do.length > maxLength &&
        `Item ${item.id} is too long for a window of ${window}. Split it, or shorten the goal.`,
    ]),
    listChecks(plan).some((check) => "use" in check) && 'A check has "use", which names no function. Use "run".',
  ].filter((error) => error !== false);
}

export function validateItemCount({ items }: Plan, { tasks }: Goal): string[] {
  const unplanned = listUnplannedTasks(tasks, items).map(formatTask);
  if (unplanned.length > 0)
    return [`These open tasks have no item. Add one under each id: ${formatList(unplanned, 5)}`];
  const openCount = tasks.filter(isOpen).length;
  if (items.length <= (openCount || ITEM_COUNT.max)) return [];
  const limit = openCount ? `one for each open task, which is ${openCount}` : `at most ${ITEM_COUNT.max}`;
  return [`The plan has ${items.length} items, and must have ${limit}. Merge or remove some in ${PLAN_FILE}.`];
}

/** A short plan may be right for its goal, so it gets a warning and not an error. */
export function getShortPlanWarning({ items }: Plan, { tasks }: Goal): string | undefined {
  const isBulk = items.some((item) => item.foreach || getMetricCheck(item));
  if (tasks.length > 0 || items.length >= ITEM_COUNT.min || isBulk) return undefined;
  return `The plan is valid, but has only ${formatCount(items.length, "item")}. Split the work into ${ITEM_COUNT.min} to ${ITEM_COUNT.max}, or call finish again if the goal is this small.`;
}

/**
 * Selects the `newFiles` that the plan needs, and omits by-products and attempts at the work. `authoredPaths` are
 * the files that the model wrote with a file tool.
 */
export function selectPlanFiles(plan: Plan, newFiles: PlanFiles, authoredPaths: ReadonlySet<string>): PlanFiles {
  const instructions = joinInstructions(plan);
  const isDeliverable = (path: string): boolean => isCode(path) && mentionsName(instructions, posix.basename(path));
  const isChecker = (path: string): boolean =>
    path.startsWith("checks/") || (authoredPaths.has(path) && findCheckDirectory(path) !== undefined);
  const selected = new Map([...newFiles].filter(([path]) => isChecker(path)));
  const commands = listCommands(plan);
  const candidates = new Map(
    [...newFiles].filter(([path]) => {
      const isScript = isCode(path) && commands.some((command) => command.includes(path));
      return (authoredPaths.has(path) || isScript) && !selected.has(path) && !isDeliverable(path) && path !== PLAN_FILE;
    }),
  );
  const texts = [...commands, ...[...selected.values()].map(String)];
  // `texts` grows during the loop, because a selected file may refer to others.
  for (const text of texts) {
    for (const [path, bytes] of candidates) {
      if (!mentionsName(text, isCode(path) ? posix.parse(path).name : posix.basename(path))) continue;
      selected.set(path, bytes);
      candidates.delete(path);
      texts.push(String(bytes));
    }
  }
  const planBytes = newFiles.get(PLAN_FILE);
  return planBytes ? selected.set(PLAN_FILE, planBytes) : selected;
}

/** A script can fail early for the expected reason, which hides a syntax error further down. */
export async function validateSyntax(files: PlanFiles, shell: Shell, signal: AbortSignal): Promise<string[]> {
  const errors: string[] = [];
  for (const path of files.keys()) {
    const [, checker] = SYNTAX_CHECKERS.find(([pattern]) => pattern.test(path)) ?? [];
    if (!checker) continue;
    const command = `${checker} ${quote(`./${path}`)}`;
    const { exitCode, output } = await shell.run(command, { timeoutMs: PARSE_TIMEOUT_MS, signal });
    const message = truncateMiddle(output.replace(/\n\s+at [\s\S]*/, "").trim(), 400);
    if (exitCode !== 0 && exitCode !== 127) errors.push(`${path} has a syntax error:\n${message}`);
  }
  return errors;
}

export interface BaselineContext extends DiagnosisContext {
  files: PlanFiles;
  /** The project's passing test commands. An item with such a check is verified by the tests that it adds. */
  suites: string[];
}

/** Validates the `results` of an item's checks before any work, or those of the guards if `item` is undefined. */
export function validateBaseline(item: Item | undefined, results: CheckResult[], context: BaselineContext): string[] {
  const errors = results.flatMap((result) => {
    const error = item && !item.refactor ? getCheckError(result, context) : getInvariantError(result);
    return error
      ? `${item ? `Item ${item.id}` : "A guard"}, \`${truncateToLine(describeCheck(result.check))}\`: ${error}.`
      : [];
  });
  const isSuite = ({ check }: CheckResult): boolean => isCommand(check) && context.suites.includes(check.run);
  const mustFail = item && !item.refactor && results.length > 0 && !results.some(isSuite);
  if (mustFail && results.every(({ outcome }) => outcome === "passed")) {
    errors.push(
      `Item ${item.id}: its check already passes, and so proves nothing. Make it test what is still missing.`,
    );
  }
  return errors;
}

function getInvariantError({ outcome, reason, output }: CheckResult): string | undefined {
  if (outcome === "passed") return undefined;
  return `it must pass before the work, but it fails (${reason}; ${truncateMiddle(output.trim(), 200)})`;
}

function getCheckError(result: CheckResult, context: BaselineContext): string | undefined {
  const { check, outcome, output, samples } = result;
  if (!isCommand(check)) return undefined;
  if (isConstantCommand(check.run) && outcome !== "passed") {
    return "its result is constant, so it can never pass. Test what the work produces";
  }
  if (check.metric) {
    // In `missing-tool | wc -l`, the number is printed although the measurement did not run.
    if (samples?.length) return diagnoseShellError({ ...context, command: check.run, output });
    return `it must print a number, but it printed: ${truncateToLine(output, 200) || "nothing"}`;
  }
  return (
    (outcome === "passed" ? undefined : diagnoseCheck(result, context)) ?? getClosingLineError(check, context.files)
  );
}

const isConstantCommand = (command: string): boolean =>
  command.split(/[;&|\n]/).every((part) => /^((echo|printf|true|false|exit)( [^$`<*?[]*)?)?$/.test(part.trim()));

/** Exit 0 is not enough for a script, because the code under test can exit before the assertions run. */
function getClosingLineError(check: CommandCheck, files: PlanFiles): string | undefined {
  const script = [...files.keys()].find((path) => isCode(path) && check.run.includes(path));
  if (!script || check.match !== undefined) return undefined;
  if (check.expect === undefined) {
    if (TEST_RUNNER.test(check.run)) return undefined;
    return `it has no expect. Make ${script} print one closing line on success, and give that line as expect`;
  }
  // The line may be concatenated from parts, or from the command's arguments.
  const sources = [check.run, ...[...files].flatMap(([path, bytes]) => (path === PLAN_FILE ? [] : String(bytes)))];
  const isPrinted = check.expect.match(/\p{L}+/gu)?.every((word) => sources.some((source) => source.includes(word)));
  return isPrinted === false
    ? `it expects "${check.expect}", which ${script} never prints. Make that its closing line`
    : undefined;
}
