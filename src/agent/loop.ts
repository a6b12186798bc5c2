import type { Message, Model, Reply } from "../core/model.ts";
import type { Stop } from "../core/stop.ts";
import type { Conversation } from "./context/conversation.ts";
import type { CallOutcome, ToolDispatcher } from "./dispatch/dispatcher.ts";
import { requestReply } from "./request.ts";

export interface Turn {
  reply: Reply;
  outcomes: CallOutcome[];
}

export interface HookResult {
  stop?: Stop;
  /** A message from Pawl to the model. */
  say?: string;
  /** A message from the user to the model. */
  userMessage?: string;
}

/** Observes the loop, and may stop it or add a message to the conversation. */
export interface AgentHook {
  /** The hook treats a reply without a tool call as the answer, so the model must be allowed to give one. */
  acceptsText?: boolean;
  beforeTurn?(conversation: Conversation): Promise<Stop | undefined> | Stop | undefined;
  beforeCalls?(): Promise<void> | undefined;
  afterTurn?(turn: Turn): Promise<HookResult | undefined> | HookResult | undefined;
}

export interface AgentLoop {
  model: Model;
  conversation: Conversation;
  dispatcher: ToolDispatcher;
  hooks: AgentHook[];
  signal: AbortSignal;
}

/**
 * Alternates requests and tool calls until a tool or a hook returns a stop. Throws `ModelFailure` or the signal's
 * reason.
 */
export async function runLoop({ model, conversation, dispatcher, hooks, signal }: AgentLoop): Promise<Stop> {
  const toolChoice = hooks.some(({ acceptsText }) => acceptsText) ? "optional" : undefined;
  for (;;) {
    signal.throwIfAborted();
    for (const hook of hooks) {
      const stop = await hook.beforeTurn?.(conversation);
      if (stop) return stop;
    }

    const reply = await requestReply(model, conversation, signal, { toolChoice });
    for (const hook of hooks) await hook.beforeCalls?.();
    const outcomes = await dispatcher.dispatch(reply.message.calls);

    const turn = { reply, outcomes };
    const toolStop = outcomes.find(({ result }) => result.stop)?.result.stop;
    const hookResults = toolStop ? [] : await runAfterTurnHooks(hooks, turn);
    for (const message of buildResultMessages(outcomes, hookResults)) conversation.add(message);

    const stop = toolStop ?? hookResults.find((hookResult) => hookResult.stop)?.stop;
    if (stop) return stop;
  }
}

async function runAfterTurnHooks(hooks: AgentHook[], turn: Turn): Promise<HookResult[]> {
  const hookResults: HookResult[] = [];
  for (const hook of hooks) hookResults.push((await hook.afterTurn?.(turn)) ?? {});
  return hookResults;
}

/**
 * Appends Pawl's notes to the last tool result, because some chat templates forbid a user message directly after one.
 */
function buildResultMessages(outcomes: CallOutcome[], hookResults: HookResult[]): Message[] {
  const notes = hookResults.flatMap(({ say }) => (say ? [`[Pawl] ${say}`] : []));
  const userMessages = hookResults.flatMap(({ userMessage }) => userMessage ?? []);
  const results = outcomes.map(({ call, result }, index): Message => {
    const text = index === outcomes.length - 1 ? [result.text, ...notes].join("\n\n") : result.text;
    return { role: "tool", callId: call.id, name: call.name, text };
  });
  const userTexts = results.length > 0 ? userMessages : [...notes, ...userMessages];
  return userTexts.length > 0 ? [...results, { role: "user", text: userTexts.join("\n\n") }] : results;
}
