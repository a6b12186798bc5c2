import { mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { requireRun } from "../../api/records/runs.ts";
import { createUsageError, getErrorMessage } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import { print, printError } from "../safe-text.ts";
import { openTerminalWriter } from "../terminal/writer.ts";
import { ReportReader } from "../view-model/report.ts";
import { formatMarkdownReport } from "./markdown.ts";
import { formatTextReport } from "./text.ts";

export interface ReportFlags {
  run?: string;
  markdown?: boolean;
  html?: string;
}

/** Prints or saves the report in the requested formats; by default, prints it as text. */
export async function showReport({ run, markdown, html }: ReportFlags): Promise<void> {
  const reader = new ReportReader(requireRun({ run }));
  const report = await reader.readReport();
  if (html !== undefined) {
    const { renderHtmlReport } = await import("./html.tsx");
    writeHtmlFile(html, await renderHtmlReport(report, reader));
    (markdown ? printError : print)(`Wrote ${html}`);
    if (isWithin(reader.stored.paths.workspace, realpathSync(html)))
      printError("A new file in the workspace makes the evidence stale. Move the report out, or run pawl verify.");
  }
  if (markdown) return print(await formatMarkdownReport(report, reader));
  if (html !== undefined) return;
  const writer = await openTerminalWriter();
  writer.write(formatTextReport(report, writer));
}

function writeHtmlFile(file: string, html: string): void {
  try {
    if (isNonHtmlFile(file)) throw new Error("it exists and is not an HTML file");
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, html);
  } catch (error) {
    throw createUsageError(`Cannot write the report to "${file}": ${getErrorMessage(error)}. Use another path.`);
  }
}

/** Detects a mistake such as `--html pawl.yaml`, which would overwrite the plan. */
function isNonHtmlFile(file: string): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size === 0 || /\.html?$/i.test(file)) return false;
  return !readFileSync(file, "utf8").startsWith("<!doctype html>");
}
