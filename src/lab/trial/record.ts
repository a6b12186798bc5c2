import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createUsageError } from "../../core/errors.ts";
import { isObject, parseJson } from "../../model/calls/json.ts";
import { readEvents } from "../../state/log.ts";
import type { Grants } from "../arms/context.ts";
import type { PinnedArm } from "../suite/arm.ts";
import type { TrialBudget } from "../suite/suite.ts";
import type { Task } from "../suite/task.ts";
import { type Activity, countJournalActivity, sumUsageRecords, type TrialUsage } from "./counts.ts";
import type { Grade } from "./grader.ts";

/** The format version of every file in a results directory. */
export const LAB_VERSION = 1;

/** Serializable, and free of API keys. */
export interface TrialInput {
  task: Task;
  arm: PinnedArm;
  repeat: number;
  budget: TrialBudget;
  grants: Grants;
  /** The URL from `--base-url`. PAWL_API_KEY is sent to no other server. */
  namedUrl?: string;
}

/**
 * `claimed`: the arm reported success. `stopped`: it ended without. `budget`: a limit was reached. `outage`: the server
 * was unreachable. `error`, `interrupted`, `died`: it threw, was cancelled, or left no result.
 */
export type TrialStatus = "claimed" | "stopped" | "budget" | "outage" | "error" | "interrupted" | "died";

export interface TrialOutcome {
  ending: TrialStatus;
  reason: string;
  /** The arm's wall time, without the grading. */
  ms: number;
  /** Absent where the work was never graded. */
  grade?: Grade;
}

export interface TrialResult extends TrialOutcome, TrialUsage, Activity {
  v: number;
  task: string;
  arm: string;
  repeat: number;
  passed: boolean;
  grade: Grade;
}

export function getTrialFiles(
  directory: string,
): Record<"started" | "result" | "journal" | "readings" | "workspace", string> {
  return {
    started: join(directory, "started.json"),
    result: join(directory, "result.json"),
    journal: join(directory, "journal.jsonl"),
    readings: join(directory, "meter.jsonl"),
    workspace: join(directory, "workspace"),
  };
}

/** Reads the counts from the trial's files, so that they also exist for a crashed trial. */
export function createTrialResult(
  { task, arm, repeat }: TrialInput,
  directory: string,
  outcome: TrialOutcome,
): TrialResult {
  const files = getTrialFiles(directory);
  const { grade = { passed: 0, of: task.grader.length } } = outcome;
  return {
    ...{ v: LAB_VERSION, task: task.id, arm: arm.name, repeat, passed: grade.passed === grade.of },
    ...{ ...outcome, grade },
    ...sumUsageRecords(files.readings),
    ...countJournalActivity(readEvents(files.journal), arm.agent === undefined),
  };
}

/** Returns the result of a trial that started and wrote none. Its duration ends at its last write. */
export function createCrashResult(input: TrialInput, directory: string, reason: string): TrialResult {
  const { started, journal, readings } = getTrialFiles(directory);
  const times = [started, journal, readings].flatMap(
    (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? [],
  );
  return createTrialResult(input, directory, {
    ending: "died",
    reason,
    ms: Math.round(Math.max(...times) - (times[0] ?? 0)),
  });
}

export function readRecord<Value>(file: string): Value | undefined {
  if (!existsSync(file)) return undefined;
  const record = parseJson(readFileSync(file, "utf8"));
  if (!isObject(record))
    throw createUsageError(`${file} is damaged. Restore it, or run the suite into another directory.`);
  if (record.v !== LAB_VERSION) {
    throw createUsageError(`${file} has format ${record.v}, and this Pawl reads format ${LAB_VERSION}. Upgrade Pawl.`);
  }
  return record as Value;
}
