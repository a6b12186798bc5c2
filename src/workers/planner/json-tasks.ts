// Parses prd.json, task-master's tasks.json and feature_list.json. Each has many dialects, so keys are matched loosely.
import { createUsageError } from "../../core/errors.ts";
import { formatList } from "../../core/text.ts";
import { createTaskId, type Task } from "./task-list.ts";

type JsonObject = Record<string, unknown>;

const KEYS = {
  list: ["userstories", "stories", "tasks", "features", "items"],
  title: ["title", "name", "summary", "feature", "task", "description"],
  status: ["passes", "passed", "passing", "done", "completed", "status", "state"],
  needs: ["dependencies", "dependson", "blockedby", "needs", "requires"],
  children: ["subtasks", "tasks", "features", "userstories", "stories"],
};
const DETAIL_KEY = /description|detail|acceptance|criteria|steps|strategy|verif|behaviou?r|requirement|notes/i;
const DONE_STATUS = /^(true|yes|done|completed?|pass(ed|es|ing)?|finished|closed)$/i;
const CANCELLED_STATUS = /^(cancell?ed|deferred|skipped|won'?t.?(do|fix))$/i;

const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Returns the value of the first of `names` that `object` has, ignoring case and separators in its keys. */
function getField(object: JsonObject, names: string[]): unknown {
  const fields = new Map(
    Object.entries(object).map(([key, value]) => [key.toLowerCase().replace(/[\s_-]/g, ""), value]),
  );
  return names.map((name) => fields.get(name)).find((value) => value !== undefined && value !== null && value !== "");
}

function getList(value: unknown, names: string[]): unknown[] | undefined {
  const list = isObject(value) ? getField(value, names) : value;
  return Array.isArray(list) ? list : undefined;
}

/** Returns no tasks if `document` is not a task list. `currentTag` selects one of task-master's tagged lists. */
export function parseJsonTasks(
  document: unknown,
  file: string,
  currentTag = "master",
): { tasks: Task[]; warnings: string[] } {
  const untagged = getList(document, KEYS.list);
  if (untagged || !isObject(document)) return { tasks: parseList(untagged ?? [], file, new Set()), warnings: [] };
  const tags = Object.keys(document).filter((name) => getList(document[name], KEYS.list)?.some(isObject));
  const tag = tags.includes(currentTag) ? currentTag : tags[0];
  const otherTags = formatList(tags.filter((name) => name !== tag));
  return {
    tasks: tag === undefined ? [] : parseList(getList(document[tag], KEYS.list) ?? [], file, new Set()),
    warnings: otherTags ? [`Only the tasks under "${tag}" are planned, and not those under: ${otherTags}`] : [],
  };
}

/** Returns the tasks in order of numeric priority, each after its subtasks. */
function parseList(list: unknown[], file: string, usedIds: Set<string>, parent?: Task): Task[] {
  const entries = list.map((entry) => (isObject(entry) ? entry : { title: entry }));
  const labels = entries.map((entry) => String(getField(entry, ["id"]) ?? "").trim());
  // A subtask's number is relative to its parent, both in its id and in a sibling's dependencies.
  const qualify = (label: string): string =>
    parent && /^\d+$/.test(label) && labels.includes(label) ? `${parent.id}.${label}` : label;
  const groups = entries.map((entry, index) => {
    const title = getField(entry, KEYS.title);
    if (typeof title !== "string") {
      throw createUsageError(`${file}: task ${labels[index] || index + 1} has no "title" or "description". Add one.`);
    }
    const needs = [getField(entry, KEYS.needs) ?? []].flat().map((need) => qualify(String(need).trim()));
    const task: Task = {
      id: createTaskId(qualify(labels[index] ?? ""), title, usedIds),
      title: title.trim(),
      details: listDetails(entry).filter((text) => text !== title.trim()),
      status: parent && parent.status !== "open" ? parent.status : parseStatus(entry),
      needs: [...needs, ...(parent?.needs ?? [])],
      parent: parent?.title,
    };
    const subtasks = parseList(getList(entry, KEYS.children) ?? [], file, usedIds, task);
    task.needs.push(...subtasks.map(({ id }) => id));
    const priority = Number.parseFloat(String(entry.priority));
    return { tasks: [...subtasks, task], priority: Number.isFinite(priority) ? priority : Number.MAX_SAFE_INTEGER };
  });
  groups.sort((a, b) => a.priority - b.priority);
  return groups.flatMap(({ tasks }) => tasks);
}

function parseStatus(entry: JsonObject): Task["status"] {
  if (CANCELLED_STATUS.test(String(getField(entry, ["status", "state"])).trim())) return "cancelled";
  return DONE_STATUS.test(String(getField(entry, KEYS.status)).trim()) ? "done" : "open";
}

function listDetails(entry: JsonObject): string[] {
  const values = Object.entries(entry).flatMap(([key, value]) => (DETAIL_KEY.test(key) ? (value ?? []) : []));
  return values.map((value) => (typeof value === "string" ? value.trim() : JSON.stringify(value))).filter(Boolean);
}
