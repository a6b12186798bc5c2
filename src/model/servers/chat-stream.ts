import type { IncomingMessage } from "node:http";
import { createParser } from "eventsource-parser";
import { truncateToLine } from "../../core/text.ts";
import { findJsonEnd, isObject, parseJson } from "../calls/json.ts";
import { classifyError, ProviderError } from "../errors.ts";
import type { PartialResponse, RawCall } from "../partial-response.ts";
import { readStream, readText } from "./http.ts";
import { parseUsage } from "./usage.ts";

const POLICY_FINISH_REASON = /content_filter|refusal|safety|policy|prohibited/i;

interface CallDelta {
  index?: number;
  id?: string;
  function?: { name?: string; arguments?: unknown };
  extra_content?: unknown;
}

interface Delta {
  content?: string | { text?: string }[] | null;
  reasoning_content?: string;
  reasoning?: string;
  reasoning_details?: { format?: string }[];
  refusal?: string | null;
  tool_calls?: (CallDelta | null)[];
  /** The deprecated predecessor of `tool_calls`. */
  function_call?: CallDelta["function"];
}

interface TokenLogprob {
  token: string;
  logprob: number;
  top_logprobs?: TokenLogprob[];
}

interface Frame {
  error?: { code?: unknown };
  choices?: {
    delta?: Delta;
    message?: Delta;
    logprobs?: { content?: TokenLogprob[] | null } | null;
    finish_reason?: string | null;
  }[];
  prompt_progress?: { total: number; processed: number };
}

/** Fields that the server requires when an assistant message is sent back to it. */
export interface ChatReplay {
  reasoningField?: "reasoning";
  reasoningDetails?: unknown[];
  /** Gemini's thought signature, which belongs on the first tool call. */
  callExtra?: unknown;
}

/** Reads a streamed or complete chat completion into `partial`. Returns false if the response was empty. */
export async function readCompletion(response: IncomingMessage, partial: PartialResponse): Promise<boolean> {
  const reader = new FrameReader(partial);
  const type = response.headers["content-type"];
  if (type?.includes("application/json")) reader.read(await readText(response));
  else {
    const parser = createParser({
      onEvent: ({ event, data }) => {
        if (event === "error") throw classifyError(undefined, data);
        if (data.trim() && data.trim() !== "[DONE]" && event !== "ping") reader.read(data);
      },
      onError: ({ field, value }) => {
        if (field === "error") throw classifyError(undefined, value ?? "");
      },
    });
    await readStream(response, (text) => parser.feed(text));
    if (response.complete) parser.feed("\n\n");
  }
  if (!reader.hasRead && type?.includes("text/html")) throw new ProviderError("denied", "the reply was a web page");
  return reader.hasRead || !response.complete;
}

class FrameReader {
  hasRead = false;
  private refusal = "";
  private readonly byIndex = new Map<number | undefined, RawCall>();

  constructor(private readonly partial: PartialResponse) {}

  read(json: string): void {
    const parsed = parseJson(json);
    // Skipping a corrupt frame could drop text from the middle of a generated file.
    if (!isObject(parsed)) throw new ProviderError("failed", "the reply contained a frame that is not JSON");
    const frame: Frame = parsed;
    if (frame.error) throw classifyError(typeof frame.error.code === "number" ? frame.error.code : undefined, json);
    this.hasRead = true;
    Object.assign(this.partial.usage, parseUsage(parsed));
    const progress = frame.prompt_progress;
    if (progress) this.partial.reportProgress({ kind: "prefill", done: progress.processed, total: progress.total });
    const choice = frame.choices?.[0];
    this.readDelta(choice?.delta ?? choice?.message ?? {});
    for (const { token, top_logprobs = [] } of choice?.logprobs?.content ?? []) {
      const alternatives = top_logprobs.map((entry) => ({ text: entry.token, probability: Math.exp(entry.logprob) }));
      this.partial.scoredTokens ??= [];
      this.partial.scoredTokens.push({ text: token, alternatives });
    }
    if (choice?.finish_reason) this.readFinishReason(choice.finish_reason);
  }

  private readFinishReason(reason: string): void {
    if (POLICY_FINISH_REASON.test(reason)) throw new ProviderError("policy", `the reply ended in "${reason}"`);
    if (this.refusal) throw new ProviderError("policy", `the model refused: ${truncateToLine(this.refusal, 300)}`);
    if (reason === "error" || reason === "abort") throw new ProviderError("failed", `the reply ended in "${reason}"`);
    const isTruncated = this.partial.ending === "length" || /length|max_tokens/i.test(reason);
    this.partial.ending = isTruncated ? "length" : "complete";
  }

  private readDelta(delta: Delta): void {
    const { content, reasoning, reasoning_content, reasoning_details, refusal, tool_calls, function_call } = delta;
    this.refusal += refusal ?? "";
    this.partial.addReasoning(reasoning_content || reasoning);
    this.partial.addText(Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : content);
    if (reasoning && !reasoning_content) this.replay.reasoningField = "reasoning";
    if (reasoning_details?.length) {
      this.replay.reasoningDetails ??= [];
      this.replay.reasoningDetails.push(...reasoning_details);
      this.partial.keepsReplay ||= reasoning_details.some((detail) => detail?.format?.startsWith("google"));
    }
    for (const call of tool_calls ?? [function_call && { function: function_call }]) if (call) this.readCall(call);
  }

  private get replay(): ChatReplay {
    this.partial.replay ??= {};
    return this.partial.replay as ChatReplay;
  }

  private readCall({ index, id, function: functionDelta, extra_content }: CallDelta): void {
    const name = functionDelta?.name ?? "";
    const chunk = functionDelta?.arguments ?? "";
    const args = typeof chunk === "string" ? chunk : JSON.stringify(chunk);
    let call = this.byIndex.get(index);
    if (!call || startsNewCall(call, { id, name, args })) {
      call = { name, args: "" };
      this.byIndex.set(index, call);
      this.partial.calls.push(call);
    }
    call.id ||= id;
    if (name !== call.name) call.name += name;
    call.args += args;
    if (extra_content) {
      this.replay.callExtra ??= extra_content;
      this.partial.keepsReplay = true;
    }
    this.partial.addToolCallChars(name.length + args.length);
  }
}

/** Servers may reuse an index for a new call, and repeat or split the name within one, so all fields are compared. */
function startsNewCall(call: RawCall, next: RawCall): boolean {
  if (!next.name || !call.name) return false;
  if (next.name !== call.name) return Boolean(next.id || next.args || call.args);
  if (next.id && call.id) return next.id !== call.id;
  return next.args !== "" && findJsonEnd(call.args, 0) !== undefined && call.args !== "{}";
}
