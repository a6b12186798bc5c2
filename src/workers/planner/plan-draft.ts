import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import * as z from "zod";
import { getErrorMessage } from "../../core/errors.ts";
import type { Plan } from "../../core/plan.ts";
import { truncateMiddle } from "../../core/text.ts";
import { ToolError } from "../../core/tool.ts";
import { decodeDocument, readBounded } from "../../plan/document.ts";
import { decodePlan } from "../../plan/schema.ts";
import { resolveConfinedPath } from "../../sandbox/paths.ts";
import type { SandboxOptions } from "../../sandbox/sandbox.ts";
import type { Goal } from "./goal.ts";
import { matchItemsToTasks, type Task } from "./task-list.ts";

export const PLAN_FILE = "pawl.yaml";

const MAX_DETAILS_BYTES = 1200;

/** Accepts an incomplete plan, and preserves any other keys that the model wrote. */
const draftSchema = z.looseObject({
  items: z.array(z.looseObject({ id: z.coerce.string(), do: z.coerce.string() })).default([]),
});
type DraftContent = z.output<typeof draftSchema>;
export type DraftItem = DraftContent["items"][number];

const toList = (value: unknown): unknown[] => [value ?? []].flat();

/** The plan file in the planning workspace. The model may also write it directly, so the file is the only state. */
export class PlanDraft {
  readonly #file: string;
  readonly #yamlByItem = new WeakMap<DraftItem, string>();
  #cache?: { bytes: Buffer; content: DraftContent };

  constructor(
    private readonly goal: Goal,
    private readonly options: SandboxOptions,
  ) {
    this.#file = join(options.workspace, PLAN_FILE);
  }

  exists(): boolean {
    return existsSync(this.#file);
  }

  remove(): void {
    rmSync(this.#file, { force: true });
  }

  /** Throws `PawlError` if the file is not a valid plan. */
  parse(): Plan {
    return decodePlan(this.#readBytes(), PLAN_FILE);
  }

  update(change: (content: DraftContent) => DraftContent): DraftContent {
    const content = { goal: this.goal.summary, ...change(this.#read()) };
    const { items, ...header } = content;
    // The file is rewritten for every new item, so the YAML of each is cached.
    const itemTexts = items.map((item) => {
      const text = this.#yamlByItem.get(item) ?? stringify({ items: [item] }).slice("items:\n".length);
      this.#yamlByItem.set(item, text);
      return text;
    });
    const yaml = stringify({ ...header, goal: this.options.redact(String(header.goal)) });
    this.#cache = { content, bytes: Buffer.from(`${yaml}items:${itemTexts[0] ? "\n" : " []\n"}${itemTexts.join("")}`) };
    this.remove();
    writeFileSync(this.#file, this.#cache.bytes, { flag: "wx" });
    return content;
  }

  /** Adds `item`, or replaces the one with its id. Returns all items. */
  setItem(item: DraftItem): DraftItem[] {
    return this.update((content) => {
      const index = content.items.findIndex(({ id }) => id === item.id);
      return { ...content, items: index < 0 ? [...content.items, item] : content.items.with(index, item) };
    }).items;
  }

  /** Adds what needs no model: `guards`, and the dependencies and details of the task list. Idempotent. */
  complete(guards: string[]): void {
    if (guards.length === 0 && this.goal.tasks.length === 0) return;
    this.update((content) => {
      const matches = matchItemsToTasks(this.goal.tasks, content.items);
      const itemIds = new Map([...matches].map(([task, item]) => [task.id, item.id]));
      const completed = new Map([...matches].map(([task, item]) => [item, this.#applyTask(item, task, itemIds)]));
      const allGuards = [...new Set([...toList(content.guards), ...guards])];
      const items = content.items.map((item) => completed.get(item) ?? item);
      return { ...content, guards: allGuards.length > 0 ? allGuards : undefined, items };
    });
  }

  #applyTask(item: DraftItem, task: Task, itemIds: Map<string, string>): DraftItem {
    const needs = new Set([...toList(item.needs).map(String), ...task.needs.flatMap((id) => itemIds.get(id) ?? [])]);
    const bullets = task.details.map((detail) => `- ${detail}`).join("\n");
    const details = truncateMiddle(this.options.redact(bullets), MAX_DETAILS_BYTES);
    const instruction = item.do.includes(details) ? item.do : `${item.do}\n${details}`;
    return { ...item, needs: needs.size > 0 ? [...needs] : undefined, do: instruction };
  }

  #read(): DraftContent {
    if (!this.exists()) return { items: [] };
    try {
      const bytes = this.#readBytes();
      return this.#cache?.bytes.equals(bytes)
        ? this.#cache.content
        : decodeDocument(bytes, PLAN_FILE, draftSchema, "plan");
    } catch (error) {
      const message = `${getErrorMessage(error)}\nFix ${PLAN_FILE}, or delete it and add the items again.`;
      throw new ToolError(message, { kind: "invalid" });
    }
  }

  /** The path is confined because the model may have replaced the file with a symlink. */
  #readBytes(): Buffer {
    return readBounded(
      resolveConfinedPath(this.options, { readOnly: [], hidden: [] }, PLAN_FILE, "read").absolute,
      "plan",
    );
  }
}
