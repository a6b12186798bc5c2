import type { Command } from "commander";
import { print } from "../../ui/safe-text.ts";
import { addCommand } from "../arguments.ts";
import { addSettingOptions, getCliSettings, getResumeFlags } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";
import { writePlan } from "./init.ts";

export function addChatCommands(program: Command): void {
  const askCommand = addCommand(
    program,
    "ask [question...]",
    "Answer a question about the workspace or piped input, read-only",
    'pawl ask "Where is VAT rounded?"',
  );
  addSettingOptions(askCommand, "Model", "Budget").action(
    async (question: string[], _flags: unknown, command: Command) => {
      const signal = createInterruptSignal();
      const { showAnswer } = await import("../../ui/terminal/chat/ask.ts");
      await showAnswer(question.join(" "), { settings: getCliSettings(command), signal });
    },
  );

  const chatCommand = addCommand(program, "chat", "Work with the model in a conversation", "pawl chat --resume");
  addSettingOptions(chatCommand, "Model", "Budget", "External tools", "Protection", "Sandbox")
    .option("--resume [id]", "resume the last chat, or the one with this id")
    .action(async ({ resume }: { resume?: string | true }, command: Command) => {
      const flags = getResumeFlags(command);
      const options = { settings: getCliSettings(command), flags, signal: createInterruptSignal() };
      const { runTerminalChat } = await import("../../ui/terminal/chat/chat.ts");
      const run = typeof resume === "string" ? resume : undefined;
      const { exitCode, plan } = await runTerminalChat({ ...options, resume: resume !== undefined, run });
      process.exitCode = exitCode;
      if (!plan) return;
      const { formatCommand } = await import("../../ui/view-model/next-steps.ts");
      print(`Writing a plan. To return to the chat: ${formatCommand("chat", "--resume", ...flags.flat())}`);
      await writePlan(command, plan.goal, plan.force);
    });
}
