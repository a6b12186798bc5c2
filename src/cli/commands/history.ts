import { type Command, InvalidArgumentError, Option } from "commander";
import { printJson } from "../../ui/safe-text.ts";
import type { LogOptions } from "../../ui/terminal/pages/log.ts";
import { openTerminalWriter } from "../../ui/terminal/writer.ts";
import { addCommand, addRunOption, parsePositiveInteger } from "../arguments.ts";

const importHistory = (): Promise<typeof import("../../api/records/history.ts")> =>
  import("../../api/records/history.ts");
const importRunsPage = (): Promise<typeof import("../../ui/terminal/pages/runs.ts")> =>
  import("../../ui/terminal/pages/runs.ts");

function parseCount(value: string): number {
  if (!/^\d+$/.test(value)) throw new InvalidArgumentError("Expected an integer, such as 10.");
  return Number(value);
}

export function addHistoryCommands(program: Command): void {
  const logCommand = addCommand(program, "log", "Show the events of a run", "pawl log --item rename");
  addRunOption(logCommand)
    .option("--json", "print one JSON event per line")
    .option("-f, --follow", "keep printing until the run ends")
    .option("--item <id>", "show only this item's events")
    .addOption(
      new Option("--request <turn>", "show the complete model request of this turn")
        .argParser(parsePositiveInteger)
        .conflicts(["follow", "item"]),
    )
    .action(async (flags: LogOptions & { run?: string; request?: number }) => {
      const { readRequest, requireLog } = await importHistory();
      const { formatRequest, showLog } = await import("../../ui/terminal/pages/log.ts");
      const stored = requireLog(flags);
      if (flags.request === undefined) return showLog(stored, flags);
      const request = readRequest(stored, flags.request);
      if (flags.json) return printJson(request);
      const writer = await openTerminalWriter();
      writer.write(formatRequest(request, writer));
    });

  const replayCommand = addCommand(program, "replay", "Step through a recorded run, executing nothing", "pawl replay");
  addRunOption(replayCommand)
    .option("--item <id>", "show only this item's sessions")
    .action(async (flags: { run?: string; item?: string }) => {
      const { replay } = await import("../../ui/terminal/pages/replay.ts");
      await replay((await importHistory()).requireLog(flags), flags.item);
    });

  addCommand(program, "runs", "List this workspace's runs, the latest first", "pawl runs --json")
    .option("--json", "print the runs as JSON")
    .action(async ({ json }: { json?: boolean }) => {
      const runs = (await importHistory()).pastRuns();
      if (json) return printJson(runs);
      const writer = await openTerminalWriter();
      writer.write((await importRunsPage()).formatRunList(runs, writer));
    });

  addCommand(program, "prune", "Remove old runs, and snapshots that only they need", "pawl prune --keep 5 --dry-run")
    .option("--keep <n>", "the number of latest runs to keep (default: 50)", parseCount)
    .option("--dry-run", "list what would be removed, and remove nothing")
    .action(async ({ keep, dryRun = false }: { keep?: number; dryRun?: boolean }) => {
      const { prune } = await import("../../api/records/prune.ts");
      const writer = await openTerminalWriter();
      writer.write((await importRunsPage()).formatPruneResult(await prune({ keep, dryRun }), dryRun, writer));
    });
}
