import { memoizeByIdentity } from "../core/memo.ts";
import type { Message, ModelRequest, ToolSpec } from "../core/model.ts";
import { sumBy } from "../core/sum.ts";

const TYPICAL_BYTES_PER_TOKEN = 4;
/**
 * A conservative ratio for text that no server has counted, because code and listings need more tokens than English.
 */
const DEFAULT_TOKENS_PER_BYTE = 1 / 3.5;
const MESSAGE_OVERHEAD_BYTES = 40;
const IMAGE_BYTES = 5000;
/** No server has a smaller window, so a lower count is a reporting error and not a truncation. */
const MIN_WINDOW = 1500;

const getVisibleText = (message: Message): string =>
  message.role === "assistant" ? message.text + JSON.stringify(message.calls) : message.text;
/** Reasoning is sent back only in messages that contain tool calls. */
const getReplayedReasoning = (message: Message): string =>
  (message.role === "assistant" && message.calls.length > 0 && message.reasoning) || "";
export const hasImages = (message: Message): boolean => message.role === "user" && Boolean(message.images?.length);

const countMessageBytes = memoizeByIdentity(
  (message: Message): number =>
    Buffer.byteLength(JSON.stringify(getVisibleText(message) + getReplayedReasoning(message))) +
    MESSAGE_OVERHEAD_BYTES +
    (message.role === "user" ? (message.images?.length ?? 0) * IMAGE_BYTES : 0),
);
const countToolBytes = memoizeByIdentity(
  (tool: ToolSpec): number => JSON.stringify(tool).length + MESSAGE_OVERHEAD_BYTES,
);

/** A lower bound for any tokenizer. */
const countMinTokens = memoizeByIdentity((message: Message): number => {
  const text = getVisibleText(message);
  return Math.min(text.match(/\w+/g)?.length ?? 0, text.length / 6);
});

const countRequestBytes = ({ system, tools, messages }: ModelRequest): number =>
  Buffer.byteLength(system) + sumBy(tools, countToolBytes) + sumBy(messages, countMessageBytes);

export const estimateRequestTokens = (request: ModelRequest): number =>
  Math.ceil(countRequestBytes(request) / TYPICAL_BYTES_PER_TOKEN);
export const estimateTextTokens = (text: string): number =>
  Math.ceil(Buffer.byteLength(text) / TYPICAL_BYTES_PER_TOKEN);

interface PromptSize {
  tokens: number;
  bytes: number;
}

/**
 * Estimates prompt sizes from the counts that the server reported. The estimate is exact for a prefix that it has
 * counted.
 */
export class TokenEstimator {
  /** Keyed by a request's last message, so that conversations can run concurrently. */
  private readonly counted = new WeakMap<Message, PromptSize>();
  private tokensPerByte = DEFAULT_TOKENS_PER_BYTE;
  /** The token count of the longest prompt that the server accepted. */
  maxAcceptedTokens = 0;

  estimate(request: ModelRequest): number {
    const bytes = countRequestBytes(request);
    const prefix = this.findCountedPrefix(request, bytes);
    if (!prefix) return Math.ceil(bytes * this.tokensPerByte);
    return prefix.tokens + Math.ceil((bytes - prefix.bytes) * Math.max(this.tokensPerByte, DEFAULT_TOKENS_PER_BYTE));
  }

  calibrate(request: ModelRequest, tokens: number): void {
    const bytes = countRequestBytes(request);
    const last = request.messages.at(-1);
    const isPlausible = tokens > bytes / 10 && tokens < bytes * 2;
    if (!last || !isPlausible) return;
    this.counted.set(last, { tokens, bytes });
    this.tokensPerByte = tokens / bytes;
  }

  /** Whether the server counted so few tokens that it must have dropped part of the prompt. */
  showsTruncation(request: ModelRequest, tokens: number): boolean {
    const isUnreliable = Math.max(tokens, this.maxAcceptedTokens) < MIN_WINDOW || tokens < this.maxAcceptedTokens / 2;
    if (isUnreliable || tokens > estimateRequestTokens(request) * 0.9) return false;
    const prefix = this.findCountedPrefix(request, countRequestBytes(request));
    if (!prefix) return tokens < sumBy(request.messages, countMinTokens);
    const added = request.messages.slice(prefix.length);
    const countsOnlyUncached =
      tokens < sumBy(added, countMessageBytes) * DEFAULT_TOKENS_PER_BYTE && tokens < prefix.tokens;
    // Templates may drop earlier reasoning, which lowers the count without any truncation.
    const droppable = sumBy(request.messages, (message) => getReplayedReasoning(message).length / 2);
    return !countsOnlyUncached && tokens < prefix.tokens - droppable + sumBy(added, countMinTokens) / 2;
  }

  private findCountedPrefix({ messages }: ModelRequest, bytes: number): (PromptSize & { length: number }) | undefined {
    let remaining = bytes;
    for (let length = messages.length; length > 0; length--) {
      const message = messages[length - 1] as Message;
      const counted = this.counted.get(message);
      if (counted?.bytes === remaining) return { ...counted, length };
      remaining -= countMessageBytes(message);
    }
    return undefined;
  }
}
