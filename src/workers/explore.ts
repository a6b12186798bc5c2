import * as z from "zod";
import { runLoop } from "../agent/loop.ts";
import { requestText } from "../agent/request.ts";
import { prepareLoop } from "../agent/start.ts";
import { endOnAnswer, limitTurns } from "../agent/turn-hooks.ts";
import { stopWhenFull } from "../agent/window-hooks.ts";
import { defineTool, type Tool, type ToolResult } from "../core/tool.ts";
import type { AgentDependencies } from "./agent-dependencies.ts";
import { nonEmptyString } from "./control-tools.ts";

const MAX_TURNS = 15;
const SYSTEM_PROMPT =
  "You look things up in a workspace and change nothing. When you know, reply with a short report: facts, with path:line.";
const schema = z.object({ question: nonEmptyString });

/** Delegates a question to a read-only subagent, whose conversation is discarded. */
export function createExploreTool(dependencies: AgentDependencies): Tool {
  return defineTool({
    name: "explore",
    description: "Delegate reading many files",
    schema,
    effect: "control",
    run: ({ question }, { operationId }) => explore(dependencies, question, `explore-${operationId}`),
  });
}

async function explore(
  { model, getSystemPrompt, createTools, budget, agentContext }: AgentDependencies,
  question: string,
  id: string,
): Promise<ToolResult> {
  const { read, glob, grep } = createTools();
  const hooks = [budget, limitTurns(MAX_TURNS), stopWhenFull(model), endOnAnswer()];
  const system = `${SYSTEM_PROMPT}\n\n${getSystemPrompt()}`.trim();
  const loop = prepareLoop(
    { id, model, system, messages: [{ role: "user", text: question }], tools: [read, glob, grep], hooks },
    agentContext,
  );
  const stop = await runLoop(loop);
  if (stop.reason === "done") return { text: stop.detail ?? "" };
  if (await budget.beforeTurn?.(loop.conversation)) return { text: "The budget ran out.", failed: true };
  const report = await requestText(
    model,
    loop.conversation,
    "[Pawl] Report now what you found, and what you did not get to.",
    loop.signal,
  );
  return report
    ? { text: report }
    : { text: "The helper found nothing. Look for yourself with grep and read.", failed: true };
}
