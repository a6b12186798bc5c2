import type { Command } from "commander";
import { print } from "../../ui/safe-text.ts";
import { addCommand } from "../arguments.ts";
import { addSettingOptions, getCliSettings, getResumeFlags, RUN_SETTINGS } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";
import { executePlan } from "./work.ts";

export function addInitCommand(program: Command): void {
  const command = addCommand(
    program,
    "init <goal...>",
    "Write a plan and its checks for a goal, a spec file or a Markdown checklist",
    'pawl init "Add CSV export to the report page"',
  );
  addSettingOptions(command, "Planner", ...RUN_SETTINGS)
    .option("--run", "run the plan immediately")
    .option("--force", "replace an existing pawl.yaml")
    .action((goal: string[]) => writePlan(command, goal.join(" ")));
}

/** Runs the planner with the flags of `command`, shows its events, and prints the plan. */
export async function writePlan(
  command: Command,
  goal: string,
  force: boolean | undefined = command.opts().force,
): Promise<void> {
  const signal = createInterruptSignal();
  const { run } = command.opts();
  const { initPlan } = await import("../../api/init/init.ts");
  const { withEventView } = await import("../../ui/terminal/live/watch-run.ts");
  const flags = getResumeFlags(command);
  const options = { goal, force, settings: getCliSettings(command), flags, signal };
  const { text, files } = await withEventView(signal, {}, (listeners) => initPlan({ ...options, ...listeners }));
  print(`\n${text.trimEnd().replace(/^/gm, "  ")}\n\nWrote ${files.join(", ")}.`);
  if (run === true) return executePlan(command, {});
  const { formatCommand } = await import("../../ui/view-model/next-steps.ts");
  print("Review the checks, because they decide what counts as done. Then run the plan:");
  print(`  ${formatCommand("run", ...flags.flat())}`);
}
