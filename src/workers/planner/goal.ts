import { readFileSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import * as z from "zod";
import { createUsageError, ignoreErrors } from "../../core/errors.ts";
import { isWithin } from "../../core/paths.ts";
import { truncateMiddle, truncateToLine } from "../../core/text.ts";
import { decodeDocument, decodeText, readBounded } from "../../plan/document.ts";
import { resolveRealLocation } from "../../sandbox/locations.ts";
import { parseJsonTasks } from "./json-tasks.ts";
import { isChecklist, parseMarkdownTasks } from "./markdown-tasks.ts";
import { findDependencyCycle, isOpen, type Task } from "./task-list.ts";

const MAX_OPEN_TASKS = 500;
const MAX_SUMMARY_BYTES = 1200;

/** The input of `pawl init`. */
export interface Goal {
  text: string;
  /** The plan's `goal`, which is in every request of a run. */
  summary: string;
  /** Empty unless the input is a task list. */
  tasks: Task[];
  /** Messages for the user about parts of the input that are ignored. */
  warnings: string[];
}

/** `input` is the text of the goal, or the path of a spec or a task list. */
export function readGoal(input: string, workspace: string): Goal {
  const name = input.trim();
  const file = resolve(workspace, name);
  const isFile = ignoreErrors(() => statSync(file).isFile()) || /^\S+\.(md|markdown|txt|rst|json)$/i.test(name);
  const content = decodeText(isFile ? readBounded(file, "spec") : Buffer.from(input), input);
  const text = stripVTControlCharacters(content).replaceAll("\u00a0", " ").replaceAll("\0", "").trim();
  if (!text && isFile) throw createUsageError(`${name} is empty. Write the goal or the tasks in it.`);
  if (!text) throw createUsageError('The goal is empty. Describe the job, as in: pawl init "Add CSV export"');

  const realPath = isFile ? resolveRealLocation(file) : undefined;
  const title = truncateToLine(/^#+ (.+)/.exec(text)?.[1] ?? "Do the work", 200);
  const summary =
    realPath && isWithin(workspace, realPath)
      ? `${title}, as ${relative(workspace, realPath)} describes`
      : truncateMiddle(text, MAX_SUMMARY_BYTES);
  const { tasks, warnings } =
    isFile && (/\.jsonc?$/i.test(name) || /^(\{\s*"|\[\s*\{)/.test(text))
      ? readJsonTasks(text, name, file)
      : { tasks: isChecklist(text, realPath) ? parseMarkdownTasks(text, realPath) : [], warnings: [] };
  validateTasks(tasks);
  return { text, summary, tasks, warnings };
}

function readJsonTasks(text: string, name: string, file: string): Pick<Goal, "tasks" | "warnings"> {
  // The slower parser accepts trailing commas, and reports the line of a syntax error.
  const document =
    ignoreErrors(() => JSON.parse(text)) ?? decodeDocument(Buffer.from(text), name, z.unknown(), "task list");
  const currentTag = ignoreErrors(
    () => JSON.parse(readFileSync(join(dirname(file), "../state.json"), "utf8")).currentTag,
  );
  const result = parseJsonTasks(document, name, currentTag);
  if (result.tasks.length > 0) return result;
  return { tasks: [], warnings: [`${name} has no "tasks", "userStories" or "features", so it is read as a spec.`] };
}

function validateTasks(tasks: Task[]): void {
  const openCount = tasks.filter(isOpen).length;
  if (tasks.length > 0 && openCount === 0) {
    throw createUsageError(`There is nothing to plan: all ${tasks.length} tasks in the list are done or cancelled.`);
  }
  if (openCount > MAX_OPEN_TASKS) {
    throw createUsageError(`The list has ${openCount} open tasks, and the limit is ${MAX_OPEN_TASKS}. Split it.`);
  }
  const cycle = findDependencyCycle(tasks);
  if (cycle) throw createUsageError(`The tasks' dependencies form a cycle: ${cycle.join(" → ")}. Remove one of them.`);
}
