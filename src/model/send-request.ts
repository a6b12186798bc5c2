import type { ModelProgress } from "../core/model.ts";
import { ProviderError } from "./errors.ts";
import { PartialResponse } from "./partial-response.ts";
import type { ModelProfile } from "./profile.ts";
import type { ProviderAdapter, ProviderRequest } from "./provider.ts";

/** Prefilling a long prompt on a slow CPU takes many minutes. */
const DEFAULT_FIRST_BYTE_SECONDS = 1800;
const DEFAULT_IDLE_SECONDS = 300;
const CHARS_PER_TOKEN = 4;
/** A server with context shifting can generate indefinitely, so a reply is limited to the window, or to this if larger. */
const MIN_REPLY_LIMIT_TOKENS = 64_000;

export interface RequestContext {
  signal: AbortSignal;
  onProgress?: (progress: ModelProgress) => void;
}

export const getMaxThinkingTokens = ({ info }: ProviderAdapter, profile: ModelProfile): number =>
  profile.maxThinkingTokens ?? Math.min(Math.floor(info.window / 2), 32_000);

/** Sends `request` once, with timeouts and length limits. Throws a `ProviderError` if the response is incomplete. */
export async function sendRequestOnce(
  adapter: ProviderAdapter,
  request: ProviderRequest,
  profile: ModelProfile,
  { signal, onProgress }: RequestContext,
): Promise<PartialResponse> {
  signal.throwIfAborted();
  const firstByteSeconds = profile.firstByteSeconds ?? DEFAULT_FIRST_BYTE_SECONDS;
  const idleSeconds =
    profile.idleSeconds ?? (adapter.capabilities.buffersToolCalls ? firstByteSeconds : DEFAULT_IDLE_SECONDS);
  const maxThinkingChars = getMaxThinkingTokens(adapter, profile) * CHARS_PER_TOKEN;
  const maxReplyChars = Math.max(adapter.info.window, MIN_REPLY_LIMIT_TOKENS) * CHARS_PER_TOKEN;
  const controller = new AbortController();
  const forwardAbort = (): void => controller.abort(signal.reason);
  const startTimeout = (seconds: number, cause: string): NodeJS.Timeout =>
    setTimeout(() => controller.abort(new ProviderError("busy", `${cause} for ${seconds} s`)), seconds * 1000);

  let timer = startTimeout(firstByteSeconds, "no reply");
  let isGenerating = false;
  const response = new PartialResponse((progress) => {
    if (isGenerating || progress?.kind === "prefill") timer.refresh();
    else {
      isGenerating = true;
      clearTimeout(timer);
      timer = startTimeout(idleSeconds, "the reply stalled");
    }
    if (progress) onProgress?.(progress);
    if (progress?.kind === "reasoning") {
      if (response.thinkingChars > maxThinkingChars) controller.abort("thinking");
    } else if (response.text.length + response.toolCallChars > maxReplyChars) controller.abort("length");
  });

  signal.addEventListener("abort", forwardAbort);
  try {
    await adapter.send(request, response, controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", forwardAbort);
  }
  signal.throwIfAborted();
  if (response.ending) return response;
  if (controller.signal.reason instanceof ProviderError) throw controller.signal.reason;
  if (!controller.signal.aborted) throw new ProviderError("failed", "the reply stream ended prematurely");
  response.ending = controller.signal.reason;
  return response;
}
