// Planning for a model that is poor at tool calls. Pawl builds the plan, and asks only for short plain-text replies.
import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, extname, posix } from "node:path";
import picomatch from "picomatch";
import { Conversation } from "../../agent/context/conversation.ts";
import { getMaxTaskPromptBytes } from "../../agent/context/sizes.ts";
import { requestReply } from "../../agent/request.ts";
import { ignoreErrors } from "../../core/errors.ts";
import type { Message } from "../../core/model.ts";
import { RunAbortedError, type Stop } from "../../core/stop.ts";
import { sumBy } from "../../core/sum.ts";
import { formatList, truncateMiddle, truncateToLine } from "../../core/text.ts";
import { resolveReadablePath, resolveWritablePath } from "../../tools/workspace.ts";
import { findCheckDirectory, isCode } from "../../verify/conventions.ts";
import { extractCodeBlocks } from "../direct/splice.ts";
import { type CheckerTemplate, selectCheckerTemplate } from "./checker-templates.ts";
import { mentionsName } from "./diagnosis.ts";
import type { DraftItem } from "./plan-draft.ts";
import type { PlanningRequest } from "./request.ts";
import { createTaskId, isOpen, splitWords } from "./task-list.ts";
import { ITEM_COUNT } from "./validation.ts";

const MAX_CHECKER_SAMPLES = 5;
const MAX_TOKENS = { kind: 40, steps: 300, checker: 300 };
/** A longer goal is split into steps by the model. */
const MAX_SINGLE_ITEM_LENGTH = 400;
const MAX_EXCERPT_BYTES = 1200;
const MAX_SEARCHED_FILES = 2000;
const MAX_SEARCHED_FILE_BYTES = 200_000;

const KIND_INSTRUCTION = `Classify the job as one of:
- foreach GLOB: the same work is done to every file that matches GLOB
- minimize COMMAND or maximize COMMAND: a number that the shell COMMAND prints must go down or up
- feature: one feature is added, or one bug is fixed`;

/** These are separate turns: given them in one message, a 3B model classifies the first example again. */
const KIND_EXAMPLES = [
  ["Translate every file in help/ to German", "foreach help/*"],
  ["parse_date() fails on all two-digit years", "feature"],
  ["Reduce the number of eslint warnings", "minimize npx eslint . | grep -c warning"],
  ["Add a --json flag to the report command", "feature"],
  ["Add a licence header to each .go file under cmd/", "foreach cmd/**/*.go"],
  ["Have fewer print calls in lib/", 'minimize grep -r "print(" lib | wc -l'],
].flatMap(([job, kind], index): Message[] => [
  { role: "user", text: index === 0 ? `${KIND_INSTRUCTION}\n\nJob: ${job}` : `Job: ${job}` },
  { role: "assistant", text: `Kind: ${kind}`, calls: [] },
]);

type Step = Pick<DraftItem, "id" | "do"> & { details?: string[]; foreach?: string };

export async function planDirectly(request: PlanningRequest): Promise<Stop> {
  try {
    return await new DirectPlanner(request).writePlan();
  } catch (error) {
    if (error instanceof RunAbortedError) return error.stop;
    throw error;
  }
}

class DirectPlanner {
  readonly #redact: (text: string) => string;
  #requestCount = 0;
  #lastError = "";

  constructor(private readonly request: PlanningRequest) {
    this.#redact = request.workspace.sandbox.options.redact;
  }

  async writePlan(): Promise<Stop> {
    const { goal, draft } = this.request;
    const bulkItem = goal.tasks.length === 0 ? await this.#createBulkItem() : undefined;
    const items = bulkItem ? [bulkItem] : [];
    for (const step of bulkItem ? [] : await this.#listSteps()) {
      const item = (await this.#createCheckedItem(step)) ?? this.#createSuiteItem(step);
      if (!item)
        return { reason: "stalled", detail: `the model wrote no valid check for ${step.id}. ${this.#lastError}` };
      const needs = goal.tasks.length === 0 ? items.slice(-1).map(({ id }) => id) : [];
      items.push({ ...item, needs: needs.length > 0 ? needs : undefined });
    }
    draft.update((content) => ({ ...content, items }));
    return { reason: "done" };
  }

  /** Returns a `foreach` or `metric` item if the model classifies the goal as one and the item is valid. */
  async #createBulkItem(): Promise<DraftItem | undefined> {
    const { goal, project, validateItem } = this.request;
    if (goal.text.length > MAX_SINGLE_ITEM_LENGTH) return undefined;
    const prompt = `Job: ${truncateToLine(goal.text, MAX_SINGLE_ITEM_LENGTH)}`;
    const reply = await this.#complete(prompt, "Kind:", "\n", MAX_TOKENS.kind, 0, KIND_EXAMPLES);
    const [, kind, argument = ""] = /^(?:Kind:)?\W*(foreach|minimize|maximize) +`?([^`\n]+)/.exec(reply.trim()) ?? [];
    if (!kind) return undefined;
    const step = { id: createTaskId(undefined, goal.text, new Set()), do: this.#redact(goal.text) };
    if (kind === "foreach") {
      const foreach = argument.trim();
      const isValid = project.paths.filter((path) => picomatch.isMatch(path, foreach)).length > 1;
      return isValid ? this.#createCheckedItem({ ...step, foreach }) : undefined;
    }
    const item = { ...step, metric: { run: argument.trim(), direction: kind } };
    return (await validateItem(item)).length === 0 ? item : undefined;
  }

  async #listSteps(): Promise<Step[]> {
    const { goal, model } = this.request;
    if (goal.tasks.length > 0) {
      return goal.tasks.filter(isOpen).map(({ id, title, details, parent }) => ({
        id,
        do: this.#redact(parent ? `${title} (part of: ${parent})` : title),
        details,
      }));
    }
    let instructions = [goal.text];
    if (goal.text.length > MAX_SINGLE_ITEM_LENGTH) {
      const spec = truncateMiddle(goal.text, getMaxTaskPromptBytes(model.info.window));
      const prompt = `${spec}\n\nList the code changes that this needs, at most ${ITEM_COUNT.max}, one numbered line each. Name the file and the function in each. Omit tests and reviews.`;
      const reply = await this.#complete(prompt, "1.", "\n\n\n", MAX_TOKENS.steps, 0);
      const lines = [...reply.matchAll(/^\d+[.)] +(.+)/gm)].map(([, line = ""]) => line);
      instructions = lines.length > 0 && lines.length <= ITEM_COUNT.max ? lines : [goal.summary];
    }
    const usedIds = new Set<string>();
    return instructions.map((text) => ({ id: createTaskId(undefined, text, usedIds), do: this.#redact(text) }));
  }

  /** Samples checker scripts until one fails for the expected reason. */
  async #createCheckedItem({ details = [], ...step }: Step): Promise<DraftItem | undefined> {
    const { project, workspace, validateItem } = this.request;
    const task = truncateMiddle([step.do, ...details].join("\n"), MAX_EXCERPT_BYTES);
    const example = step.foreach && project.paths.find((path) => picomatch.isMatch(path, step.foreach ?? ""));
    const file = example || this.#findRelevantFile(task);
    const template = selectCheckerTemplate(project, file, Boolean(step.foreach));
    const path = this.#chooseCheckerPath(step.id, template);
    const { absolute } = resolveWritablePath(workspace, path);
    const closingLine = `${posix.parse(path).name} ok`;
    const item = { ...step, check: { run: template.formatCommand(path), expect: closingLine } };
    const context = file
      ? `${file}:\n${this.#createExcerpt(file)}`
      : `Files: ${formatList(project.paths, 20) || "none"}`;
    const prompt = `${context}\n\nTask: ${task}\n\nSomeone else will do the task. ${template.instruction}`;
    const replyPrefix = `\`\`\`${template.language}\n${template.prefix}`;

    for (let sample = 0; sample < MAX_CHECKER_SAMPLES; sample++) {
      const reply = await this.#complete(prompt, replyPrefix, "```", MAX_TOKENS.checker, sample === 0 ? 0.2 : 0.7);
      const [code] = extractCodeBlocks(reply);
      const script = code && template.createScript(code, task, closingLine);
      this.#lastError = "Its reply was not a script with assertions.";
      if (!script) continue;
      mkdirSync(dirname(absolute), { recursive: true });
      writeFileSync(absolute, script);
      const [error] = await validateItem(item);
      if (!error) return item;
      this.#lastError = error;
    }
    rmSync(absolute, { force: true });
    return undefined;
  }

  /** An item whose check is the passing suite is verified only by a new test that fails without the work. */
  #createSuiteItem({ id, do: instruction }: Step): DraftItem | undefined {
    const { guards, context } = this.request;
    if (!guards[0]) return undefined;
    const text = `Item ${id} has no checker, because the model wrote no valid one. The worker must add a failing test.`;
    context.record({ type: "notice", level: "warning", layer: "model", text });
    return { id, do: instruction, check: guards[0] };
  }

  #chooseCheckerPath(id: string, { extension }: CheckerTemplate): string {
    const stem = `checks/check_${splitWords(id).join("_")}`;
    const exists = (path: string): boolean => this.#readText(path) !== undefined;
    let path = stem + extension;
    for (let serial = 2; exists(path); serial++) path = `${stem}_${serial}${extension}`;
    return path;
  }

  /** Returns the source file that `task` names, even if it is new, or else the one that contains the most of its rare identifiers. */
  #findRelevantFile(task: string): string | undefined {
    const sources = this.request.project.paths.filter(
      (path) => isCode(path) && !findCheckDirectory(path) && !/(^|\/)(test_|conftest|setup\.py)|[._]test\./.test(path),
    );
    const named =
      sources.find((path) => task.includes(path)) ?? sources.find((path) => mentionsName(task, posix.basename(path)));
    const newFile = task.match(/[\w./-]+\.\w+/g)?.find((path) => isCode(path) && !findCheckDirectory(path));
    if (named ?? newFile) return named ?? newFile;
    const words = [...new Set(task.toLowerCase().match(/\w{4,}/g))];
    const files = sources.slice(0, MAX_SEARCHED_FILES).map((path) => {
      const text = `${path} ${this.#readText(path) ?? ""}`.toLowerCase();
      return { path, matches: words.filter((word) => text.includes(word)) };
    });
    const weights = new Map(
      words.map((word) => [word, 1 / files.filter(({ matches }) => matches.includes(word)).length]),
    );
    const scored = files.map(({ path, matches }) => ({
      path,
      score: sumBy(matches, (word) => weights.get(word) ?? 0),
    }));
    return scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score)[0]?.path;
  }

  /** Returns a short file in full, and otherwise its definition lines. */
  #createExcerpt(path: string): string {
    const text = this.#readText(path) ?? "";
    const definitions = text.match(/^(?:export |async |pub )*(?:def|class|function|const|func|fn) .*/gm);
    const excerpt = text.length > MAX_EXCERPT_BYTES && definitions ? definitions.join("\n") : text;
    return `\`\`\`${extname(path).slice(1)}\n${truncateMiddle(this.#redact(excerpt).trimEnd(), MAX_EXCERPT_BYTES)}\n\`\`\``;
  }

  #readText(path: string): string | undefined {
    return ignoreErrors(() => {
      const { absolute } = resolveReadablePath(this.request.workspace, path);
      return statSync(absolute).size <= MAX_SEARCHED_FILE_BYTES ? readFileSync(absolute, "utf8") : "";
    });
  }

  /** Returns the reply, with `replyPrefix` and `stopSequence` if the server used them. Empty if it was truncated. */
  async #complete(
    prompt: string,
    replyPrefix: string,
    stopSequence: string,
    maxOutputTokens: number,
    temperature: number,
    examples: Message[] = [],
  ): Promise<string> {
    const { model, budget, context } = this.request;
    const messages: Message[] = [...examples, { role: "user", text: prompt }];
    const id = `planner-sample-${++this.#requestCount}`;
    const conversation = new Conversation(
      { id, system: "You are an expert programmer.", tools: [], messages },
      context.record,
    );
    const stop = await budget.beforeTurn?.(conversation);
    if (stop) throw new RunAbortedError(stop);
    const prefill = model.info.supportsPrefill
      ? { replyPrefix, stopSequences: [stopSequence], temperature }
      : undefined;
    const options = { toolChoice: "none", maxOutputTokens, ...prefill } as const;
    const { message, ending } = await requestReply(model, conversation, context.signal, options);
    if (ending !== "complete") return "";
    return prefill ? `${replyPrefix}${message.text.trimEnd()}\n${stopSequence}` : message.text;
  }
}
