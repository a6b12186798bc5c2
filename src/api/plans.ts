import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { createUsageError } from "../core/errors.ts";
import type { RunSource } from "../core/events.ts";
import { computeHash } from "../core/hash.ts";
import { type PlanInput, planSchema } from "../plan/schema.ts";
import { validate } from "../plan/validation.ts";
import { createFixedPlan, PlanFile, type PlanSource } from "../runner/plan-source.ts";

export { createPlanJsonSchema } from "../plan/schema.ts";

const DEFAULT_PLAN_NAMES = ["pawl.yaml", "pawl.yml", "pawl.json"];

export interface LoadedPlan {
  planSource: PlanSource;
  source: RunSource;
}

export const findDefaultPlanFile = (workspace: string): string | undefined =>
  DEFAULT_PLAN_NAMES.map((name) => resolve(workspace, name)).find((file) => existsSync(file));

/** Reads and validates a plan. `workspace` is where the work is done, and `origin` is where the command was run. */
export function loadPlan(
  input: string | PlanInput | undefined,
  workspace: string,
  origin: string = workspace,
): LoadedPlan {
  if (typeof input === "object") {
    const plan = validate(input, planSchema, "plan");
    return { planSource: createFixedPlan(plan), source: { kind: "inline", key: computeHash(plan) } };
  }
  const file = input === undefined ? findDefaultPlanFile(origin) : resolve(origin, input);
  if (!file)
    throw createUsageError(
      'There is no pawl.yaml here. Write one, have "pawl init GOAL" write it, or name another with --plan.',
    );
  const planSource = new PlanFile(file, workspace);
  return { planSource, source: { kind: "file", path: planSource.path } };
}

export interface TaskOptions {
  guard?: string[];
  setup?: string;
  refactor?: boolean;
  minimize?: string;
  maximize?: string;
  target?: number;
  foreach?: string;
}

/** Returns the one-item plan for `pawl do`. */
export function createTaskPlan(task: string, checks: string[], options: TaskOptions = {}): PlanInput {
  const { guard, setup, refactor, minimize, maximize, target, foreach } = options;
  if (!task.trim())
    throw createUsageError(
      'The task is empty. Say what to do, as in: pawl do "Fix the VAT rounding" --check "npm test"',
    );
  if (checks.some((check) => !check.trim()))
    throw createUsageError("A --check is empty. Give it a command that fails now and passes once the task is done.");
  if ([...(guard ?? []), setup, minimize, maximize, foreach].some((command) => command?.trim() === ""))
    throw createUsageError("A --guard, --setup, --minimize, --maximize or --foreach is empty. Give it a value.");
  if (refactor && checks.length === 0)
    throw createUsageError('--refactor needs a check that passes before and after, such as --check "npm test".');
  const run = minimize ?? maximize;
  if (target !== undefined && !run) throw createUsageError("--target needs --minimize or --maximize.");
  const metric = run ? ({ run, direction: minimize ? "minimize" : "maximize", target } as const) : undefined;
  const item = { id: "task", do: task, check: checks, refactor, metric, foreach };
  return { goal: task, guards: guard, setup, items: [item] };
}
