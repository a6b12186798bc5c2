// Parses Markdown checklists, including the tasks.md files of Kiro and spec-kit.
import { ignoreErrors } from "../../core/errors.ts";
import { createTaskId, findDependencyCycle, splitWords, type Task } from "./task-list.ts";

/** A list item, or a line outside any list. */
interface Entry {
  indent: number;
  text: string;
  /** The content of its checkbox; undefined if it has none. */
  mark?: string;
  parent?: Entry;
}

const BULLET = /^(?:(?:[-*+•–]|\d+[.)])(?:\s+|(?=\[))){1,2}/;
/** A checkbox can also start a heading or a table row, and can be bold or escaped. */
const DECORATION = /^(?:#{1,6} +|\| *)?(?:\*\*)?\\?/;
/** Excludes a link with the text `x`. A trailing `*` marks an optional task in Kiro. */
const CHECKBOX = /^(?:\[\s*([^\s\d\\\]]?)\uFE0F?\s*\\?\](?![([:])|([☐⬜☑☒✅]))\uFE0F?(?:\*\*|\\?\*(?=\s))?[\s|]*/u;
const DONE_MARK = /[xX✓✔☑☒✅×хХ]/u;
/** With another backtick later in the line, it is inline code. */
const FENCE = /^\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})/;
/** A heading, or the line that introduces a list. */
const CAPTION = /^#{1,6} |:$/;
const LABEL = /^[*[]*(?:Task )?([A-Z]{1,4}-?\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+|\d+(?=[.:)]))[*\].:)]*(?:\s+|$)/;
const DEPENDENCY_CLAUSE = /\b(?:depends? on|dependencies|blocked by|prerequisites?)\b[*_:\s]*([^)\n;]*)/gi;
const REFERENCE = /\b((?:[A-Z]{1,4}-?)?\d+(?:\.\d+)*[a-z]?)(?:\s*[-–]\s*((?:[A-Z]{1,4}-?)?\d+(?:\.\d+)*))?\b/g;
/** A spec or an issue template has fewer checkboxes than this. */
const MIN_CHECKLIST_LENGTH = 12;

/** Returns the checkboxes in order, except those in code blocks and comments. `path` is the file's path, if any. */
export function parseMarkdownTasks(markdown: string, path = ""): Task[] {
  // Kiro marks a task that is in progress with `-` and a queued one with `~`; elsewhere both mean cancelled.
  const isKiro = /(^|\/)\.kiro\//.test(path) || /^\s*- _Requirements?:|^# Implementation Plan/m.test(markdown);
  const usedIds = new Set<string>();
  const tasks = new Map<Entry, Task>();
  const labelled: Task[] = [];
  for (const entry of parseEntries(markdown)) {
    const { text: title, mark, parent } = entry;
    const owner = findEnclosingTask(entry, tasks);
    if (mark === undefined || title === "") {
      if (title) owner?.details.push(title);
      continue;
    }
    const isCancelled = !isKiro && /[-~]/.test(mark);
    const status = DONE_MARK.test(mark) ? "done" : isCancelled ? "cancelled" : "open";
    const label = LABEL.exec(title)?.[1];
    const id = createTaskId(label, title, usedIds);
    const task: Task = { id, title, details: [], status, needs: [], parent: parent?.text };
    tasks.set(entry, task);
    if (label) labelled.push(task);
    // Task 2 is the group of tasks 2.1 and 2.2, whether or not they are indented.
    const group = labelled.findLast((other) => id.startsWith(`${other.id}.`));
    group?.needs.push(id);
  }
  const doneIds = new Set(labelled.flatMap(({ id, status }) => (status === "done" ? id : [])));
  for (const task of labelled) {
    const isFinishedGroup =
      task.details.length === 0 && task.needs.length > 0 && task.needs.every((id) => doneIds.has(id));
    if (isFinishedGroup) task.status = "done";
  }
  addDependencies(labelled, markdown);
  return [...tasks.values()];
}

const findEnclosingTask = ({ parent }: Entry, tasks: Map<Entry, Task>): Task | undefined =>
  parent && (tasks.get(parent) ?? findEnclosingTask(parent, tasks));

/** Adds the dependencies that tasks state, and those of spec-kit's `[P]` markers and Kiro's dependency graph. */
function addDependencies(tasks: Task[], markdown: string): void {
  const indexes = new Map(tasks.map(({ id }, index) => [id, index]));
  for (const task of tasks) {
    const clauses = [...[task.title, ...task.details].join("\n").matchAll(DEPENDENCY_CLAUSE)];
    const stated = clauses
      .flatMap(([, clause = ""]) => [...clause.matchAll(REFERENCE)])
      .flatMap(([, first = "", last = first]) => {
        const [start, end] = [indexes.get(first), indexes.get(last)];
        return start === undefined ? [] : tasks.slice(start, (end ?? start) + 1).map(({ id }) => id);
      });
    const isSelfOrGroup = (id: string): boolean => `${task.id}.`.startsWith(`${id}.`);
    task.needs = [...new Set([...task.needs, ...stated.filter((id) => !isSelfOrGroup(id))])];
  }
  const stages = parseWaves(markdown) ?? groupParallelTasks(tasks);
  const previousStages = new Map(stages.flatMap((stage, index) => stage.map((id) => [id, stages[index - 1] ?? []])));
  const getNeeds = ({ id, needs }: Task): string[] => (needs.length > 0 ? needs : (previousStages.get(id) ?? []));
  // A stated dependency can contradict the order of the stages, and then takes precedence.
  if (findDependencyCycle(tasks.map((task) => ({ ...task, needs: getNeeds(task) })))) return;
  for (const task of tasks) task.needs = getNeeds(task);
}

function parseWaves(markdown: string): string[][] | undefined {
  const json = /```json\s*(\{\s*"waves"[^`]*)```/.exec(markdown)?.[1] ?? "";
  return ignoreErrors(() => JSON.parse(json).waves.map(({ tasks }: { tasks: unknown[] }) => tasks.map(String)));
}

/** In spec-kit, tasks run in sequence, except that adjacent tasks marked `[P]` may run in parallel. */
function groupParallelTasks(tasks: Task[]): string[][] {
  const isParallel = (task?: Task): boolean => task?.title.includes("[P]") ?? false;
  if (!tasks.some(isParallel)) return [];
  const stages: string[][] = [];
  for (const [index, task] of tasks.entries()) {
    if (isParallel(task) && isParallel(tasks[index - 1])) stages.at(-1)?.push(task.id);
    else stages.push([task.id]);
  }
  return stages;
}

/** Whether the checkboxes are the main content of `markdown`. A spec or an issue template can also have a few. */
export function isChecklist(markdown: string, path = ""): boolean {
  if (/(^|\/)(tasks|todo)\.md$/i.test(path)) return true;
  const entries = parseEntries(markdown);
  const checkboxes = entries.filter(({ mark }) => mark !== undefined);
  const groups = new Set(checkboxes.map(({ parent }) => parent));
  const otherEntries = entries.filter(
    (entry) => !isInCheckbox(entry) && !CAPTION.test(entry.text) && !groups.has(entry),
  );
  const openLetterCount = countLetters(checkboxes.filter(({ mark = "" }) => !DONE_MARK.test(mark)));
  const isNumbered = checkboxes.length > 1 && checkboxes.every(({ text }) => LABEL.test(text));
  const isLong = openLetterCount > 0 && checkboxes.length >= MIN_CHECKLIST_LENGTH;
  return isNumbered || isLong || openLetterCount >= countLetters(otherEntries);
}

const isInCheckbox = (entry?: Entry): boolean =>
  entry !== undefined && (entry.mark !== undefined || isInCheckbox(entry.parent));

const countLetters = (entries: Entry[]): number => entries.flatMap(({ text }) => splitWords(text)).join("").length;

/** Returns the lines outside code blocks and HTML comments, without block quote markers. */
function listTextLines(markdown: string): string[] {
  let closingDelimiter: string | undefined;
  return markdown.split("\n").flatMap((line) => {
    const previous = closingDelimiter;
    if (previous === undefined) {
      closingDelimiter = FENCE.exec(line)?.[1] ?? (/^\s*<!--(?!.*-->)/.test(line) ? "-->" : undefined);
    } else if (previous === "-->" ? line.includes(previous) : line.trim().startsWith(previous)) {
      closingDelimiter = undefined;
    }
    return (previous ?? closingDelimiter) ? [] : [line.replace(/<!--.{0,1000}?-->/g, "").replace(/^ {0,3}(> ?)+/, "")];
  });
}

/** A line outside any list is a child of the preceding heading, if that heading has a checkbox. */
function parseEntries(markdown: string): Entry[] {
  const entries: Entry[] = [];
  let current: Entry | undefined;
  let heading: Entry | undefined;
  const lines = listTextLines(markdown).map((line) => line.replaceAll("\t", "    ").trimEnd());
  for (const line of lines.filter(Boolean)) {
    const indent = line.length - line.trimStart().length;
    while (current && current.indent >= indent) current = current.parent;
    const listItem = parseListItem(line.trim());
    if (listItem) {
      current = { ...listItem, indent, parent: current };
      entries.push(current);
    } else if (current) current.text = `${current.text} ${line.trim()}`.trim();
    else entries.push({ indent, text: line, parent: line.startsWith("#") ? undefined : heading });
    if (line.startsWith("#")) heading = listItem && current;
  }
  return entries;
}

function parseListItem(line: string): Pick<Entry, "text" | "mark"> | undefined {
  const text = line.replace(BULLET, "");
  const undecorated = text.replace(DECORATION, "");
  const checkbox = CHECKBOX.exec(undecorated);
  // Other letters in brackets are tags, such as spec-kit's `[P]`.
  if (!checkbox || /[a-wyz]/i.test(checkbox[1] ?? "")) return text === line ? undefined : { text };
  return { text: undecorated.slice(checkbox[0].length).replace(/ ?\|$/, ""), mark: checkbox[1] ?? checkbox[2] };
}
