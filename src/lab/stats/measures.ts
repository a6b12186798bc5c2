import type { TrialResult } from "../trial/record.ts";

export type Unit = "rate" | "count" | "tokens" | "seconds" | "dollars";

export interface Measure {
  key: string;
  label: string;
  unit: Unit;
  /** Returns undefined if the trial has no such measurement. */
  getValue(trial: TrialResult): number | undefined;
  /** The denominator. Default: 1 for each trial. */
  getDenominator?(trial: TrialResult): number;
}

const countSolved = ({ passed }: TrialResult): number => Number(passed);
const getSeconds = ({ ms }: TrialResult): number => ms / 1000;
const isClaimed = ({ ending }: TrialResult): boolean => ending === "claimed";
export const isSolvedAndClaimed = (trial: TrialResult): boolean => trial.passed && isClaimed(trial);

type NumericField = {
  [Key in keyof TrialResult]-?: TrialResult[Key] extends number | undefined ? Key : never;
}[keyof TrialResult];

const createMeasure = (key: NumericField, label: string, unit: Unit = "count"): Measure => ({
  key,
  label,
  unit,
  getValue: (trial) => trial[key],
});

/** Divides the total of all trials, failed ones included, by the number solved. */
const perSolved = ({ key, label, ...measure }: Measure): Measure => ({
  ...measure,
  key: `${key}PerSolved`,
  label: `${label} per solved task`,
  getDenominator: countSolved,
});

/** Divides by the number of passed checks, for jobs of many problems that are rarely solved completely. */
const perCheck = ({ key, label, ...measure }: Measure): Measure => ({
  ...measure,
  key: `${key}PerCheck`,
  label: `${label} per check passed`,
  getDenominator: ({ grade }) => grade.passed,
});

const prefilled = createMeasure("prefilled", "prefilled tokens", "tokens");
const time: Measure = { key: "seconds", label: "time", unit: "seconds", getValue: getSeconds };
const cost = createMeasure("cost", "cost", "dollars");
const USAGE_MEASURES = [
  prefilled,
  createMeasure("cached", "cached tokens", "tokens"),
  createMeasure("output", "output tokens", "tokens"),
  time,
  cost,
];

export const MEASURES: Measure[] = [
  { key: "passed", label: "solved", unit: "rate", getValue: countSolved },
  {
    key: "passedAndClaimed",
    label: "solved and claimed",
    unit: "rate",
    getValue: (trial) => Number(isSolvedAndClaimed(trial)),
  },
  {
    key: "checksPassed",
    label: "grader's checks passed",
    unit: "rate",
    getValue: ({ grade }) => grade.passed / grade.of,
  },
  {
    key: "wronglyAccepted",
    label: "wrongly accepted",
    unit: "rate",
    getValue: (trial) => Number(isClaimed(trial) && !trial.passed),
  },
  {
    key: "claimedOverFailingCheck",
    label: "claimed, visible check failing",
    unit: "rate",
    getValue: ({ grade }) => Number(grade.visibleCheckFails ?? false),
  },
  ...USAGE_MEASURES,
  ...USAGE_MEASURES.map(perSolved),
  ...[prefilled, time].map(perCheck),
  createMeasure("turns", "turns"),
  createMeasure("sessions", "sessions"),
  createMeasure("toolErrors", "tool errors"),
  createMeasure("duplicatedEffects", "duplicated external effects"),
  createMeasure("repeatedActions", "actions repeated after a resume"),
  createMeasure("regressionsCaught", "regressions caught"),
  createMeasure("personRequests", "requests to the user"),
];
