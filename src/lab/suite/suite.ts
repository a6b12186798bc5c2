import { dirname, parse, resolve } from "node:path";
import * as z from "zod";
import { createUsageError } from "../../core/errors.ts";
import { formatSuggestion } from "../../core/text.ts";
import { readDocument } from "../../plan/document.ts";
import { durationSchema } from "../../plan/duration.ts";
import { validate } from "../../plan/validation.ts";
import { type Arm, armSchema, requireOneDifference, type SuiteModel, suiteModelSchema } from "./arm.ts";
import { inlineTaskSchema, readTasks, resolveTask, type Task, versionSchema } from "./task.ts";

const MAX_TRIALS = 100_000;

const budgetSchema = z.strictObject({
  time: durationSchema,
  tokens: z.int().positive(),
  turns: z.int().positive().optional(),
  cost: z.number().positive().optional(),
});

const suiteSchema = z.strictObject({
  version: versionSchema,
  name: z.string().optional(),
  model: suiteModelSchema.default({}),
  repeats: z.int().positive(),
  budget: budgetSchema,
  map: z.boolean().optional(),
  tasks: z.array(z.union([z.string(), inlineTaskSchema])).default([]),
  arms: z.array(armSchema).min(1, "a suite needs at least one arm. Add one, such as { name: pawl }."),
  compare: z.array(z.tuple([z.coerce.string(), z.coerce.string()])).optional(),
});

/** The limits of one trial, equal for every arm. `time` is in milliseconds. */
export type TrialBudget = z.output<typeof budgetSchema>;

export interface Suite {
  name: string;
  repeats: number;
  budget: TrialBudget;
  tasks: Task[];
  arms: Arm[];
  /** Each is a baseline and the arm that is measured against it. */
  pairs: [string, string][];
  /** The paths that the suite was read from. Arms must not read them. */
  sources: string[];
}

/** Command-line values that override the suite file. */
export interface SuiteOverrides {
  model?: SuiteModel;
  budget?: Partial<z.input<typeof budgetSchema>>;
  repeats?: number;
  /** Directories of tasks. */
  tasks?: string[];
  /** The names of the arms to keep. */
  arms?: string[];
}

export function readSuite(path: string, overrides: SuiteOverrides = {}): Suite {
  const file = resolve(path);
  const base = dirname(file);
  const document = readDocument(file, suiteSchema, "suite");
  const entries = overrides.tasks?.map((directory) => resolve(directory)) ?? document.tasks;
  const tasks = entries.flatMap((entry) =>
    typeof entry === "string" ? readTasks(resolve(base, entry)) : [resolveTask(entry, base)],
  );
  const taskDirectories = entries.flatMap((entry) => (typeof entry === "string" ? [resolve(base, entry)] : []));

  const named = document.arms.map((arm) => ({
    ...arm,
    model: { ...document.model, ...overrides.model, ...arm.model },
  }));
  const arms = overrides.arms?.map((name) => getArm(named, name)) ?? named;
  const [first = "", ...others] = arms.map(({ name }) => name);
  const isSelected = (name: string): boolean => arms.includes(getArm(named, name));
  const pairs = document.compare?.filter((pair) => pair.every(isSelected));
  return validateSuite({
    name: document.name ?? parse(file).name,
    repeats: overrides.repeats ?? document.repeats,
    budget: { ...document.budget, ...validate(overrides.budget ?? {}, budgetSchema.partial(), "budget") },
    tasks: tasks.map((task) => ({ ...task, map: document.map })),
    arms,
    pairs: pairs ?? others.map((other) => [first, other]),
    sources: [file, base, ...taskDirectories],
  });
}

export function getArm(arms: Arm[], armName: string): Arm {
  const names = arms.map(({ name }) => name);
  const match = arms.find(({ name }) => name === armName);
  if (!match)
    throw createUsageError(
      `There is no arm "${armName}".${formatSuggestion(armName, names)} The arms: ${names.join(", ")}.`,
    );
  return match;
}

function validateSuite(suite: Suite): Suite {
  const { tasks, arms, repeats, pairs } = suite;
  if (tasks.length === 0)
    throw createUsageError('The suite has no tasks. List them under "tasks", or name a directory with --tasks.');
  requireUnique(
    "tasks",
    tasks.map(({ id }) => id),
  );
  requireUnique(
    "arms",
    arms.map(({ name }) => name),
  );
  if (tasks.length * arms.length * repeats > MAX_TRIALS) {
    throw createUsageError(`The suite has more than ${MAX_TRIALS} trials. Lower "repeats", or split it.`);
  }
  if (arms.some(({ without }) => without.includes("map")) && !tasks.some(({ map }) => map)) {
    throw createUsageError('An arm goes without the map, but no arm would have one. Add "map: true" to the suite.');
  }
  for (const [one, other] of pairs) requireOneDifference(getArm(arms, one), getArm(arms, other));
  return suite;
}

/** Names become directories, and some file systems ignore case. */
function requireUnique(kind: string, names: string[]): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name.toLowerCase())) throw createUsageError(`Two ${kind} are named "${name}". Rename one of them.`);
    seen.add(name.toLowerCase());
  }
}
