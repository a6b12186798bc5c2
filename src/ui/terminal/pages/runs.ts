import type { PastRun } from "../../../api/records/history.ts";
import type { PruneResult } from "../../../api/records/prune.ts";
import { formatCount, formatList } from "../../../core/text.ts";
import { createRunRows, type RunRow } from "../../view-model/run-rows.ts";
import type { Colorizer, TerminalWriter } from "../writer.ts";

/** In a narrower terminal, the usage column would leave no space for the goal. */
const MIN_WIDTH_FOR_USAGE = 120;

export function formatRunList(runs: PastRun[], writer: TerminalWriter): string[] {
  const rows = createRunRows(runs);
  if (rows.length === 0) return ['There are no runs here yet. "pawl run", "pawl do" and "pawl chat" start one.'];
  const formatColumn = (
    heading: string,
    getCell: (row: RunRow) => string,
    getColorizer: (row: RunRow) => Colorizer = () => String,
  ): string[] => {
    const width = Math.max(heading.length, ...rows.map((row) => getCell(row).length));
    return [
      writer.colors.dim(heading.padEnd(width)),
      ...rows.map((row) => getColorizer(row)(getCell(row).padEnd(width))),
    ];
  };
  const columns = [
    formatColumn("Run", ({ id }) => id),
    formatColumn("Kind", ({ kind }) => kind),
    formatColumn(
      "Outcome",
      ({ status }) => status.title,
      ({ status }) => writer.getColorizer(status.severity),
    ),
    formatColumn("Verified", ({ verified }) => verified),
    ...(writer.width >= MIN_WIDTH_FOR_USAGE ? [formatColumn("Spent", ({ usage }) => usage)] : []),
  ];
  const titles = [writer.colors.dim("Goal"), ...rows.map(({ title }) => title)];
  return titles.map((title, index) => writer.truncateLine([...columns.map((cells) => cells[index]), title].join("  ")));
}

export function formatPruneResult(
  { removed, spared, warning }: PruneResult,
  dryRun: boolean,
  writer: TerminalWriter,
): string[] {
  const runs = removed.length === 0 ? "nothing" : `${formatCount(removed.length, "run")}: ${formatList(removed, 20)}`;
  return [
    ...writer.formatField(dryRun ? "To remove" : "Removed", runs),
    ...spared.flatMap(({ run, reason }) => writer.formatField("Kept", `${run}: ${reason}`)),
    ...writer.formatField("Warning", warning),
  ];
}
