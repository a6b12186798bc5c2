import { formatDuration } from "../../ui/view-model/format.ts";
import type { Progress } from "../run-suite.ts";
import type { Summary } from "../stats/summary.ts";
import {
  createArmsTable,
  createComparisonTable,
  describeConditions,
  formatComparisonTitle,
  INTERVAL_NOTE,
  type Table,
} from "./tables.ts";

export function formatTable(table: Table): string {
  const widths = (table[0] ?? []).map((_, column) => Math.max(...table.map((row) => row[column]?.length ?? 0)));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0);
  return table.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

export function formatTextReport(summary: Summary): string {
  const { name, comparisons } = summary;
  return [
    [name, ...describeConditions(summary)].join("\n"),
    formatTable(createArmsTable(summary)),
    ...comparisons.map(
      (comparison) => `${formatComparisonTitle(comparison)}\n${formatTable(createComparisonTable(comparison))}`,
    ),
    ...(comparisons.length > 0 ? [INTERVAL_NOTE] : []),
  ].join("\n\n");
}

export function formatProgress({ result, done, total, msLeft }: Progress): string {
  const { task, arm, repeat, passed, ending, ms } = result;
  const left = done < total ? ` · about ${formatDuration(msLeft)} left` : "";
  return `[${done}/${total}] ${task} · ${arm} · ${repeat}: ${passed ? "passed" : "failed"} (${ending}) in ${formatDuration(ms)}${left}`;
}
