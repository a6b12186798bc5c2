import type { JsonSchema, ModelInfo, ModelRequest } from "../core/model.ts";
import type { ProviderError } from "./errors.ts";
import type { PartialResponse } from "./partial-response.ts";

export interface ProviderRequest extends ModelRequest {
  /** The reply must be JSON that matches this schema. */
  schema?: JsonSchema;
  /** Disables reasoning, on servers that support it. */
  skipThinking?: boolean;
  /** The server ends the reasoning after this many tokens and goes on to the answer, if it can. */
  maxThinkingTokens?: number;
}

export interface ProviderCapabilities {
  /** False when the model's template is known to have no tool calls. */
  supportsToolCalls: boolean;
  /** The server is known to enforce a schema while it decodes. */
  enforcesSchema: boolean;
  /** The template requires alternating user and assistant messages. */
  strictRoles?: boolean;
  /** The server sends nothing while the model generates a tool call, so a pause is not a stall. */
  buffersToolCalls?: boolean;
  /** The server rejects a prompt that is too long, instead of truncating it. */
  rejectsOverflow?: boolean;
  /** Pawl sets the context window, so an overflow indicates a wrong token estimate and not a wrong window. */
  controlsWindow?: boolean;
}

/** Implements one provider's API, one request at a time. `ModelClient` adds retries, timeouts and tool-call parsing. */
export interface ProviderAdapter {
  info: ModelInfo;
  capabilities: ProviderCapabilities;
  /** Streams a reply into `response`. Throws a `ProviderError`. */
  send(request: ProviderRequest, response: PartialResponse, signal: AbortSignal): Promise<void>;
  /** Returns the exact token count of the prompt, or undefined if the tokenizer is unavailable. */
  countTokens?(request: ProviderRequest): Promise<number | undefined>;
  /** Adjusts later requests to avoid `error`, and returns whether it could. */
  adapt?(error: ProviderError): boolean;
  close?(): Promise<void>;
}
