import {
  type Model,
  ModelFailure,
  type ModelInfo,
  type ModelProgress,
  type ModelRequest,
  type Reply,
  type Usage,
} from "../core/model.ts";
import { ProviderError, type ProviderErrorKind } from "./errors.ts";
import type { PartialResponse } from "./partial-response.ts";
import { hasNonPortableSchema, toPortableTool } from "./portable-schema.ts";
import { type CostFunction, computeCost } from "./prices.ts";
import type { ModelProfile } from "./profile.ts";
import { ChatFormatNegotiator, parseResponse, renderRequest } from "./protocol.ts";
import type { ProviderAdapter, ProviderRequest } from "./provider.ts";
import { Retrier } from "./retry.ts";
import { getMaxThinkingTokens, type RequestContext, sendRequestOnce } from "./send-request.ts";
import { estimateTextTokens, TokenEstimator } from "./tokens.ts";

const MIN_OVERFLOW_TOKENS = 2048;
const MIN_OUTPUT_TOKENS = 256;
/** These errors are waited out, or end the run for a reason that an exhausted turn budget must not hide. */
const UNBUDGETED_ERRORS: ProviderErrorKind[] = ["busy", "denied", "policy"];
const MENTIONS_SCHEMA = /schema|grammar|function.?(declaration|parameters)|tools\W/i;

/** Implements `Model` on a provider adapter: retries, limits, chat format negotiation, token counts and cost. */
export class ModelClient implements Model {
  readonly info: ModelInfo;
  private readonly estimator = new TokenEstimator();
  private readonly negotiator: ChatFormatNegotiator;
  private readonly retrier: Retrier;
  private isReasoningModel = false;
  private exceededThinkingLimit = false;
  private hadCapacityError = false;
  private usesPortableSchemas = false;

  constructor(
    private readonly adapter: ProviderAdapter,
    private readonly profile: ModelProfile,
    private readonly getCost: CostFunction = (usage) => computeCost(usage, profile.prices),
  ) {
    const { temperature, reasoningEffort, maxThinkingTokens, prices, vision } = profile;
    this.info = adapter.info;
    this.negotiator = new ChatFormatNegotiator(adapter.capabilities, profile.protocol);
    this.retrier = new Retrier(adapter.info, profile.waitSeconds);
    this.info.vision = vision ?? this.info.vision;
    const { protocol } = this.negotiator.format;
    this.info.settings = { ...this.info.settings, temperature, reasoningEffort, maxThinkingTokens, prices, protocol };
  }

  complete(request: ModelRequest, signal: AbortSignal, onProgress?: (progress: ModelProgress) => void): Promise<Reply> {
    const context = { signal, onProgress };
    return this.retrier.run(() => this.requestReply(request, context), context);
  }

  async countTokens(request: ModelRequest): Promise<number> {
    const rendered = this.render(request);
    return (await this.adapter.countTokens?.(rendered)) ?? this.estimator.estimate(rendered);
  }

  async close(): Promise<void> {
    await this.adapter.close?.();
  }

  /** Sends `request`, and resends it at once after each error that a change of request format can avoid. */
  private async requestReply(request: ModelRequest, context: RequestContext): Promise<Reply> {
    const { format } = this.negotiator;
    const rendered = this.applyLimits(this.render(request));
    let response: PartialResponse;
    try {
      response = await this.sendAndCalibrate(rendered, context);
    } catch (thrown) {
      if (!(thrown instanceof ProviderError)) throw thrown;
      const error = thrown.kind === "capacity" ? this.classifyCapacityError(thrown, rendered) : thrown;
      const isUnbudgeted = UNBUDGETED_ERRORS.includes(error.kind) || this.retrier.isPossiblyTransient(error);
      if (!isUnbudgeted) context.onProgress?.({ kind: "wasted" });
      if (error.kind === "overflow") throw await this.calibrateFromOverflow(rendered, error);
      this.reportFormatChange(this.negotiator.handleError(error), context);
      // A concurrent request may have changed the format already.
      const hasAdapted =
        format !== this.negotiator.format ||
        this.adapter.adapt?.(error) ||
        this.simplifySchemas(error, request, context);
      if (!hasAdapted) throw error;
      return this.requestReply(request, context);
    }
    // llama-server repeats the prefix in its reply.
    if (request.replyPrefix && response.text.startsWith(request.replyPrefix)) {
      response.text = response.text.slice(request.replyPrefix.length);
    }
    const parsed = parseResponse(response, request, format);
    if (response.keepsReplay) parsed.message.keepsReplay = true;
    this.isReasoningModel ||= Boolean(parsed.message.reasoning || response.replay);
    this.exceededThinkingLimit = parsed.ending === "thinking";
    this.reportFormatChange(this.negotiator.handleReply(parsed, request), context);
    return { ...parsed, scoredTokens: response.scoredTokens, usage: this.computeUsage(response, rendered) };
  }

  private render(request: ModelRequest): ProviderRequest {
    const tools = this.usesPortableSchemas ? request.tools.map(toPortableTool) : request.tools;
    return renderRequest({ ...request, tools }, this.negotiator.format);
  }

  /**
   * Switches to portable tool schemas if `error` may be caused by a schema: it mentions one, or the server has rejected
   * the first request. Returns whether it switched.
   */
  private simplifySchemas({ kind, message }: ProviderError, { tools }: ModelRequest, context: RequestContext): boolean {
    const mentionsSchema = (kind === "rejected" || kind === "failed") && MENTIONS_SCHEMA.test(message);
    const isFirstRejection = kind === "rejected" && this.estimator.maxAcceptedTokens === 0;
    if (this.usesPortableSchemas || !(mentionsSchema || isFirstRejection) || !tools.some(hasNonPortableSchema))
      return false;
    this.usesPortableSchemas = true;
    context.onProgress?.({ kind: "notice", text: `Retrying with simplified tool schemas after ${message}` });
    return true;
  }

  private applyLimits(request: ProviderRequest): ProviderRequest {
    const skipThinking =
      this.exceededThinkingLimit || this.profile.reasoningEffort === "none" || request.replyPrefix !== undefined;
    const maxThinkingTokens = skipThinking ? undefined : getMaxThinkingTokens(this.adapter, this.profile);
    const limited = { ...request, skipThinking, maxThinkingTokens };
    if (request.maxOutputTokens === undefined) return limited;
    const requestedTokens = request.maxOutputTokens + (this.isReasoningModel ? (maxThinkingTokens ?? 0) : 0);
    // Some servers reject a request whose prompt and output limit together exceed the window.
    const remainingTokens = Math.max(this.info.window - this.estimator.estimate(request), MIN_OUTPUT_TOKENS);
    return { ...limited, maxOutputTokens: Math.min(requestedTokens, remainingTokens) };
  }

  private reportFormatChange(notice: string | undefined, context: RequestContext): void {
    if (!notice) return;
    this.info.settings = { ...this.info.settings, protocol: this.negotiator.format.protocol };
    context.onProgress?.({ kind: "notice", text: notice });
  }

  /** Sends `request` once, and calibrates the token estimator with the prompt size that the server reports. */
  private async sendAndCalibrate(request: ProviderRequest, context: RequestContext): Promise<PartialResponse> {
    const { estimator } = this;
    const response = await sendRequestOnce(this.adapter, request, this.profile, context);
    const tokens = response.usage.input;
    if (tokens && !this.adapter.capabilities.rejectsOverflow && estimator.showsTruncation(request, tokens)) {
      const window = Math.max(tokens, estimator.maxAcceptedTokens);
      throw new ProviderError("overflow", `the server silently truncated the prompt to ${tokens} tokens`, { window });
    }
    if (tokens) estimator.calibrate(request, tokens);
    estimator.maxAcceptedTokens = Math.max(estimator.maxAcceptedTokens, tokens || estimator.estimate(request));
    this.hadCapacityError = false;
    return response;
  }

  /**
   * Classifies an ambiguous capacity error. Returns `busy` if the server reports context overflows explicitly;
   * `overflow` if the previous request failed the same way and `request` exceeds the largest accepted prompt (at least
   * 2,048 tokens); otherwise `failed`.
   */
  private classifyCapacityError({ message }: ProviderError, request: ProviderRequest): ProviderError {
    if (this.adapter.capabilities.rejectsOverflow) return new ProviderError("busy", message);
    const isLongest =
      this.estimator.estimate(request) > Math.max(this.estimator.maxAcceptedTokens, MIN_OVERFLOW_TOKENS);
    const isOverflow = isLongest && this.hadCapacityError;
    this.hadCapacityError = true;
    return new ProviderError(isOverflow ? "overflow" : "failed", message);
  }

  /** Adjusts the window or the estimator so that `request` counts as too large, which makes the caller shorten it. */
  private async calibrateFromOverflow(
    request: ProviderRequest,
    { details, message }: ProviderError,
  ): Promise<ModelFailure> {
    const { info, estimator } = this;
    const exactTokens = details.promptTokens ?? (await this.adapter.countTokens?.(request));
    const tokens = exactTokens ?? Math.max(estimator.estimate(request), Math.ceil((details.window ?? 0) * 1.1));
    if (!details.window && this.adapter.capabilities.controlsWindow) {
      estimator.calibrate(request, Math.max(tokens, Math.ceil(info.window * 1.1)));
    } else {
      estimator.calibrate(request, tokens);
      const window = details.window && details.window < tokens ? details.window : Math.floor(tokens * 0.9);
      info.window = Math.min(info.window, window);
    }
    return new ModelFailure("overflow", `The prompt does not fit in ${info.window} tokens: ${message}`);
  }

  private computeUsage({ usage, text, reasoning, calls }: PartialResponse, request: ProviderRequest): Usage {
    const input = usage.input || this.estimator.estimate(request);
    const output = usage.output ?? estimateTextTokens(text + reasoning + calls.map((call) => call.args).join(""));
    const cacheWrite = usage.cacheWritten ? { cacheWritten: usage.cacheWritten } : {};
    return { input, cached: usage.cached ?? 0, ...cacheWrite, output, cost: this.getCost({ ...usage, input, output }) };
  }
}
