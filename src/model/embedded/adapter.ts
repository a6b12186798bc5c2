import { availableParallelism } from "node:os";
import { basename } from "node:path";
import type { JsonSchema } from "../../core/model.ts";
import { createQueue } from "../../core/queue.ts";
import { getRequiredProperties, getSchemaProperties } from "../calls/arguments.ts";
import { isObject } from "../calls/json.ts";
import { ProviderError } from "../errors.ts";
import type { PartialResponse } from "../partial-response.ts";
import type { ModelProfile } from "../profile.ts";
import type { ProviderAdapter, ProviderRequest } from "../provider.ts";
import type { ChatItem, Engine } from "./engine-types.ts";

const DEFAULT_WINDOW = 16_384;
/** The engine drops old messages when its context is full, so a reply must end before that. */
const RESERVED_TOKENS = 16;

export async function createEmbeddedAdapter(
  engine: Engine,
  modelPath: string,
  profile: ModelProfile,
): Promise<ProviderAdapter> {
  const llama = await engine.getLlama({ build: "never", logLevel: "error", progressLogs: false });
  const model = await llama.loadModel({ modelPath });
  const max = Math.min(profile.contextWindow ?? DEFAULT_WINDOW, model.trainContextSize);
  // By default the engine uses at least four threads, and slows down severely if any of them waits for a core.
  const threads = Math.max(1, Math.min(llama.cpuMathCores, availableParallelism() - 1));
  const context = await model.createContext({ contextSize: { max }, threads });
  const window = Math.min(max, context.contextSize);
  const sequence = context.getSequence();
  const chat = new engine.LlamaChat({ contextSequence: sequence });
  const countTokens = (request: ProviderRequest): number =>
    chat.chatWrapper.generateContextState({ chatHistory: toChatHistory(request) }).contextText.tokenize(model.tokenizer)
      .length;

  async function generate(request: ProviderRequest, partial: PartialResponse, signal: AbortSignal): Promise<void> {
    const input = countTokens(request);
    const remainingTokens = window - input - RESERVED_TOKENS;
    if (remainingTokens <= 0)
      throw new ProviderError("overflow", `it has ${input} tokens`, { window, promptTokens: input });
    const { usedInputTokens, usedOutputTokens } = sequence.tokenMeter;
    const { metadata } = await chat.generateResponse(toChatHistory(request), {
      signal,
      grammar: request.schema && (await llama.createGrammarForJsonSchema(toGrammarSchema(request.schema))),
      maxTokens: Math.min(request.maxOutputTokens ?? remainingTokens, remainingTokens),
      temperature: profile.temperature ?? request.temperature ?? 0.7,
      customStopTriggers: request.stopSequences,
      repeatPenalty: false,
      onResponseChunk: ({ type, text }) => (type === "segment" ? partial.addReasoning(text) : partial.addText(text)),
    });
    partial.ending = metadata.stopReason === "maxTokens" ? "length" : "complete";
    const cached = Math.max(0, input - (sequence.tokenMeter.usedInputTokens - usedInputTokens));
    partial.usage = { input, cached, output: sequence.tokenMeter.usedOutputTokens - usedOutputTokens };
  }

  const enqueue = createQueue();
  return {
    info: {
      name: basename(modelPath, ".gguf"),
      provider: "embedded",
      window,
      parameterCount: model.fileInsights?.totalParameters,
      supportsPrefill: true,
      slots: { count: 1, shared: false },
    },
    capabilities: { supportsToolCalls: false, enforcesSchema: true, rejectsOverflow: true },
    send: (request, partial, signal) => enqueue(() => generate(request, partial, signal)),
    countTokens: async (request) => countTokens(request),
    close: () => llama.dispose(),
  };
}

function toChatHistory({ system, messages, replyPrefix }: ProviderRequest): ChatItem[] {
  const items = messages.map(
    ({ role, text }): ChatItem => (role === "assistant" ? { type: "model", response: [text] } : { type: "user", text }),
  );
  return [{ type: "system", text: system }, ...items, { type: "model", response: replyPrefix ? [replyPrefix] : [] }];
}

/**
 * The engine's grammars support `oneOf` but not `anyOf` or optional properties. Optional properties become all absent,
 * or all present and nullable.
 */
function toGrammarSchema(schema: JsonSchema): JsonSchema {
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(choices)) return { oneOf: choices.map(toGrammarSchema) };
  if (isObject(schema.items)) return { ...schema, items: toGrammarSchema(schema.items) };
  if (!schema.type && !schema.enum && !("const" in schema)) return { type: "string" };
  if (schema.type !== "object" || !schema.properties) return schema;
  const properties = Object.entries(getSchemaProperties(schema)).map(
    ([key, value]) => [key, toGrammarSchema(value)] as const,
  );
  const required = properties.filter(([key]) => getRequiredProperties(schema).includes(key));
  const optional = properties
    .filter((entry) => !required.includes(entry))
    .map(([key, value]) => [key, { oneOf: [{ type: "null" }, value] }]);
  const shapes = optional.length > 0 ? [required, [...required, ...optional]] : [required];
  return { oneOf: shapes.map((entries) => ({ type: "object", properties: Object.fromEntries(entries) })) };
}
