import type { Item } from "../core/plan.ts";
import { formatList, formatSuggestion } from "../core/text.ts";
import type { ValidationIssue } from "./validation.ts";

const MAX_ISSUES = 20;

/** Finds duplicate ids, `needs` that name no item, and dependency cycles. */
export function validateItemGraph(items: Item[]): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  const ids = new Set<string>();
  const reservedPrefixes = items.flatMap(({ id, foreach }) => (foreach ? `${id}:` : []));
  for (const [index, { id }] of items.entries()) {
    const path = ["items", index, "id"];
    const prefix = reservedPrefixes.find((reserved) => id.startsWith(reserved));
    if (ids.has(id)) issues.push({ path, message: `"${id}" is a duplicate. Give each item its own id.` });
    if (prefix) issues.push({ path, message: `ids that start with "${prefix}" name foreach values. Rename "${id}".` });
    ids.add(id);
  }
  for (const [index, { needs }] of items.entries()) {
    for (const need of needs.filter((name) => !ids.has(name))) {
      if (issues.length >= MAX_ISSUES) return issues;
      const fix = formatSuggestion(need, [...ids]) || ` The ids are ${formatList([...ids])}.`;
      issues.push({ path: ["items", index, "needs"], message: `there is no item "${need}".${fix}` });
    }
  }
  const cycle = issues.length === 0 ? findCycle(items) : undefined;
  if (!cycle) return issues;
  const path = ["items", items.findIndex(({ id }) => id === cycle[0]), "needs"];
  return [{ path, message: `these need each other in a cycle: ${cycle.join(" -> ")}. Remove one need.` }];
}

/** A depth-first search with an explicit stack, because a chain of `needs` may be thousands of items long. */
function findCycle(items: Item[]): string[] | undefined {
  const unvisitedNeeds = new Map(items.map(({ id, needs }) => [id, [...needs]]));
  for (const { id } of items) {
    const stack = [id];
    const idsOnStack = new Set(stack);
    for (let top = stack.at(-1); top !== undefined; top = stack.at(-1)) {
      const need = unvisitedNeeds.get(top)?.pop();
      if (need === undefined) {
        idsOnStack.delete(top);
        stack.pop();
      } else if (idsOnStack.has(need)) {
        return [...stack.slice(stack.indexOf(need)), need];
      } else {
        idsOnStack.add(need);
        stack.push(need);
      }
    }
  }
  return undefined;
}
