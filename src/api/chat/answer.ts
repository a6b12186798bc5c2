import * as z from "zod";
import { getMaxInitialTokens } from "../../agent/context/sizes.ts";
import { type AgentLoop, runLoop } from "../../agent/loop.ts";
import { requestText } from "../../agent/request.ts";
import type { Outcome } from "../../core/errors.ts";
import { ModelFailure } from "../../core/model.ts";
import { RunAbortedError, type Stop } from "../../core/stop.ts";
import { defineTool, type Tool } from "../../core/tool.ts";
import type { RunOutcome } from "../../runner/outcome.ts";
import { convertErrorToStop } from "../../runner/outcome.ts";

const createAnswerTool = (name: string, description: string, field: string): Tool =>
  defineTool({
    name,
    description,
    schema: z.object({ [field]: z.string().trim().min(1) }),
    effect: "control",
    unlisted: true,
    run: (args) => ({ text: "Sent.", stop: { reason: "done", detail: args[field] } }),
  });

/** Some models end their turn with these tools. In a chat, the argument of either one is the answer. */
export const ANSWER_TOOLS: Tool[] = [
  createAnswerTool("finish", "Give your answer.", "summary"),
  createAnswerTool("ask", "Ask the user.", "question"),
];

/** Runs `loop` on the user's message until the model answers. At the turn limit, requests a summary instead. */
export async function answerMessage(loop: AgentLoop, text: string): Promise<Stop> {
  const { model, conversation, signal } = loop;
  const message = { role: "user" as const, text };
  const tokens = await model.countTokens({ ...conversation.request, messages: [message] });
  // Compaction never shortens the user's messages, so an oversized one would break every later request.
  if (tokens > getMaxInitialTokens(model.info.window)) {
    const size = `With the tools, the message takes ${tokens} tokens, too many for a window of ${model.info.window}.`;
    return { reason: "context", detail: `${size} Put long text in a file and name that, or use a larger window.` };
  }
  conversation.add(message);
  const stop = await runLoop(loop);
  if (stop.reason !== "turns") return stop;
  const prompt = "[Pawl] Stop here and answer: say what you did and found, and what you did not get to.";
  const summary = await requestText(model, conversation, prompt, signal);
  return summary ? { reason: "done", detail: summary } : stop;
}

const OUTCOMES: Partial<Record<Stop["reason"], Outcome>> = {
  interrupted: "interrupted",
  unavailable: "machineFailed",
  policy: "needsPerson",
  waiting: "needsPerson",
};

/** Even an answer is `unproven`: only checks verify. */
export function getChatOutcome({ reason, detail }: Stop): RunOutcome {
  if (reason === "done") return { outcome: "unproven", reason: "A conversation has no checks, so it proves nothing." };
  return { outcome: OUTCOMES[reason] ?? "unfinished", reason: detail ?? `The model gave no answer (${reason}).` };
}

export function convertFailureToStop(error: unknown, signal: AbortSignal): Stop {
  if (signal.aborted)
    return signal.reason instanceof RunAbortedError
      ? signal.reason.stop
      : { reason: "interrupted", detail: "Interrupted." };
  if (error instanceof ModelFailure && error.kind === "overflow") return { reason: "context", detail: error.message };
  const stop = convertErrorToStop(error);
  if (!stop) throw error;
  return stop;
}

/** The result of one message. `text` is set when the model answered. */
export type Answer = RunOutcome & { stop: Stop; text?: string };

export const createAnswer = (stop: Stop): Answer => ({
  ...getChatOutcome(stop),
  stop,
  text: stop.reason === "done" ? stop.detail : undefined,
});
