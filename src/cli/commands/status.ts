import type { Command } from "commander";
import type { Event } from "../../core/events.ts";
import { printError, printJson } from "../../ui/safe-text.ts";
import { openTerminalWriter } from "../../ui/terminal/writer.ts";
import { addCommand, addRunOption } from "../arguments.ts";
import { addSettingOptions, getCliSettings } from "../flags.ts";
import { createInterruptSignal } from "../interrupt.ts";

export function addStatusCommands(program: Command): void {
  const statusCommand = addCommand(program, "status", "Show the status of a run", "pawl status --json");
  addRunOption(statusCommand)
    .option("--json", "print the status as JSON")
    .action(async ({ run, json }: { run?: string; json?: boolean }) => {
      const [{ status }, { formatStatus }, writer] = await Promise.all([
        import("../../api/records/status.ts"),
        import("../../ui/terminal/pages/status.ts"),
        openTerminalWriter(),
      ]);
      const runStatus = await status({ run });
      if (json) printJson(runStatus);
      else writer.write(formatStatus(runStatus, writer));
    });

  const verifyCommand = addCommand(program, "verify", "Run the checks now, with no model", "pawl verify");
  addSettingOptions(addRunOption(verifyCommand), "Sandbox")
    .option("--plan <file>", "the plan (default: the latest run's, or pawl.yaml)")
    .option("--json", "print the evidence as JSON")
    .action(async ({ run, plan, json }: { run?: string; plan?: string; json?: boolean }, command: Command) => {
      const [{ verify }, { formatVerifyResult }, writer] = await Promise.all([
        import("../../api/verify.ts"),
        import("../../ui/terminal/pages/verify.ts"),
        openTerminalWriter(),
      ]);
      const onEvent = (event: Event): void => {
        if (event.type === "notice" && event.level === "warning") printError(event.text);
      };
      const result = await verify({
        run,
        plan,
        onEvent,
        settings: getCliSettings(command),
        signal: createInterruptSignal(),
      });
      if (json) printJson(result);
      else writer.write(formatVerifyResult(result, writer));
      process.exitCode = result.exitCode;
    });
}
