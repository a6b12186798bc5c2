import type { Item } from "../../core/plan.ts";
import { formatCount, formatList, truncateToLine } from "../../core/text.ts";

const MAX_ID_WORDS = 3;
const MAX_ID_LENGTH = 30;
const STOP_WORD = /^(an?|the|and|or|to|of|in|on|for|with|from|it|is)$/;

/** One entry of a task list in any format. */
export interface Task {
  /** Unique in the list. The planner is asked to use it as the item's id. */
  id: string;
  title: string;
  /** Descriptions, acceptance criteria and steps. */
  details: string[];
  status: "open" | "done" | "cancelled";
  /** The ids of the tasks that it depends on. */
  needs: string[];
  /** The title of the entry that it is nested in. */
  parent?: string;
}

type ItemText = Pick<Item, "id" | "do">;

export const isOpen = ({ status }: Task): boolean => status === "open";

export const formatTask = ({ id, title, parent }: Task): string =>
  `${id}: ${title}${parent ? ` (part of: ${parent})` : ""}`;

export const splitWords = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/** Returns `label`, or else the first words of `title`, made unique among `usedIds`. Adds the result to `usedIds`. */
export function createTaskId(label: string | undefined, title: string, usedIds: Set<string>): string {
  const stem = label || splitWords(title).slice(0, MAX_ID_WORDS).join("-").slice(0, MAX_ID_LENGTH) || "item";
  let id = stem;
  for (let serial = usedIds.size + 1; usedIds.has(id); serial += 1) id = `${stem}-${serial}`;
  usedIds.add(id);
  return id;
}

/** Accounts for every task and dependency that will not be in the plan. */
export function summarizeTasks(tasks: Task[]): { summary: string; warnings: string[] } {
  const doneCount = tasks.filter(({ status }) => status === "done").length;
  const cancelled = tasks.filter(({ status }) => status === "cancelled").map(({ title }) => truncateToLine(title, 60));
  const ids = new Set(tasks.map(({ id }) => id));
  const unknownNeeds = tasks
    .filter(isOpen)
    .flatMap(({ id, needs }) => needs.filter((need) => !ids.has(need)).map((need) => `${id} on ${need}`));
  const counts = `${tasks.filter(isOpen).length} to plan, ${doneCount} done, ${cancelled.length} cancelled or deferred`;
  return {
    summary: `The list has ${formatCount(tasks.length, "task")}: ${counts}.`,
    warnings: [
      cancelled.length > 0 && `Left out as cancelled or deferred: ${formatList(cancelled, 50)}`,
      unknownNeeds.length > 0 && `Ignored dependencies on tasks that are not in the list: ${formatList(unknownNeeds)}`,
    ].filter((warning) => warning !== false),
  };
}

/** Pairs each item with at most one task: the one with its id, or else the one with the most similar title. */
export function matchItemsToTasks<Entry extends ItemText>(tasks: Task[], items: Entry[]): Map<Task, Entry> {
  const tasksById = new Map(tasks.map((task) => [task.id, task]));
  const matches = new Map<Task, Entry>();
  for (const item of items) {
    const task = tasksById.get(item.id);
    if (task) matches.set(task, item);
  }
  const candidates = listDistinctiveWords(tasks);
  for (const item of items.filter(({ id }) => !tasksById.has(id))) {
    const itemWords = new Set(splitWords(`${item.id} ${item.do}`));
    const [best] = candidates
      .filter(({ task }) => !matches.has(task) || !isOpen(task))
      .map(({ task, words }) => ({ task, score: words.filter((word) => itemWords.has(word)).length / words.length }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score);
    if (best) matches.set(best.task, item);
  }
  return matches;
}

export function listUnplannedTasks(tasks: Task[], items: ItemText[]): Task[] {
  const matches = matchItemsToTasks(tasks, items);
  return tasks.filter((task) => isOpen(task) && !matches.has(task));
}

/** Returns the words of each title that no other title has, or all of its words if there are none. */
function listDistinctiveWords(tasks: Task[]): { task: Task; words: string[] }[] {
  const entries = tasks.map((task) => ({ task, words: [...new Set(splitWords(task.title))] }));
  const counts = new Map<string, number>();
  for (const word of entries.flatMap(({ words }) => words)) counts.set(word, (counts.get(word) ?? 0) + 1);
  return entries.map(({ task, words }) => {
    const distinctive = words.filter((word) => counts.get(word) === 1 && !STOP_WORD.test(word));
    return { task, words: distinctive.length > 0 ? distinctive : words };
  });
}

/** Returns a chain of open tasks that depends on itself, if there is one. */
export function findDependencyCycle(tasks: Task[]): string[] | undefined {
  const unvisited = new Map(tasks.filter(isOpen).map((task) => [task.id, task]));
  const visit = (id: string, chain: string[]): string[] | undefined => {
    if (chain.includes(id)) return [...chain.slice(chain.indexOf(id)), id];
    const needs = unvisited.get(id)?.needs ?? [];
    unvisited.delete(id);
    return needs.reduce<string[] | undefined>((cycle, need) => cycle ?? visit(need, [...chain, id]), undefined);
  };
  return [...unvisited.keys()].reduce<string[] | undefined>((cycle, id) => cycle ?? visit(id, []), undefined);
}
