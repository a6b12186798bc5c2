import { type Command, InvalidArgumentError, Option } from "commander";
import type { RunOptions } from "../../api/options.ts";
import type { TaskOptions } from "../../api/plans.ts";
import { addCommand, collectValues } from "../arguments.ts";
import { addSettingOptions, getCliSettings, getResumeFlags, RUN_SETTINGS } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";
import { addClusterOptions, getClusterFlags } from "./worker.ts";

export function addWorkCommands(program: Command): void {
  const run = addCommand(program, "run", "Run the plan, or resume its last run", "pawl run --max-time 8h");
  addClusterOptions(addRunOptions(run))
    .option("--plan <file>", "the plan (default: pawl.yaml)")
    .action(({ plan, run }: RunOptions, command: Command) => executePlan(command, { plan, run }));

  const doCommand = addCommand(
    program,
    "do <task>",
    "Do one task, with no plan file",
    'pawl do "Fix the VAT rounding" --check "npm test"',
  );
  addRunOptions(doCommand)
    .option("--check <command>", "must pass once the task is done", collectValues)
    .option("--guard <command>", "must also pass, but is no evidence of the work", collectValues)
    .option("--setup <command>", "prepares the environment before any check")
    .option("--refactor", "verified if files change and the original tests pass before and after")
    .option("--minimize <command>", "lower the last number that this command prints, and commit each improvement")
    .addOption(new Option("--maximize <command>", "the same as --minimize, but raise the number").conflicts("minimize"))
    .option("--target <number>", "the value at which to stop (default: at a plateau)", parseNumber)
    .option("--foreach <glob>", "do the task once for each file, named {{value}} in the task and checks")
    .action(async (task: string, flags: TaskOptions & { check?: string[]; run?: string }, command: Command) => {
      const { createTaskPlan: taskPlan } = await import("../../api/plans.ts");
      await executePlan(command, { plan: taskPlan(task, flags.check ?? [], flags), run: flags.run });
    });
}

function parseNumber(text: string): number {
  if (text.trim() && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number, such as 0 or 92.5.");
}

function addRunOptions(command: Command): Command {
  return addSettingOptions(command, ...RUN_SETTINGS)
    .option("--fresh", "start a new run rather than resume the last")
    .addOption(new Option("--run <id>", "resume this run instead of the last").conflicts("fresh"))
    .option("--worktree", "work on a branch in a separate git worktree")
    .option("--json", "print one JSON event per line");
}

/** Runs a plan with the flags of `command`, shows its events, and sets the exit code. */
export async function executePlan(command: Command, options: RunOptions): Promise<void> {
  const signal = createInterruptSignal();
  const { fresh, worktree, json } = command.opts();
  const cluster = getClusterFlags(command);
  const perform = cluster && (await import("../../cluster/submitter/submit-run.ts")).submitRun.bind(undefined, cluster);
  const { watchRun } = await import("../../ui/terminal/live/watch-run.ts");
  const { exitCode } = await watchRun(
    { settings: getCliSettings(command), flags: getResumeFlags(command), fresh, worktree, signal, ...options },
    { json, perform },
  );
  process.exitCode = exitCode;
}
