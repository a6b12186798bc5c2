import type { Command } from "commander";
import { formatList, truncateToLine } from "../../core/text.ts";
import { print } from "../../ui/safe-text.ts";
import { formatDelivery } from "../../ui/view-model/labels.ts";
import { addCommand, addRunOption, type RunFlags } from "../arguments.ts";

const importControl = () => import("../../api/records/control.ts");

export function addReviewCommands(program: Command): void {
  const approveCommand = addCommand(
    program,
    "approve <item>",
    "Approve an item's pending change to check files",
    "pawl approve task",
  );
  addRunOption(approveCommand).action(async (item: string, flags: RunFlags) => {
    const { live, request } = (await importControl()).approve(item, flags);
    printDelivery(`Approved the change to ${formatList(request.paths)}.`, live);
  });

  const rejectCommand = addCommand(
    program,
    "reject <item> <reason...>",
    "Reopen an accepted or pending item, to be redone with your reason",
    'pawl reject rounding "Use Decimal, not float"',
  );
  addRunOption(rejectCommand).action(async (item: string, reason: string[], flags: RunFlags) => {
    const { live } = (await importControl()).reject(item, reason.join(" "), flags);
    printDelivery(`Rejected ${truncateToLine(item)}.`, live);
  });
}

export function addControlCommands(program: Command): void {
  const replyCommand = addCommand(
    program,
    "reply <text...>",
    "Answer a pending question or tool approval",
    'pawl reply "Use the EU rate"',
  );
  addRunOption(replyCommand)
    .option("--question <id>", "the question to answer (default: the oldest)")
    .action(async (text: string[], flags: RunFlags & { question?: string }) => {
      const { live, question } = (await importControl()).reply(text.join(" "), flags);
      printDelivery(`Answered: ${truncateToLine(question.text)}`, live);
    });

  const steerCommand = addCommand(
    program,
    "steer <text...>",
    "Send guidance to the model",
    'pawl steer "Leave the public API alone"',
  );
  addRunOption(steerCommand).action(async (text: string[], flags: RunFlags) => {
    const { live } = (await importControl()).steer(text.join(" "), flags);
    printDelivery("Guidance recorded.", live);
  });

  addCommand(program, "stop", "Stop the live run and save its state", "pawl stop").action(async () =>
    print((await importControl()).stop().live ? "The run is stopping." : "No run is live in this workspace."),
  );
}

function printDelivery(confirmation: string, live: boolean): void {
  print(`${confirmation}\n${formatDelivery(live)}`);
}
