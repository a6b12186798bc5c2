// Tool calls that act outside the workspace: their approval, and the recovery of their outcomes.
import { validateCall } from "../agent/dispatch/arguments.ts";
import { newOperationId, sendOperation } from "../agent/dispatch/operations.ts";
import { reconcileOperations } from "../agent/dispatch/reconcile.ts";
import type { AgentContext } from "../agent/start.ts";
import type { Operation } from "../core/events.ts";
import { computeHash } from "../core/hash.ts";
import { isYes } from "../core/question.ts";
import { formatList } from "../core/text.ts";
import { containsRedaction } from "../sandbox/secrets.ts";
import type { RunState } from "../state/run-state.ts";
import type { RunLog, ToolPolicy } from "./run.ts";
import { createQuestionHandler } from "./user-input.ts";

type CallContext = RunLog & { signal: AbortSignal };

export function createAgentContext(context: CallContext, { askUser, allow, retry }: ToolPolicy): AgentContext {
  const { state, record, signal } = context;
  const person = createQuestionHandler(context, signal, askUser);
  return { record, person, allow, retry, signal, operations: () => state.externalOperations.values() };
}

/** Looks up the unknown outcomes of the external operations of `context.item`. Returns a message if any stay unknown. */
export async function resolveUnknownOutcomes(context: CallContext, policy: ToolPolicy): Promise<string | undefined> {
  const operations = (): Operation[] =>
    [...context.state.externalOperations.values()].filter(({ item }) => item === context.item);
  const agentContext = createAgentContext(context, policy);
  const unresolved = await reconcileOperations({ ...agentContext, operations, tools: policy.externalTools });
  if (unresolved.length === 0) return undefined;
  return `The outcome of ${formatList(unresolved.map(({ summary }) => summary))} is unknown.`;
}

/** Sends the calls that were approved while `context.item` was parked, because a new session could not repeat them exactly. */
export async function sendApprovedCalls(context: CallContext, policy: ToolPolicy): Promise<void> {
  const { state, record, signal } = context;
  const redirectedAt = Math.max(state.work.planLoadedAt, state.steers.at(-1)?.seq ?? 0);
  for (const { id, item, question, answer = "", answeredAt = 0, used } of state.questions.values()) {
    if (item !== context.item || used || question.kind !== "approval" || !question.call || !isYes(answer)) continue;
    // Later guidance may contradict the approval, so the model must read it and request the call again.
    if (answeredAt < redirectedAt) continue;
    const { tool: toolName, args } = question.call;
    const tool = policy.externalTools.find(({ name }) => name === toolName);
    const call = tool && !containsRedaction(JSON.stringify(args)) ? validateCall(tool, args) : undefined;
    // The question stores the parsed arguments, and a schema that transforms them would do so twice.
    if (!call || "problem" in call || computeHash(call.args) !== computeHash(args)) continue;
    signal.throwIfAborted();
    record({ type: "answer.used", id });
    record({ type: "notice", level: "info", text: `Making the call of ${toolName} that you approved (${id}).` });
    await sendOperation(createAgentContext(context, policy), call, {
      id: newOperationId(),
      firstSentAt: Date.now(),
      late: true,
    });
  }
}

export function describePolicyStop({ externalOperations: outsideOperations }: RunState, detail: string): string {
  const effects = [...outsideOperations.values()].map(({ summary, outcome }) => `${summary} (${outcome ?? "unknown"})`);
  return `The provider stopped the work on policy grounds: ${detail} External effects already made: ${formatList(effects, 100) || "none"}.`;
}
