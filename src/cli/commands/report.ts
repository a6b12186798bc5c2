import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import type { ReportFlags } from "../../ui/report/show.ts";
import { print } from "../../ui/safe-text.ts";
import { addCommand, addRunOption } from "../arguments.ts";
import { createInterruptSignal } from "../interrupt.ts";

export function addReportCommands(program: Command): void {
  const reportCommand = addCommand(
    program,
    "report",
    "Report a run's results, changes, cost and pending requests",
    "pawl report --html ../run.html",
  );
  addRunOption(reportCommand)
    .option("--markdown", "print it as Markdown, for a pull request")
    .option("--html <file>", "write one HTML file with the timeline, commands, diffs and evidence")
    .action(async (flags: ReportFlags) => (await import("../../ui/report/show.ts")).showReport(flags));

  const uiCommand = addCommand(
    program,
    "ui",
    "Serve a live page for following and reviewing runs",
    "pawl ui --port 4400",
  );
  addRunOption(uiCommand)
    .option("--port <n>", "the port on 127.0.0.1 (default: a free one)", parsePort)
    .action(async ({ run, port }: { run?: string; port?: number }) => {
      const interrupted = once(createInterruptSignal(), "abort");
      const page = await (await import("../../ui/web/server.ts")).servePage({ run }, port);
      print(`${page.url}\nAnyone with this URL can control the run. Ctrl-C stops the server, not the run.`);
      await interrupted;
      page.close();
    });
}

function parsePort(value: string): number {
  if (!/^\d+$/.test(value) || Number(value) > 65535) throw new InvalidArgumentError("Expected a port from 1 to 65535.");
  return Number(value);
}
