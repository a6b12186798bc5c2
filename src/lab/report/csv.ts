import { stringify } from "csv-stringify/sync";
import { MEASURES } from "../stats/measures.ts";
import type { Summary } from "../stats/summary.ts";

type Cell = string | number | undefined;

/** Some spreadsheets evaluate a formula after leading whitespace, and split unquoted text at a semicolon. */
const formatCsv = (rows: Cell[][]): string =>
  stringify(rows, {
    escape_formulas: true,
    cast: { string: (text) => text.trimStart() },
    quoted_string: true,
    record_delimiter: "windows",
  });

export function formatTrialsCsv({ trials }: Summary): string {
  const measures = MEASURES.filter(({ getDenominator: per }) => !per);
  return formatCsv([
    ["task", "arm", "repeat", "ending", ...measures.map(({ key }) => key), "reason"],
    ...trials.map((trial) => [
      ...[trial.task, trial.arm, trial.repeat, trial.ending],
      ...measures.map(({ getValue: of }) => of(trial)),
      trial.reason,
    ]),
  ]);
}

export function formatComparisonsCsv({ comparisons }: Summary): string {
  const rows = comparisons.flatMap(({ baseline, arm, differsIn, tasks, differences }) =>
    Object.entries(differences).map(([measure, estimate]) => [
      ...[baseline, arm, differsIn, tasks, measure],
      ...[estimate?.value, estimate?.low, estimate?.high],
    ]),
  );
  return formatCsv([["baseline", "arm", "differsIn", "tasks", "measure", "difference", "low", "high"], ...rows]);
}
