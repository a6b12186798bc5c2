// Planning for a model that can use tools: it explores the workspace, writes checkers and adds items.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { getMaxTaskPromptBytes } from "../../agent/context/sizes.ts";
import { type AgentHook, runLoop } from "../../agent/loop.ts";
import { prepareLoop } from "../../agent/start.ts";
import { limitTurns, requireCalls } from "../../agent/turn-hooks.ts";
import { compactWhenFull } from "../../agent/window-hooks.ts";
import { computeHash } from "../../core/hash.ts";
import type { Stop } from "../../core/stop.ts";
import { formatCount, formatList, getByteLength, truncateMiddle } from "../../core/text.ts";
import { defineTool, type Tool } from "../../core/tool.ts";
import { createWorkspaceTools } from "../../tools/workspace-tools.ts";
import { createAskTool } from "../control-tools.ts";
import { PLAN_FILE } from "./plan-draft.ts";
import { formatPythonCommand } from "./project.ts";
import type { PlanningRequest } from "./request.ts";
import { formatTask, isOpen, listUnplannedTasks } from "./task-list.ts";

const BASE_TURN_LIMIT = 120;
const TURNS_PER_TASK = 6;
const REPEATED_TURNS = { warn: 3, stop: 5 };

const textSchema = z.string().trim().min(1);
const itemSchema = z
  .object({
    id: textSchema,
    do: textSchema,
    check: z.string().trim().optional().describe("bash command"),
    expect: z.string().trim().optional().describe("all that it prints on success"),
    needs: z.array(z.string()).optional().describe("ids of earlier items"),
    foreach: z.string().trim().optional().describe("glob; repeats the item for each match, written {{value}}"),
    minimize: z.string().trim().optional().describe("command that prints a number to lower"),
    maximize: z.string().trim().optional(),
    target: z.number().optional(),
    refactor: z.boolean().optional().describe("behaviour stays the same, so check passes already"),
  })
  .refine(({ check, minimize, maximize }) => check || minimize || maximize, "Give check, minimize or maximize.");

/** Throws `ModelFailure`, or the signal's reason. */
export function planWithTools(request: PlanningRequest): Promise<Stop> {
  const { goal, model, workspace, mapTool, budget, context } = request;
  const { read, write, edit, glob, grep, bash } = createWorkspaceTools(workspace);
  const tools = [
    ...[read, write, edit, glob, grep, bash],
    ...(mapTool ? [mapTool] : []),
    ...(request.canAskUser ? [createAskTool(context.person)] : []),
    ...[createItemTool(request), createFinishTool(request)],
  ];
  const hooks = [
    budget,
    limitTurns(BASE_TURN_LIMIT + TURNS_PER_TASK * goal.tasks.filter(isOpen).length),
    compactWhenFull(model, context.signal),
    // Compaction is a model request, and may have exhausted the budget.
    budget,
    requireCalls("add items with item, and then call finish."),
    createRepetitionHook(),
  ];
  const system = buildPlannerPrompt(request);
  const messages = [{ role: "user" as const, text: buildGoalMessage(request) }];
  return runLoop(prepareLoop({ id: "planner", model, system, messages, tools, hooks }, context));
}

function buildPlannerPrompt({ workerWindow, workspace, project, guards }: PlanningRequest): string {
  const offline = workspace.sandbox.options.network ? "" : " There is no network: use what is installed.";
  const guardNote = guards.length > 0 ? ` \`${guards.join("`, `")}\` is already a guard, and must keep passing.` : "";
  return `You plan a job for another model, which will do it one item at a time. Do not do the job, and change no existing file.
1. Look at the workspace.
2. Write checker scripts in checks/. A checker tests behaviour, and fails now. On failure it says what is wrong and exits 1. On success it prints one closing line, such as "totals ok", and nothing else.
3. Call item for each step, in order. do: a complete instruction that names its files and functions, small enough to finish within ${Math.round(workerWindow * 0.6)} tokens. check: the command, such as "${formatPythonCommand(project, "checks/totals.py")}". expect: the checker's closing line. For the same work on many files, make one item with foreach. To improve a number, such as an error count or a duration, make one item with minimize or maximize.
4. If the checks need anything installed or generated, write init.sh, which must be safe to run again.
5. Call finish, with setup "sh init.sh" if you wrote it.
The items are stored in ${PLAN_FILE}, which you may also write or edit yourself.${guardNote}${offline}`;
}

/** A goal that exceeds its share of the window is also written to a file that the model can read. */
function buildGoalMessage({ goal, workspace, model, instructions }: PlanningRequest): string {
  const { options } = workspace.sandbox;
  const maxBytes = getMaxTaskPromptBytes(model.info.window);
  const text = options.redact(goal.text);
  const goalFile = getByteLength(text) > maxBytes && join(options.spillDirectory, "goal.md");
  if (goalFile) writeFileSync(goalFile, text);
  const files = readdirSync(options.workspace, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith("."))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
  const tasks = goal.tasks.filter(isOpen).map(formatTask);
  return [
    `Goal: ${truncateMiddle(text, maxBytes)}`,
    goalFile && `Read all of it in ${goalFile}`,
    instructions,
    `Files: ${formatList(files, 30) || "none"}`,
    tasks.length > 0
      ? `Make one item for each of the ${tasks.length} open tasks, with these ids. Pawl adds their details and dependencies.\n${truncateMiddle(tasks.join("\n"), maxBytes / 2)}`
      : "Make 4 to 8 items, or fewer if the goal is clearly smaller.",
  ]
    .filter(Boolean)
    .join("\n\n");
}

const createItemTool = ({ goal, draft }: PlanningRequest): Tool =>
  defineTool({
    name: "item",
    description: "Add an item to the plan, or replace the one with this id",
    schema: itemSchema,
    effect: "control",
    run({ id, do: instruction, check, expect, needs, foreach, minimize, maximize, target, refactor }) {
      const measurement = minimize || maximize;
      const items = draft.setItem({
        id,
        needs: needs?.length ? needs : undefined,
        foreach: foreach || undefined,
        do: instruction,
        check: check && expect ? { run: check, expect } : check || undefined,
        metric: measurement ? { run: measurement, direction: minimize ? "minimize" : "maximize", target } : undefined,
        refactor: refactor || undefined,
      });
      const [nextTask] = listUnplannedTasks(goal.tasks, items);
      const nextStep = nextTask ? `The next task is ${formatTask(nextTask)}` : "Add the next, or call finish.";
      return `The plan has ${formatCount(items.length, "item")}. ${nextStep}`;
    },
  });

const createFinishTool = ({ draft, submit }: PlanningRequest): Tool =>
  defineTool({
    name: "finish",
    description: "Submit the plan. Pawl runs its checks and reports errors",
    schema: z.object({ summary: z.string(), setup: z.string().optional().describe("setup command") }),
    effect: "control",
    run({ setup }) {
      if (setup !== undefined && draft.exists()) {
        draft.update((content) => ({ ...content, setup: setup.trim() || undefined }));
      }
      return submit();
    },
  });

/** Warns, and then stops, after consecutive turns whose calls and results all occurred before. */
function createRepetitionHook(): AgentHook {
  const turnHashes = new Set<string>();
  let repeatCount = 0;
  return {
    afterTurn({ outcomes }) {
      if (outcomes.length === 0) return undefined;
      const hash = computeHash(outcomes.map(({ call, result }) => [call.name, call.args, result.text]));
      repeatCount = turnHashes.has(hash) ? repeatCount + 1 : 0;
      turnHashes.add(hash);
      if (repeatCount >= REPEATED_TURNS.stop)
        return { stop: { reason: "stalled", detail: "the model repeated itself" } };
      return repeatCount === REPEATED_TURNS.warn
        ? { say: "You are repeating yourself. Try another approach." }
        : undefined;
    },
  };
}
