import type { AssistantMessage, Message, ModelInfo, UserMessage } from "../../core/model.ts";
import { ProviderError } from "../errors.ts";
import type { PartialResponse } from "../partial-response.ts";
import type { ModelProfile } from "../profile.ts";
import type { ProviderAdapter, ProviderCapabilities, ProviderRequest } from "../provider.ts";
import { hasImages } from "../tokens.ts";
import { type BodyWriter, createBodyWriter } from "./body.ts";
import { type ChatReplay, readCompletion } from "./chat-stream.ts";
import { type Endpoint, encodeJsonBody, fetchJson, openResponse } from "./http.ts";

/** Fields that are omitted from later requests once a server names them in a rejection. */
const OPTIONAL_FIELDS = [
  "stream_options",
  "max_tokens",
  "temperature",
  "reasoning_effort",
  "reasoning_content",
  "response_format",
  "cache_control",
];

const REQUIRES_SIGNATURE = /thought.?signature/i;
/** The value that Gemini accepts for a tool call that it did not sign, such as one made by a fallback model. */
const UNSIGNED_CALL = { google: { thought_signature: "skip_thought_signature_validator" } };
const REQUIRES_REASONING =
  /(missing|required).{0,30}reasoning_content|reasoning_content.{0,60}(missing|required|must be passed)/i;

/** Repeat penalties suppress the quotes and braces that JSON needs. */
const NO_PENALTY: Record<string, object> = {
  "llama-server": { repeat_penalty: 1 },
  "lm-studio": { repeat_penalty: 1 },
  vllm: { repetition_penalty: 1 },
};

/** The OpenAI Chat Completions API, as implemented by llama-server, vLLM, LM Studio and gateways. */
export class ChatCompletionsAdapter implements ProviderAdapter {
  private readonly rejectedFields = new Set<string>();
  /** Values for fields that the server requires on every tool call, including calls that arrived without them. */
  private readonly defaults: { reasoning?: string; callExtra?: unknown } = {};
  private writeBody: BodyWriter;

  constructor(
    readonly info: ModelInfo,
    readonly capabilities: ProviderCapabilities,
    private readonly endpoint: Endpoint,
    private readonly profile: ModelProfile,
  ) {
    this.writeBody = this.createWriter();
  }

  async send(request: ProviderRequest, partial: PartialResponse, signal: AbortSignal): Promise<void> {
    const { baseUrl, key } = this.endpoint;
    const body = this.writeBody(request, this.createFields(request));
    const response = await openResponse(`${baseUrl}/chat/completions`, { key, body, signal });
    if (!(await readCompletion(response, partial)))
      throw new ProviderError("capacity", "the reply was an empty stream");
  }

  async countTokens(request: ProviderRequest): Promise<number | undefined> {
    if (!this.exposesTokenizer || request.messages.some(hasImages)) return undefined;
    // The completion request that follows handles any server error.
    return this.tokenize(request).catch(() => undefined);
  }

  adapt({ kind, message }: ProviderError): boolean {
    if (kind !== "rejected") return false;
    if (REQUIRES_REASONING.test(message)) {
      if (this.defaults.reasoning !== undefined) return false;
      this.defaults.reasoning = "";
    } else if (REQUIRES_SIGNATURE.test(message)) {
      if (this.defaults.callExtra) return false;
      this.defaults.callExtra = UNSIGNED_CALL;
    } else {
      const field = OPTIONAL_FIELDS.find((name) => message.includes(name) && !this.rejectedFields.has(name));
      if (!field) return false;
      this.rejectedFields.add(field);
    }
    this.writeBody = this.createWriter();
    return true;
  }

  /** A gateway caches a prompt for Claude only if the request has `cache_control` breakpoints. */
  private createWriter(): BodyWriter {
    const isClaude = this.info.provider === "openai-compatible" && /claude|anthropic/i.test(this.info.name);
    const marksCache = isClaude && !this.rejectedFields.has("cache_control");
    return createBodyWriter((message) => this.serializeMessage(message), marksCache);
  }

  private get exposesTokenizer(): boolean {
    return this.info.provider === "llama-server" || this.info.provider === "vllm";
  }

  private async tokenize(request: ProviderRequest): Promise<number | undefined> {
    const { root, key } = this.endpoint;
    const model = this.info.name;
    const chat = this.writeBody(request, { model });
    if (this.info.provider === "vllm")
      return (await fetchJson<{ count?: number }>(`${root}/tokenize`, key, chat))?.count;
    const rendered = await fetchJson<{ prompt: string }>(`${root}/apply-template`, key, chat);
    const text = encodeJsonBody({ model, content: rendered?.prompt, add_special: true });
    return (await fetchJson<{ tokens?: unknown[] }>(`${root}/tokenize`, key, text))?.tokens?.length || undefined;
  }

  private createFields({
    schema,
    toolChoice,
    tools,
    maxOutputTokens,
    skipThinking,
    maxThinkingTokens,
    replyPrefix,
    forcedReply,
    stopSequences,
    temperature,
  }: ProviderRequest): Record<string, unknown> {
    const fields: Record<string, unknown> = {
      model: this.info.name,
      stream: true,
      stream_options: { include_usage: true },
      max_tokens: maxOutputTokens,
      temperature: this.profile.temperature ?? (this.info.supportsPrefill ? temperature : undefined),
      stop: this.info.supportsPrefill ? stopSequences : undefined,
      reasoning_effort: this.profile.reasoningEffort,
      tool_choice: tools.length > 0 && toolChoice === "none" ? "none" : undefined,
      ...(this.info.provider === "llama-server" && {
        return_progress: true,
        reasoning_budget_tokens: maxThinkingTokens,
        // These filters apply before the temperature, and by default leave too few tokens for it to have an effect.
        ...(temperature !== undefined && temperature > 1 && { min_p: 0.005, top_p: 1 }),
        ...(forcedReply && { grammar: `root ::= ${JSON.stringify(forcedReply)}`, logprobs: true, top_logprobs: 10 }),
      }),
      ...(replyPrefix &&
        this.info.provider === "vllm" && { continue_final_message: true, add_generation_prompt: false }),
      ...(skipThinking && this.exposesTokenizer && { chat_template_kwargs: { enable_thinking: false } }),
      ...(schema && {
        response_format: { type: "json_schema", json_schema: { name: "step", schema } },
        ...NO_PENALTY[this.info.provider],
      }),
    };
    for (const name of this.rejectedFields) fields[name] = undefined;
    return fields;
  }

  private serializeMessage(message: Message): unknown {
    if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content: message.text };
    if (message.role === "user") return { role: "user", content: serializeUserContent(message) };
    const reasoning = message.reasoning ?? this.defaults.reasoning;
    const replay = { callExtra: this.defaults.callExtra, ...(message.replay as ChatReplay) };
    return serializeAssistantMessage({ ...message, reasoning, replay }, !this.rejectedFields.has("reasoning_content"));
  }
}

function serializeUserContent({ text, images }: UserMessage): unknown {
  if (!images?.length) return text;
  const urls = images.map(({ mediaType, base64 }) => `data:${mediaType};base64,${base64}`);
  return [{ type: "text", text }, ...urls.map((url) => ({ type: "image_url", image_url: { url } }))];
}

function serializeAssistantMessage(
  { text, reasoning, calls, replay }: AssistantMessage,
  withReasoning: boolean,
): unknown {
  const { reasoningField = "reasoning_content", reasoningDetails, callExtra } = (replay ?? {}) as ChatReplay;
  const toolCalls = calls.map(({ id, name, args }, index) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
    extra_content: index === 0 ? callExtra : undefined,
  }));
  if (calls.length === 0) return { role: "assistant", content: text };
  return {
    role: "assistant",
    content: text,
    ...(withReasoning && { [reasoningField]: reasoning, reasoning_details: reasoningDetails }),
    tool_calls: toolCalls,
  };
}
