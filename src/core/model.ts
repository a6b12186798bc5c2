export type JsonSchema = Record<string, unknown>;

export interface ToolSpec {
  name: string;
  description: string;
  parameters: JsonSchema;
}

export interface ToolCall {
  /** Never empty, and unique in a conversation. For correlation only. */
  id: string;
  name: string;
  /** Coerced to the tool's schema where possible, but not yet validated. */
  args: Record<string, unknown>;
}

export interface UserMessage {
  role: "user";
  text: string;
  images?: { mediaType: string; base64: string }[];
}

export interface AssistantMessage {
  role: "assistant";
  text: string;
  reasoning?: string;
  calls: ToolCall[];
  /** JSON that the provider needs back unchanged, such as signed reasoning. Dropped when earlier messages change. */
  replay?: unknown;
  /** `replay` stays valid when earlier messages change, and the provider requires it, as with Gemini's signatures. */
  keepsReplay?: boolean;
}

export interface ToolMessage {
  role: "tool";
  callId: string;
  name: string;
  text: string;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

export interface ModelRequest {
  system: string;
  /** Each message object is immutable, so work on it may be cached by identity. */
  messages: readonly Message[];
  tools: readonly ToolSpec[];
  /**
   * By default a tool call is expected. `optional` also accepts a text response, as in a chat. `none` requests a text
   * response, and keeps the tools in the request so that the server's cache still applies.
   */
  toolChoice?: "none" | "optional";
  /** The limit for the answer. A reasoning model gets an additional allowance. */
  maxOutputTokens?: number;
  /** Text that the reply continues, without reasoning. The reply omits it. Requires `ModelInfo.supportsPrefill`. */
  replyPrefix?: string;
  /** Generation ends before any of these, on servers that support stop sequences. */
  stopSequences?: string[];
  /** Applies on local servers, unless the model's profile sets a temperature. */
  temperature?: number;
  /** The exact text of the reply, whose tokens are returned in `Reply.scoredTokens`. Requires `supportsScoring`. */
  forcedReply?: string;
}

export interface Usage {
  /** All prompt tokens, including the cached ones. */
  input: number;
  cached: number;
  /** Prompt tokens written to the provider's cache, if it reports them. */
  cacheWritten?: number;
  output: number;
  /** US dollars. */
  cost: number;
}

/** A token of a reply, with the tokens that the model found most likely at its position. */
export interface ScoredToken {
  text: string;
  alternatives: { text: string; probability: number }[];
}

export interface Reply {
  scoredTokens?: ScoredToken[];
  /** Contains only complete tool calls. A truncated call is omitted. */
  message: AssistantMessage;
  /** `length`: the output limit truncated the reply. `thinking`: it was stopped for exceeding the reasoning limit. */
  ending: "complete" | "length" | "thinking";
  usage: Usage;
}

export type ModelProgress =
  | { kind: "text" | "reasoning"; text: string }
  | { kind: "prefill"; done: number; total: number }
  /**
   * A reply was discarded, or a request failed on a server that was not busy. It counts against budgets. The listener
   * may throw to stop the retries.
   */
  | { kind: "wasted"; usage?: Usage }
  /**
   * A wait for the server, a change of protocol or a fallback. A `passing` notice is transient: the next replaces it.
   */
  | { kind: "notice"; text: string; passing?: boolean /** The server error that is being retried. */; outage?: string };

export interface ModelInfo {
  name: string;
  provider: string;
  /** The usable context window in tokens. It is lowered when the server reports an overflow. */
  window: number;
  /** Neither the server nor the user stated the window. */
  windowIsGuessed?: boolean;
  baseUrl?: string;
  vision?: boolean;
  /** As reported by the server. */
  parameterCount?: number;
  /** Whether the server accepts `ModelRequest.replyPrefix`. */
  supportsPrefill?: boolean;
  /** Whether the server accepts `ModelRequest.forcedReply`. */
  supportsScoring?: boolean;
  /** The number of concurrent requests that the server accepts, and whether they share one context window. */
  slots?: { count: number; shared: boolean };
  /** API settings that the run records: protocol, sampling, reasoning, caching. Never a key. */
  settings?: Record<string, unknown>;
}

export interface Model {
  readonly info: ModelInfo;
  /** Retries transient errors. Throws `ModelFailure`, or the signal's reason. */
  complete(request: ModelRequest, signal: AbortSignal, onProgress?: (progress: ModelProgress) => void): Promise<Reply>;
  /** Returns the prompt's token count. Called before every request, so it must be cheap. */
  countTokens(request: ModelRequest): Promise<number>;
  close?(): Promise<void>;
}

/**
 * - `overflow`: the prompt does not fit; `info.window` and `countTokens` have been calibrated.
 * - `rejected`: the server keeps failing on this request; a different one may work.
 * - `unavailable`: retries failed, or cannot succeed.
 * - `policy`: the provider stopped the work; never retried.
 */
export type ModelFailureKind = "overflow" | "rejected" | "unavailable" | "policy";

export class ModelFailure extends Error {
  constructor(
    readonly kind: ModelFailureKind,
    message: string,
  ) {
    super(message);
  }
}

/** Whether the server is reachable but cannot process this particular request. */
export const isRejectedRequest = (error: unknown): error is ModelFailure & { kind: "overflow" | "rejected" } =>
  error instanceof ModelFailure && (error.kind === "overflow" || error.kind === "rejected");
