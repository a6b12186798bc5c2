import { Command } from "commander";
import { VERSION } from "../core/version.ts";
import { printError } from "../ui/safe-text.ts";
import { addAgreementCommand } from "./commands/agreement.ts";
import { addChatCommands } from "./commands/chat.ts";
import { addCheckpointCommands } from "./commands/checkpoints.ts";
import { addControlCommands, addReviewCommands } from "./commands/control.ts";
import { addHistoryCommands } from "./commands/history.ts";
import { addInitCommand } from "./commands/init.ts";
import { addLabCommands } from "./commands/lab.ts";
import { addLessonsCommand } from "./commands/lessons.ts";
import { addMapCommands } from "./commands/map.ts";
import { addReportCommands } from "./commands/report.ts";
import { addSetupCommands } from "./commands/setup.ts";
import { addStatusCommands } from "./commands/status.ts";
import { addWorkCommands } from "./commands/work.ts";
import { addWorkerCommand } from "./commands/worker.ts";

// Each of these only declares its commands. What they do is imported when they run, so that start-up stays short.
const GROUPS = {
  Work: [addWorkCommands, addInitCommand, addChatCommands],
  Review: [addStatusCommands, addReportCommands, addCheckpointCommands, addReviewCommands],
  Control: [addControlCommands],
  History: [addHistoryCommands, addLessonsCommand],
  "Map, measure and scale": [addMapCommands, addLabCommands, addAgreementCommand, addWorkerCommand],
  Setup: [addSetupCommands],
};

export function createProgram(): Command {
  const program = new Command("pawl")
    .description("Drives a model through long jobs, and accepts work only on checks that it ran itself.")
    .version(VERSION)
    .addHelpText("after", '\nExample:\n  pawl do "Fix the VAT rounding" --check "npm test"')
    .configureOutput({ outputError: (text) => printError(text.trimEnd().replace(/^error:/, "pawl:")) })
    .exitOverride();
  for (const [heading, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(`${heading}:`);
    for (const add of adders) add(program);
  }
  program.helpCommand("help [command]", "Show a command's options, and an example");
  return program;
}
