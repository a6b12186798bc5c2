import type { Results } from "../run-suite.ts";
import { type Arm, listDifferences } from "../suite/arm.ts";
import { getArm, type TrialBudget } from "../suite/suite.ts";
import { LAB_VERSION, type TrialResult } from "../trial/record.ts";
import { type Estimate, estimateRateDifference, jackknife, mean } from "./intervals.ts";
import { isSolvedAndClaimed, MEASURES, type Measure } from "./measures.ts";

export interface ArmSummary extends Arm {
  trials: number;
  passed: number;
  /** Trials that passed and that the arm reported as a success. */
  passedAndClaimed: number;
  /** By measure: the mean over its trials. */
  measures: Record<string, number | undefined>;
}

export interface Comparison {
  baseline: string;
  arm: string;
  differsIn: string;
  /** The number of tasks that both arms have started. */
  tasks: number;
  /** By measure: `arm` minus `baseline`. */
  differences: Record<string, Estimate | undefined>;
}

export interface Summary {
  v: number;
  name: string;
  startedAt: string;
  machine: string;
  budget: TrialBudget;
  repeats: number;
  planned: number;
  tasks: string[];
  arms: ArmSummary[];
  comparisons: Comparison[];
  trials: TrialResult[];
}

type ByTask = Map<string, TrialResult[]>;

export function summarizeResults({ experiment, trials }: Results): Summary {
  const { name, startedAt, machine, budget, repeats, tasks, arms, pairs } = experiment;
  const getArmTrials = (arm: string): TrialResult[] => trials.filter((trial) => trial.arm === arm);
  return {
    ...{ v: LAB_VERSION, name, startedAt, machine, budget, repeats },
    planned: tasks.length * arms.length * repeats,
    tasks: tasks.map(({ id }) => id),
    arms: arms.map((arm) => summarizeArm(arm, getArmTrials(arm.name))),
    comparisons: pairs.map(([baseline, arm]) => ({
      baseline,
      arm,
      differsIn: listDifferences(getArm(arms, baseline), getArm(arms, arm)).join(" and ") || "nothing",
      ...compareArms(groupByTask(getArmTrials(baseline)), groupByTask(getArmTrials(arm))),
    })),
    trials,
  };
}

export function groupByTask(trials: TrialResult[]): ByTask {
  const groups: ByTask = new Map();
  for (const trial of trials) groups.set(trial.task, [...(groups.get(trial.task) ?? []), trial]);
  return groups;
}

const mapMeasures = <Value>(compute: (measure: Measure) => Value): Record<string, Value> =>
  Object.fromEntries(MEASURES.map((measure) => [measure.key, compute(measure)]));

/** Returns a measure's mean numerator and denominator. A missing measurement gives NaN. */
const computeFraction = ({ getValue: of, getDenominator: per }: Measure, trials: TrialResult[]): [number, number] => [
  mean(trials.map((trial) => of(trial) ?? Number.NaN)),
  per ? mean(trials.map(per)) : 1,
];

function summarizeArm(arm: Arm, trials: TrialResult[]): ArmSummary {
  const measures = mapMeasures((measure) => {
    const [amount, per] = computeFraction(measure, trials);
    return Number.isFinite(amount / per) ? amount / per : undefined;
  });
  return {
    ...arm,
    trials: trials.length,
    passed: trials.filter(({ passed }) => passed).length,
    passedAndClaimed: trials.filter(isSolvedAndClaimed).length,
    measures,
  };
}

/** Repeats of one task are not independent, so each task counts once, with its mean. */
function compareArms(baseline: ByTask, arm: ByTask): Pick<Comparison, "tasks" | "differences"> {
  const shared = [...baseline.keys()].filter((task) => arm.has(task));
  const difference = ([before = 0, perBefore = 0, after = 0, perAfter = 0]: number[]): number =>
    after / perAfter - before / perBefore;
  return {
    tasks: shared.length,
    differences: mapMeasures((measure) => {
      if (shared.length === 0) return undefined;
      const rows = shared.map((task) =>
        [baseline, arm].flatMap((side) => computeFraction(measure, side.get(task) ?? [])),
      );
      return measure.unit === "rate" ? estimateRateDifference(rows.map(difference)) : jackknife(rows, difference);
    }),
  };
}
