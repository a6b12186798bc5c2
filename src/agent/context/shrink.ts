import type { Message } from "../../core/model.ts";
import { mapStrings, truncateMiddle } from "../../core/text.ts";

const STUB_CHARS = 160;

/**
 * Truncates tool output, long arguments and reasoning. User messages stay complete, and the results of the latest turn
 * share `latestChars`.
 */
export function truncateHistory(messages: readonly Message[], latestChars: number): Message[] {
  const latest = messages.findLastIndex(({ role }) => role === "assistant");
  const share = Math.max(STUB_CHARS, latestChars / Math.max(1, messages.length - latest - 1));
  return messages.map((message, index) => truncateMessage(message, index > latest ? share : STUB_CHARS));
}

function truncateMessage(message: Message, maxChars: number): Message {
  if (message.role === "user") return message;
  if (message.role === "tool") return { ...message, text: truncateMiddle(message.text, maxChars) };
  const calls = message.calls.map((call) => ({
    ...call,
    args: mapStrings(call.args, (text) => truncateMiddle(text, STUB_CHARS)),
  }));
  // Some servers reject a tool call without its reasoning.
  const reasoning = message.reasoning && truncateMiddle(message.reasoning, STUB_CHARS);
  return {
    role: "assistant",
    text: truncateMiddle(message.text, 2 * STUB_CHARS),
    reasoning,
    calls,
    ...(message.keepsReplay && { replay: message.replay, keepsReplay: true }),
  };
}
