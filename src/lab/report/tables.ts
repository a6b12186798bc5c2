import { formatCount } from "../../core/text.ts";
import { formatLimits } from "../../ui/view-model/format.ts";
import { type Estimate, excludesZero } from "../stats/intervals.ts";
import { MEASURES, type Unit } from "../stats/measures.ts";
import type { ArmSummary, Comparison, Summary } from "../stats/summary.ts";

/** Rows of cells; the first row is the header. */
export type Table = string[][];

const UNKNOWN = "–";

const FORMATS: Record<Unit, Intl.NumberFormatOptions> = {
  rate: { style: "percent", maximumFractionDigits: 1 },
  count: { maximumFractionDigits: 2 },
  tokens: { maximumFractionDigits: 0 },
  seconds: { style: "unit", unit: "second", unitDisplay: "narrow", maximumFractionDigits: 1 },
  dollars: { style: "currency", currency: "USD", minimumFractionDigits: 0, maximumFractionDigits: 4 },
};

export function formatMeasure(value: number | undefined, unit: Unit, signed = false): string {
  return value?.toLocaleString("en", { ...FORMATS[unit], signDisplay: signed ? "exceptZero" : "auto" }) ?? UNKNOWN;
}

export function formatInterval(estimate: Estimate | undefined, unit: Unit): string {
  if (estimate?.low === undefined) return UNKNOWN;
  return `${formatMeasure(estimate.low, unit, true)} to ${formatMeasure(estimate.high, unit, true)}`;
}

export const formatScore = ({ passed, trials }: Pick<ArmSummary, "passed" | "trials">): string => `${passed}/${trials}`;

export function createArmsTable({ arms }: Summary): Table {
  return [
    ["", ...arms.map(({ name }) => name)],
    ["trials solved", ...arms.map(formatScore)],
    ["trials solved and claimed", ...arms.map(({ passedAndClaimed, trials }) => `${passedAndClaimed}/${trials}`)],
    ...MEASURES.map(({ key, label, unit }) => [
      label,
      ...arms.map(({ measures }) => formatMeasure(measures[key], unit)),
    ]),
  ];
}

export const formatComparisonTitle = ({ arm, baseline, differsIn, tasks }: Comparison): string =>
  `${arm} against ${baseline}: differs in ${differsIn}, ${formatCount(tasks, "task")}`;

export function createComparisonTable({ differences }: Comparison): Table {
  const rows = MEASURES.flatMap(({ key, label, unit }) => {
    const estimate = differences[key];
    if (!estimate) return [];
    return [
      [
        label,
        formatMeasure(estimate.value, unit, true),
        formatInterval(estimate, unit),
        excludesZero(estimate) ? "*" : "",
      ],
    ];
  });
  return [["", "difference", "95% interval", ""], ...rows];
}

export const INTERVAL_NOTE = "Intervals are paired by task. * marks one that excludes zero; by chance, 1 in 20 does.";

/** Describes the experiment's size, budget, model, machine and caveats. */
export function describeConditions({ arms, tasks, repeats, budget, planned, trials, machine }: Summary): string[] {
  const models = arms.map(({ model }) => `${model.model} (${model.provider}, window ${model.contextWindow})`);
  const limits = formatLimits({ ...budget, ms: budget.time });
  const estimated = trials.filter(({ estimatedTurns }) => estimatedTurns > 0).length;
  return [
    `${formatCount(tasks.length, "task")}, ${formatCount(arms.length, "arm")}, ${formatCount(repeats, "repeat")}. Each trial: ${limits}. Figures are means over the trials.`,
    `Model: ${[...new Set(models)].join("; ")}. ${machine}.`,
    ...(trials.length < planned ? [`Unfinished: ${trials.length} of ${planned} trials are counted.`] : []),
    ...(estimated > 0
      ? [`In ${formatCount(estimated, "trial")}, the tokens of a reply without counts were estimated.`]
      : []),
  ];
}
