import type { InitialContext } from "../agent/context/conversation.ts";
import { getCompactionThreshold, getMaxInitialTokens, getMaxResultBytes } from "../agent/context/sizes.ts";
import { createToolSpec } from "../agent/dispatch/specs.ts";
import { type AgentLoop, runLoop } from "../agent/loop.ts";
import { requestText } from "../agent/request.ts";
import { prepareLoop } from "../agent/start.ts";
import { limitTurns, requireCalls } from "../agent/turn-hooks.ts";
import { compactWhenFull, stopWhenFull } from "../agent/window-hooks.ts";
import { PromptTooLargeError } from "../core/errors.ts";
import { type Model, ModelFailure } from "../core/model.ts";
import type { Permission, Tool } from "../core/tool.ts";
import type { Access, Sandbox } from "../sandbox/sandbox.ts";
import { createWorkspaceTools } from "../tools/workspace-tools.ts";
import type { AgentDependencies } from "./agent-dependencies.ts";
import { blockedTool, createAskTool, createFinishTool, createNoteTool } from "./control-tools.ts";
import { createCodeBlockHook } from "./direct/code-in-text.ts";
import { createExploreTool } from "./explore.ts";
import { collectRelevantCode } from "./localization/excerpts.ts";
import { WorkingFiles } from "./localization/working-files.ts";
import type { SessionRequest, SessionResult } from "./worker.ts";

const MAX_SESSION_TURNS = 150;
/** The fractions of the window for which the task prompt is sized, tried in order until the first request fits. */
const WINDOW_FRACTIONS = [1, 0.5, 0.25];

const SYSTEM_PROMPT = `Work unattended on one item with tools. When it is done, call finish: only its checks decide.
Never weaken or game a check. Call blocked only if nothing else can work.`;

export interface ToolLoopOptions {
  /** MCP tools, the tools of a program that uses the library, and the map. */
  extraTools(access: Access): Tool[];
  /** Whether a full context window starts a new session or is compacted within this one. */
  whenFull: "reset" | "compact";
  explore: boolean;
  commandPermission?(command: string): Permission;
}

/** Runs one session in which the model calls tools. */
export async function runToolLoop(
  model: Model,
  request: SessionRequest,
  options: ToolLoopOptions,
): Promise<SessionResult> {
  const { sandbox, access, getWriteDenial, admitService, budget, agentContext } = request;
  const shell = sandbox.shell(access);
  const { commandPermission } = options;
  const workspace = { sandbox, shell, access, getWriteDenial, admitService, commandPermission };
  const dependencies: AgentDependencies = {
    model,
    getSystemPrompt: () => request.buildPrompt(model.info.window / 4).systemPrompt,
    createTools: () => createWorkspaceTools(workspace),
    budget,
    agentContext,
  };
  try {
    const loop = await createSessionLoop(options, request, dependencies);
    return {
      stop: await runLoop(loop),
      requestSummary: (prompt) => requestText(model, loop.conversation, prompt, loop.signal),
    };
  } catch (error) {
    if (error instanceof ModelFailure && error.kind === "overflow")
      return { stop: { reason: "context", detail: error.message } };
    throw error;
  } finally {
    await shell.close();
  }
}

async function createSessionLoop(
  { whenFull, explore, extraTools }: ToolLoopOptions,
  request: SessionRequest,
  dependencies: AgentDependencies,
): Promise<AgentLoop> {
  const { model, agentContext, budget } = dependencies;
  const { read, write, edit, glob, grep, bash, service } = dependencies.createTools();
  const tools = [
    // `read` and `bash` can list files too, so `glob` is not worth its tokens in every request.
    ...[read, write, edit, { ...glob, unlisted: true }, grep, bash, service],
    ...(explore ? [createExploreTool(dependencies)] : []),
    ...extraTools(request.access),
    ...[
      createNoteTool(agentContext.record),
      createAskTool(agentContext.person),
      blockedTool,
      createFinishTool(request),
    ],
  ];

  const files = new WorkingFiles(request);
  const maxBytes = getMaxResultBytes(model.info.window);
  const code = await collectRelevantCode(request, files, maxBytes);
  const { system, messages, hasCode } = await buildFirstRequest(model, request, tools, code.blocks);
  // `write` replaces only a file that was read, and the prompt counts as a read.
  for (const path of hasCode ? code.completePaths : [])
    await read.run({ path }, { signal: agentContext.signal, operationId: "", maxChars: maxBytes });

  const hooks = [
    budget,
    ...request.hooks,
    ...(whenFull === "reset"
      ? [limitTurns(MAX_SESSION_TURNS), stopWhenFull(model)]
      : [compactWhenFull(model, agentContext.signal), budget]),
    createCodeBlockHook(request, files, [...code.likelyPaths, ...code.completePaths]),
    requireCalls("if the item is done, call finish."),
  ];
  return prepareLoop({ id: `session-${request.session}`, model, system, messages, tools, hooks }, agentContext);
}

function describeSandbox({ kind, options }: Sandbox): string {
  if (kind === "none") return "";
  const directories = ["the current directory", ...options.writable].join(", ");
  return `\nCommands write only in ${directories}${options.network ? "" : ", and have no network"}.`;
}

/** Shortens the task prompt, and omits `codeBlocks`, if the plan's own text leaves too little of the window. */
async function buildFirstRequest(
  model: Model,
  { buildPrompt, sandbox }: SessionRequest,
  tools: Tool[],
  codeBlocks: string[],
): Promise<Pick<InitialContext, "system" | "messages"> & { hasCode: boolean }> {
  const { window } = model.info;
  const specs = tools.filter(({ unlisted }) => !unlisted).map(createToolSpec);
  let tokens = 0;
  for (const fraction of WINDOW_FRACTIONS) {
    const { systemPrompt: standing, task } = buildPrompt(window * fraction);
    const hasCode = fraction === 1;
    const system = `${SYSTEM_PROMPT}${describeSandbox(sandbox)}\n\n${standing}`.trim();
    const messages = [{ role: "user" as const, text: [task, ...(hasCode ? codeBlocks : [])].join("\n\n") }];
    tokens = await model.countTokens({ system, messages, tools: specs });
    const isLastFraction = fraction === WINDOW_FRACTIONS.at(-1);
    if (tokens <= (isLastFraction ? getCompactionThreshold(window) : getMaxInitialTokens(window)))
      return { system, messages, hasCode };
  }
  throw new PromptTooLargeError(
    `A context window of ${window} tokens is too small: the tools, goal, rules and item alone take ${tokens}. ` +
      `Load the model with a window of at least ${Math.max(4, Math.ceil(tokens / 500)) * 1024}, or shorten the plan's text.`,
    tokens - getCompactionThreshold(window),
  );
}
