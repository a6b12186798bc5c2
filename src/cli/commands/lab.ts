import { type Command, Option } from "commander";
import type { ClusterFlags } from "../../cluster/cluster.ts";
import type { LabFlags } from "../../lab/commands.ts";
import { addCommand, addRunOption, collectValues, parsePositiveInteger } from "../arguments.ts";
import { addSettingOptions } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";
import { addClusterOptions, getClusterFlags } from "./worker.ts";

const importLab = (): Promise<typeof import("../../lab/commands.ts")> => import("../../lab/commands.ts");

export function addLabCommands(program: Command): void {
  const lab = addCommand(
    program,
    "lab",
    "Measure a model, a component or another agent on the same tasks",
    "pawl lab demo",
  );

  const run = addSettingOptions(
    addCommand(
      lab,
      "run <suite>",
      "Run a suite's trials; run it again to resume",
      "pawl lab run suite.yaml --out results",
    ),
    "Model",
  );
  addClusterOptions(run)
    .option("--out <directory>", "the output directory (default: NAME-results, after the suite's file)")
    .option("--tasks <directory>", "use these tasks instead of the suite's", collectValues)
    .option("--arm <name>", "only this arm", collectValues)
    .option("--repeats <n>", "trials of each task in each arm", parsePositiveInteger)
    .option("--max-time <time>", "maximum time per trial")
    .option("--max-tokens <n>", "maximum tokens per trial, including cached ones", parsePositiveInteger)
    .option(
      "--jobs <n>",
      "concurrent trials, which affects their timing (default: 1, or 32 with --queue)",
      parsePositiveInteger,
    )
    .option("--network", "let every arm's commands reach the network")
    .option(
      "--readable <directory>",
      "let commands read this directory, such as an agent's installation",
      collectValues,
    )
    .option("--env <name>", "pass this environment variable to commands", collectValues)
    .option("--mcp-config <file>", "give these servers' tools to every arm that runs Pawl's loop")
    .option("--allow <tool>", "run this external tool without approval", collectValues)
    .option("--script <module>", "use this module's scripted replies instead of a model")
    .option("--must-pass", "exit 1 if any trial fails")
    .option("--json", "print the results as JSON")
    .action(async (suite: string, flags: LabFlags) => {
      process.exitCode = await runSuite(suite, flags, getClusterFlags(run));
    });

  addCommand(lab, "report <results>", "Show the results so far, and write their files again", "pawl lab report results")
    .option("--json", "print the results as JSON")
    .action(async (directory: string, flags: LabFlags) => void (await importLab()).runReportCommand(directory, flags));

  addCommand(
    lab,
    "failures <results>",
    "Show each failed trial's cause and journal",
    "pawl lab failures results --arm pawl",
  )
    .option("--arm <name>", "only this arm", collectValues)
    .action(async (directory: string, flags: LabFlags) => (await importLab()).runFailuresCommand(directory, flags));

  addCommand(
    lab,
    "humanevalfix <file> <directory>",
    "Create tasks from HumanEvalFix's Python problems (JSONL)",
    "pawl lab humanevalfix python.jsonl tasks --half report --per-job 20",
  )
    .addOption(new Option("--half <which>", "every other problem").choices(["tune", "report"]))
    .option("--limit <n>", "only the first problems", parsePositiveInteger)
    .option("--per-job <n>", "problems in one task (default: 1)", parsePositiveInteger)
    .action(async (file: string, directory: string, flags: object) =>
      (await importLab()).runImportCommand(file, directory, flags),
    );

  addRunOption(
    addCommand(
      lab,
      "case <directory>",
      "Convert this workspace's run to a regression case",
      "pawl lab case ../cases/vat",
    ),
  )
    .option("--item <id>", "only this item, on the files that it began with")
    .action(async (directory: string, flags: object) => (await importLab()).runCaseCommand(directory, flags));

  addCommand(lab, "demo", "Show what each component does on twelve tasks, with a scripted model", "pawl lab demo")
    .option("--out <directory>", "save the results in this directory")
    .action(async (flags: LabFlags) => {
      process.exitCode = await (await importLab()).runDemoCommand(flags, createInterruptSignal());
    });
}

async function runSuite(suite: string, flags: LabFlags, cluster: ClusterFlags | undefined): Promise<number> {
  if (!cluster) return (await importLab()).runSuiteCommand(suite, flags, createInterruptSignal());
  const { submitSuite } = await import("../../cluster/submitter/submit-trials.ts");
  return submitSuite(suite, { ...flags, ...cluster }, createInterruptSignal());
}
