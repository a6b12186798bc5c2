import type { Entry, Recorder } from "../core/events.ts";
import {
  isRejectedRequest,
  type Model,
  ModelFailure,
  type ModelProgress,
  type ModelRequest,
  type Reply,
} from "../core/model.ts";
import { type Conversation, isFromUser } from "./context/conversation.ts";
import { truncateHistory } from "./context/shrink.ts";
import { getMaxRequestTokens, getMaxResultBytes } from "./context/sizes.ts";

const MAX_SIMPLIFICATIONS = 2;
const MAX_TEXT_REPLY_TOKENS = 400;
export const WASTED_TURN: Entry = {
  type: "turn.ended",
  usage: { input: 0, cached: 0, output: 0, cost: 0 },
  ms: 0,
  wasted: true,
};

type RequestOptions = Pick<
  ModelRequest,
  "toolChoice" | "maxOutputTokens" | "replyPrefix" | "stopSequences" | "temperature" | "forcedReply"
>;

/**
 * Runs one turn: fits the conversation into the window, sends it, and adds the reply. Simplifies a request that the
 * server rejects.
 */
export async function requestReply(
  model: Model,
  conversation: Conversation,
  signal: AbortSignal,
  options: RequestOptions = {},
): Promise<Reply> {
  const { record } = conversation;
  for (let retryCount = 0; ; retryCount += 1) {
    const tokens = await fitContextWindow(model, conversation);
    signal.throwIfAborted();
    record({
      type: "turn.started",
      conversation: conversation.id,
      tokens,
      window: model.info.window,
      toolChoice: options.toolChoice,
    });
    const startTime = performance.now();
    try {
      const reply = await recordProgress(record, (onProgress) =>
        model.complete({ ...conversation.request, ...options }, signal, onProgress),
      );
      record({ type: "turn.ended", usage: reply.usage, ms: Math.round(performance.now() - startTime) });
      const message = options.toolChoice === "none" ? { ...reply.message, calls: [] } : reply.message;
      conversation.add(message);
      return { ...reply, message };
    } catch (error) {
      if (signal.aborted) record(WASTED_TURN);
      if (!(error instanceof ModelFailure) || retryCount === MAX_SIMPLIFICATIONS) throw error;
      // A request for a summary does not justify dropping the history.
      const isRecoverable = error.kind === "overflow" || (error.kind === "rejected" && options.toolChoice !== "none");
      if (!isRecoverable) throw error;
      record({
        type: "notice",
        level: "warning",
        layer: error.kind === "overflow" ? "context" : "model",
        text: error.message,
      });
      if (error.kind === "rejected" || retryCount > 0) simplifyRequest(conversation, retryCount);
    }
  }
}

/** Requests a short text reply in the same conversation, whose prefix the server has cached. */
export async function requestText(
  model: Model,
  conversation: Conversation,
  prompt: string,
  signal: AbortSignal,
): Promise<string> {
  conversation.add({ role: "user", text: prompt });
  const { message } = await requestReply(model, conversation, signal, {
    toolChoice: "none",
    maxOutputTokens: MAX_TEXT_REPLY_TOKENS,
  });
  return message.text.trim();
}

/** An error handler for an optional request: returns "" if the server rejected it, and rethrows any other error. */
export function ignoreRejectedRequest(error: unknown): "" {
  if (isRejectedRequest(error)) return "";
  throw error;
}

async function fitContextWindow(model: Model, conversation: Conversation): Promise<number> {
  const { window } = model.info;
  const tokens = await model.countTokens(conversation.request);
  if (tokens <= getMaxRequestTokens(window)) return tokens;
  for (const latestResultBytes of [getMaxResultBytes(window), 0]) {
    const messages = truncateHistory(conversation.messages, latestResultBytes);
    const truncatedTokens = await model.countTokens({ ...conversation.request, messages });
    if (truncatedTokens > getMaxRequestTokens(window)) continue;
    conversation.rebuild(messages, "old tool output dropped");
    return truncatedTokens;
  }
  throw new ModelFailure("overflow", `The request needs ${tokens} tokens, too many for a window of ${window}.`);
}

/** Truncates the tool output on the first retry, and keeps only the user's messages on the second. */
function simplifyRequest(conversation: Conversation, retryCount: number): void {
  const retained =
    retryCount === 0 ? truncateHistory(conversation.messages, 0) : conversation.messages.filter(isFromUser);
  const last = retained.at(-1);
  const note = "[Pawl] The server could not answer the last request. Go on with one small, simple tool call.";
  const messages = last ? retained.with(-1, { ...last, text: `${last.text}\n\n${note}` }) : retained;
  conversation.rebuild(messages, "the server refused the request");
}

/** True for white space, and for each character of the scripts that do not use it. */
const endsWord = (character: string): boolean => character <= " " || character > "\u2fff";

/** Runs `send`, and records its progress. A server outage lasts until the first output, or the end of the request. */
async function recordProgress(
  record: Recorder,
  send: (onProgress: (progress: ModelProgress) => void) => Promise<Reply>,
): Promise<Reply> {
  const report = createProgressRecorder(record);
  let outage: string | undefined;
  const setOutage = (reason?: string): void => {
    if (reason !== outage) record({ type: "model.outage", reason });
    outage = reason;
  };
  try {
    return await send((progress) => {
      if (progress.kind === "notice") setOutage(progress.outage ?? outage);
      else if (progress.kind !== "wasted") setOutage();
      report(progress);
    });
  } finally {
    setOutage();
  }
}

/** Records streamed text in whole words, because a secret that is split across chunks could not be redacted. */
function createProgressRecorder(record: Recorder): (progress: ModelProgress) => void {
  const pending = { text: "", reasoning: "" };
  return (progress) => {
    if (progress.kind === "notice") record({ type: "notice", level: "warning", layer: "runtime", text: progress.text });
    else if (progress.kind === "wasted") record({ ...WASTED_TURN, ...(progress.usage && { usage: progress.usage }) });
    else if (progress.kind === "prefill")
      record({ type: "model.prefilling", done: progress.done, total: progress.total });
    else {
      const { kind, text } = progress;
      const end = text.split("").findLastIndex(endsWord) + 1;
      if (end > 0) record({ type: "model.streamed", kind, text: pending[kind] + text.slice(0, end) });
      pending[kind] = (end > 0 ? "" : pending[kind]) + text.slice(end);
    }
  };
}
