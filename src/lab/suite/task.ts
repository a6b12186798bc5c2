import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { stringify } from "yaml";
import * as z from "zod";
import { findDefaultPlanFile } from "../../api/plans.ts";
import { createUsageError } from "../../core/errors.ts";
import type { Check, Plan } from "../../core/plan.ts";
import { readDocument } from "../../plan/document.ts";
import { checksSchema, type PlanInput, planSchema } from "../../plan/schema.ts";
import { validate } from "../../plan/validation.ts";
import { nameSchema } from "./arm.ts";

const TASK_FILE = "task.yaml";

export const versionSchema = z.literal(1, "this Pawl reads version 1. Upgrade Pawl.").optional();

const taskFields = {
  /** The starting directory. */
  start: z.string().optional(),
  plan: z.union([z.string(), planSchema]).optional(),
  grader: checksSchema.optional(),
  /** A directory that is copied over the finished work before grading. */
  graderFiles: z.string().optional(),
  editable: z.array(z.string()).optional(),
  /** Additional paths that would reveal the solution. */
  unreadable: z.array(z.string()).optional(),
};
const taskFileSchema = z.strictObject({ version: versionSchema, ...taskFields });
export const inlineTaskSchema = z.strictObject({ id: nameSchema, ...taskFields });

/** A task with absolute paths. */
export interface Task {
  id: string;
  start?: string;
  plan: Plan;
  grader: Check[];
  graderFiles?: string;
  editable: string[];
  unreadable: string[];
  /** Pawl's map is built before the work, with no model. */
  map?: boolean;
}

/** Reads the task in `directory`, or else those in its subdirectories. */
export function readTasks(directory: string): Task[] {
  const isTaskDirectory = (candidate: string): boolean => existsSync(join(candidate, TASK_FILE));
  const taskDirectories = isTaskDirectory(directory)
    ? [directory]
    : listSubdirectories(directory).filter(isTaskDirectory);
  if (taskDirectories.length === 0) {
    throw createUsageError(
      `There is no ${TASK_FILE} in ${directory} or its subdirectories. Check the path, or name another with --tasks.`,
    );
  }
  return taskDirectories.map((taskDirectory) => {
    const findDefault = (name: string): string | undefined =>
      existsSync(join(taskDirectory, name)) ? name : undefined;
    const id = validate(basename(taskDirectory), nameSchema, `name of the task directory ${taskDirectory}`);
    const input = readDocument(join(taskDirectory, TASK_FILE), taskFileSchema, "task");
    return resolveTask(
      { id, start: findDefault("start"), graderFiles: findDefault("grader"), ...input },
      taskDirectory,
    );
  });
}

const isDirectory = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

function listSubdirectories(directory: string): string[] {
  const names = isDirectory(directory) ? readdirSync(directory) : [];
  return names.sort(new Intl.Collator("en", { numeric: true }).compare).map((name) => join(directory, name));
}

export function resolveTask(input: z.output<typeof inlineTaskSchema>, base: string): Task {
  const { id, editable = [], unreadable = [] } = input;
  const [start, graderFiles] = [input.start, input.graderFiles].map((path) => {
    const directory = path && resolve(base, path);
    if (directory && !isDirectory(directory))
      throw createUsageError(`The task "${id}" names ${directory}, which is not a directory. Check the path.`);
    return directory;
  });
  const source = input.plan ?? (start && findDefaultPlanFile(start));
  if (!source)
    throw createUsageError(`The task "${id}" has no plan. Add "plan", or put a pawl.yaml in its starting directory.`);
  const plan = typeof source === "string" ? readDocument(resolve(base, source), planSchema, "plan") : source;
  const grader = input.grader ?? getFinalChecks(plan);
  if (grader.length === 0) throw createUsageError(`The task "${id}" has no check to grade it by. Add "grader".`);
  return { id, start, plan, grader, graderFiles, editable, unreadable: unreadable.map((path) => resolve(base, path)) };
}

/** Returns the checks that must pass when the plan is complete. */
export function getFinalChecks({ items, guards }: Plan): Check[] {
  const liveItems = items.filter(({ milestone }, index) => !milestone || index === items.length - 1);
  return [...liveItems.flatMap(({ checks }) => checks), ...guards];
}

const convertToCheckInput = ({ timeoutMs, ...check }: Check): Check & { timeout?: number } =>
  timeoutMs ? { ...check, timeout: timeoutMs / 1000 } : check;

export function convertToPlanInput({ guards, items, ...plan }: Plan): PlanInput {
  return {
    ...plan,
    guards: guards.map(convertToCheckInput),
    items: items.map(({ checks, ...item }) => ({ ...item, check: checks.map(convertToCheckInput) })),
  };
}

/** Writes a task directory. The keys of `files` are relative to it, such as `start/main.py`. */
export function writeTask(
  directory: string,
  task: z.input<typeof taskFileSchema>,
  files: Record<string, string>,
): void {
  const all = { ...files, [TASK_FILE]: stringify({ version: 1, ...task }, { aliasDuplicateObjects: false }) };
  for (const [path, content] of Object.entries(all)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
}

export function requireEmptyDirectory(directory: string): void {
  if (!existsSync(directory) || (isDirectory(directory) && readdirSync(directory).length === 0)) return;
  throw createUsageError(`${directory} is in use already. Name a new or empty directory.`);
}
