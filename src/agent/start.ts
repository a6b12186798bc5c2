import type { Model } from "../core/model.ts";
import type { Tool } from "../core/tool.ts";
import { Conversation, type InitialContext } from "./context/conversation.ts";
import { getMaxResultBytes, getMaxTurnBytes } from "./context/sizes.ts";
import { createToolDispatcher } from "./dispatch/dispatcher.ts";
import type { AgentHook, AgentLoop } from "./loop.ts";

/** The services that a run provides to each of its loops: recording, questions, permissions and cancellation. */
export type AgentContext = Omit<Parameters<typeof createToolDispatcher>[0], "tools" | "maxChars" | "turnChars">;

export interface LoopOptions extends Omit<InitialContext, "tools"> {
  model: Model;
  tools: Tool[];
  hooks: AgentHook[];
}

/** Creates the tool dispatcher and the conversation. */
export function prepareLoop(
  { model, tools, hooks, ...initialContext }: LoopOptions,
  agentContext: AgentContext,
): AgentLoop {
  const dispatcher = createToolDispatcher({
    ...agentContext,
    tools,
    maxChars: () => getMaxResultBytes(model.info.window),
    turnChars: () => getMaxTurnBytes(model.info.window),
  });
  const conversation = new Conversation({ ...initialContext, tools: dispatcher.specs }, agentContext.record);
  return { model, conversation, dispatcher, hooks, signal: agentContext.signal };
}

/** Creates the context of a loop outside any run: questions get no answer, and there are no external effects. */
export function createUnattendedContext(record: AgentContext["record"], signal: AbortSignal): AgentContext {
  return { record, signal, person: async () => undefined, allow: [], operations: () => [], retry: true };
}
