import { type Message, type Model, ModelFailure } from "../core/model.ts";
import { truncateMiddle } from "../core/text.ts";
import { type Conversation, isFromUser } from "./context/conversation.ts";
import { truncateHistory } from "./context/shrink.ts";
import {
  getCompactionThreshold,
  getMaxInitialTokens,
  getMaxResultBytes,
  getMaxTaskPromptBytes,
  getWorkingTokens,
} from "./context/sizes.ts";
import type { AgentHook } from "./loop.ts";
import { requestText } from "./request.ts";

const SUMMARY_PROMPT =
  "[Pawl] Summarise the work so far in a few lines: what is done, exact names and numbers found, what is left.";
const SUMMARY_TITLE = "\n\nEarlier in this conversation:\n";
const LATEST_TITLE = "\n\nThe user's latest message:\n";

async function isFull(model: Model, { request, messages }: Conversation): Promise<boolean> {
  if (messages.length <= 1) return false;
  const { window } = model.info;
  const tokens = await model.countTokens(request);
  if (tokens <= getCompactionThreshold(window)) return false;
  const initialTokens = await model.countTokens({ ...request, messages: messages.slice(0, 1) });
  return tokens > initialTokens + getWorkingTokens(window);
}

/** Stops the loop at the compaction threshold, so that a new session can continue the work. */
export function stopWhenFull(model: Model): AgentHook {
  return {
    beforeTurn: async (conversation) => ((await isFull(model, conversation)) ? { reason: "context" } : undefined),
  };
}

/** Compacts the conversation: truncates old tool output, and summarises if that frees too few tokens. */
export function compactWhenFull(model: Model, signal: AbortSignal): AgentHook {
  return {
    async beforeTurn(conversation) {
      if (!(await isFull(model, conversation))) return undefined;
      const { window } = model.info;
      const messages = truncateHistory(conversation.messages, getMaxResultBytes(window));
      const fits =
        (await model.countTokens({ ...conversation.request, messages })) <= getMaxInitialTokens(window) * 0.85;
      if (fits) conversation.rebuild(messages, "old tool output dropped");
      else conversation.rebuild(await summariseConversation(model, conversation, signal), "summarised");
      return undefined;
    },
  };
}

/** Keeps the first message and the user's latest one verbatim, so that a poor summary cannot lose the task. */
export async function summariseConversation(
  model: Model,
  conversation: Conversation,
  signal: AbortSignal,
): Promise<Message[]> {
  const [first, ...rest] = conversation.messages;
  const [initialText, earlierLatest] = first?.text.split(LATEST_TITLE) ?? [];
  const [task, earlierSummary = ""] = initialText?.split(SUMMARY_TITLE) ?? [];
  const latest = rest.findLast(isFromUser)?.text ?? earlierLatest;
  const summary = await requestText(model, conversation, SUMMARY_PROMPT, signal).catch((error: unknown) => {
    if (error instanceof ModelFailure && error.kind !== "policy") return "";
    throw error;
  });
  const truncatedSummary = truncateMiddle(
    summary || earlierSummary || "(No summary could be made.)",
    getMaxTaskPromptBytes(model.info.window) / 2,
  );
  return [
    {
      role: "user",
      text: `${task}${SUMMARY_TITLE}${truncatedSummary}${latest ? LATEST_TITLE + latest : ""}`,
    },
  ];
}
