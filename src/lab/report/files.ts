import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { escapeControls, sanitizeData } from "../../ui/safe-text.ts";
import type { Summary } from "../stats/summary.ts";
import { formatComparisonsCsv, formatTrialsCsv } from "./csv.ts";
import { renderHtmlReport } from "./html.ts";

/** Writes every report format to `directory`, and returns a message that lists the files. */
export function writeReports(summary: Summary, directory: string): string {
  // These files are printed in terminals too.
  const plain = sanitizeData(summary);
  const files = {
    "report.html": renderHtmlReport(plain),
    "results.json": `${escapeControls(JSON.stringify(summary, null, 2))}\n`,
    "trials.csv": formatTrialsCsv(plain),
    "comparisons.csv": formatComparisonsCsv(plain),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
  return `In ${directory}: ${Object.keys(files).join(", ")}`;
}
