import { relative } from "node:path";
import type { Limits, Spend } from "../../core/budget.ts";
import type { Flags } from "../../core/events.ts";
import type { Check, Plan } from "../../core/plan.ts";
import type { RunState } from "../../state/run-state.ts";
import { findTightestLimit } from "../../state/spending.ts";

/** The run flags that `pawl verify` also accepts. */
const SANDBOX_FLAG = /^--(no-sandbox|network|allow-port|max-memory|writable|readable|env)$/;

/** A run that `pawl init` prepared has not been opened yet. */
const getFlags = ({ opened, started }: RunState): Flags => (opened ?? started)?.flags ?? [];

/** Returns the `pawl` arguments that resume a run with its last flags, or undefined for a plan from the library. */
export function getResumeArguments(state: RunState): string[] | undefined {
  const command = getCommand(state);
  if (!command) return undefined;
  const [name = "", task, ...rest] = command;
  const flags = getFlags(state).flat();
  return keepIfPrintable(
    name === "do" && task?.startsWith("-") ? [name, ...rest, ...flags, "--", task] : [...command, ...flags],
  );
}

/** Returns the `pawl` arguments that rerun the checks with the run's last sandbox flags. */
export function getVerifyArguments(state: RunState): string[] | undefined {
  const flags = getFlags(state).filter(([name = ""]) => SANDBOX_FLAG.test(name));
  return keepIfPrintable(["verify", ...flags.flat()]);
}

/** For each measure, returns the flag suffix and the value that allow twice the amount `spent`. */
const DOUBLED_LIMITS: Record<keyof Spend, (spent: number) => [suffix: string, value: string]> = {
  turns: (turns) => ["turns", String(2 * turns)],
  tokens: (tokens) => ["tokens", String(2 * tokens)],
  ms: (ms) => ["time", `${Math.ceil((2 * ms) / 60_000)}m`],
  cost: (cost) => ["cost", String(Math.ceil(200 * cost) / 100)],
};

/** Returns the flag that raises the first exhausted budget, of the run or of one of `items`. */
export function getRaisedBudgetFlag(
  { opened, spending }: RunState,
  items: { spent?: Spend }[],
): [flag: string, value: string] | undefined {
  const raise = (prefix: string, spent: Spend, limits: Limits = {}): [string, string][] => {
    const { measure, usedShare } = findTightestLimit(spent, limits);
    const [suffix, value] = DOUBLED_LIMITS[measure](spent[measure]);
    return usedShare < 1 ? [] : [[`${prefix}-${suffix}`, value]];
  };
  const budget = opened?.settings.budget;
  return [
    ...raise("--max", spending.getTotal(), budget?.run),
    ...items.flatMap(({ spent }) => (spent ? raise("--max-item", spent, budget?.item) : [])),
  ][0];
}

/** Views strip control characters other than newline and tab, and the altered task would start a new run. */
const keepIfPrintable = (args: string[]): string[] | undefined =>
  args.some((arg) => /(?![\n\t])\p{Cc}/u.test(arg)) ? undefined : args;

function getCommand({ started, opened, work }: RunState): string[] | undefined {
  if (!started) return undefined;
  const { source, workspace } = started;
  if (source.kind === "chat") return ["chat", "--resume"];
  const inWorktree = opened?.settings.worktree !== undefined;
  const command =
    source.kind === "file"
      ? getPlanArguments(source.path, inWorktree ? process.cwd() : workspace)
      : getTaskArguments(work.declaredPlan);
  return command && inWorktree ? [...command, "--worktree"] : command;
}

function getPlanArguments(file: string, directory: string): string[] {
  const path = relative(directory, file);
  return path === "pawl.yaml" ? ["run"] : ["run", "--plan", path];
}

function getTaskArguments({ goal, guards, setup, items: [item, ...others] }: Plan): string[] | undefined {
  if (item?.id !== "task" || item.do !== goal || others.length > 0) return undefined;
  return [
    "do",
    goal,
    ...item.checks.flatMap((check) => formatCheckArguments("--check", check)),
    ...guards.flatMap((guard) => formatCheckArguments("--guard", guard)),
    ...(setup ? ["--setup", setup] : []),
    ...(item.refactor ? ["--refactor"] : []),
    ...(typeof item.foreach === "string" ? ["--foreach", item.foreach] : []),
  ];
}

function formatCheckArguments(flag: string, check: Check): string[] {
  if (!("run" in check)) return [];
  if (!check.metric) return [flag, check.run];
  const { direction, target } = check.metric;
  return [`--${direction}`, check.run, ...(target === undefined ? [] : ["--target", String(target)])];
}
