import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4StreamPart,
  SharedV4ProviderOptions,
} from "@ai-sdk/provider";
import { createUsageError } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import { isObject, type JsonObject } from "../calls/json.ts";
import { ModelClient } from "../client.ts";
import { classifyError, ProviderError } from "../errors.ts";
import type { PartialResponse } from "../partial-response.ts";
import type { ModelProfile } from "../profile.ts";
import type { ProviderAdapter, ProviderRequest } from "../provider.ts";
import { type SdkReplay, toPrompt } from "./prompt.ts";

export interface AiSdkOptions extends Omit<ModelProfile, "provider" | "model" | "contextWindow" | "apiKeyEnv"> {
  /** The model's context window in tokens. */
  window: number;
  providerOptions?: Record<string, Record<string, unknown>>;
}

/** A structural type for an AI SDK language model, so that Pawl's declarations do not depend on the SDK's. */
export interface AiSdkModel {
  readonly specificationVersion: "v4";
  doStream(options: never): unknown;
}

/** Wraps an AI SDK language model, adding retries, timeouts, parsing of tool calls from text and token estimates. */
export function fromAiSdk(input: AiSdkModel, options: AiSdkOptions): Model {
  return new ModelClient(createAiSdkAdapter(input, options), options);
}

export function createAiSdkAdapter(input: AiSdkModel, options: AiSdkOptions): ProviderAdapter {
  const languageModel = input as LanguageModelV4;
  if (languageModel?.specificationVersion !== "v4") {
    throw createUsageError(
      'fromAiSdk takes a language model of specification v4, such as anthropic("NAME"). Update its provider package.',
    );
  }
  const { modelId: name, provider } = languageModel;
  const { window, baseUrl, providerOptions } = options;
  return {
    info: {
      name,
      provider: provider.replace(/\..*/, ""),
      window,
      baseUrl,
      settings: { api: provider, ...providerOptions },
    },
    capabilities: {
      supportsToolCalls: true,
      enforcesSchema: false,
      buffersToolCalls: true,
      rejectsOverflow: /^(anthropic|openai)\.(messages|responses)/.test(provider),
    },
    async send(request: ProviderRequest, partial: PartialResponse, abortSignal: AbortSignal): Promise<void> {
      const replay: SdkReplay = { model: name, parts: [] };
      try {
        const { stream } = await languageModel.doStream({ ...createCallOptions(request, name, options), abortSignal });
        await stream.pipeTo(new WritableStream({ write: (part) => readPart(part, partial, replay) }), {
          signal: abortSignal,
        });
      } catch (error) {
        throw toProviderError(error);
      }
      if (replay.parts.some((part) => part.providerOptions)) partial.replay = replay;
      partial.keepsReplay = replay.parts.some((part) => part.providerOptions?.google);
    },
  };
}

function createCallOptions(request: ProviderRequest, model: string, options: AiSdkOptions): LanguageModelV4CallOptions {
  const { tools, toolChoice, schema, maxOutputTokens } = request;
  return {
    prompt: toPrompt(request, model),
    tools: tools.map(({ name, description, parameters }) => ({
      type: "function",
      name,
      description,
      inputSchema: parameters,
      strict: false,
    })),
    toolChoice: toolChoice === "none" ? { type: "none" } : undefined,
    responseFormat: schema && { type: "json", schema },
    maxOutputTokens,
    temperature: options.temperature,
    reasoning: options.reasoningEffort,
    providerOptions: options.providerOptions as SharedV4ProviderOptions | undefined,
  };
}

function readPart(part: LanguageModelV4StreamPart, partial: PartialResponse, replay: SdkReplay): void {
  recordReplayPart(part, replay);
  if (part.type === "error") throw part.error;
  if (part.type === "text-delta") partial.addText(part.delta);
  if (part.type === "reasoning-delta") partial.addReasoning(part.delta);
  if (part.type === "tool-input-delta") partial.addToolCallChars(part.delta.length);
  if (part.type === "tool-call" && !part.providerExecuted) {
    partial.calls.push({ id: part.toolCallId, name: part.toolName, args: part.input });
  }
  if (part.type === "finish") readFinish(part, partial);
}

function readFinish(
  { finishReason, usage }: Extract<LanguageModelV4StreamPart, { type: "finish" }>,
  partial: PartialResponse,
): void {
  const { unified, raw } = finishReason;
  if (unified === "content-filter") throw new ProviderError("policy", `the reply ended in "${raw ?? unified}"`);
  // The SDKs report an interrupted stream as finished, with the reason "error" or none.
  if (unified === "error" || unified === "interrupted" || (unified === "other" && !raw)) return;
  partial.ending = unified === "length" ? "length" : "complete";
  const { total: input, cacheRead: cached, cacheWrite: cacheWritten } = usage.inputTokens;
  partial.usage = { input, cached, cacheWritten, output: usage.outputTokens.total };
}

const REPLAY_PART_TYPES: Record<string, SdkReplay["parts"][number]["type"]> = {
  "text-start": "text",
  "text-delta": "text",
  "text-end": "text",
  "reasoning-start": "reasoning",
  "reasoning-delta": "reasoning",
  "reasoning-end": "reasoning",
  "tool-call": "tool-call",
};

function recordReplayPart(part: LanguageModelV4StreamPart, { parts }: SdkReplay): void {
  const type = REPLAY_PART_TYPES[part.type];
  const id = "toolCallId" in part ? part.toolCallId : "id" in part && part.id;
  if (!type || typeof id !== "string") return;
  let replayPart = parts.findLast((candidate) => candidate.type === type && candidate.id === id);
  if (!replayPart) {
    replayPart = { type, id, text: "" };
    parts.push(replayPart);
  }
  if ("delta" in part) replayPart.text += part.delta;
  for (const [provider, values] of Object.entries(("providerMetadata" in part && part.providerMetadata) || {})) {
    replayPart.providerOptions = {
      ...replayPart.providerOptions,
      [provider]: { ...replayPart.providerOptions?.[provider], ...values },
    };
  }
}

function toProviderError(error: unknown): ProviderError {
  if (error instanceof ProviderError) return error;
  const input: JsonObject = isObject(error) ? error : {};
  const { statusCode, responseBody, responseHeaders, isRetryable, code, type, data } = input;
  if (isRetryable && !statusCode && error instanceof Error && error.cause)
    return new ProviderError("busy", error.message);
  const status = typeof statusCode === "number" && statusCode !== 200 ? statusCode : undefined;
  const fields = error instanceof Error ? { message: error.message, code, type, data } : error;
  return classifyError(
    status,
    String(responseBody || JSON.stringify(fields)),
    responseHeaders as Record<string, string>,
  );
}
