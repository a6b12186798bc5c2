import type { RawUsage } from "../partial-response.ts";

interface Counts {
  prompt_tokens?: number;
  completion_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number };
  prompt_cache_hit_tokens?: number;
  input_tokens?: number;
  output_tokens?: number;
  input_tokens_details?: Counts["prompt_tokens_details"];
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
  cost?: number;
}

/** A reply or one frame of it, in the chat, Responses, Anthropic or Ollama format. */
interface Frame {
  usage?: Counts;
  message?: { usage?: Counts };
  response?: { usage?: Counts };
  timings?: { cache_n?: number };
  prompt_progress?: { total?: number; cache?: number };
  prompt_eval_count?: number;
  prompt_eval_cached_count?: number;
  eval_count?: number;
}

/** Returns only the counts that `frame` contains, so that the results for a stream's frames can be merged. */
export function parseUsage(frame: Frame): RawUsage {
  const usage = frame.usage ?? frame.message?.usage ?? frame.response?.usage ?? {};
  const { cache_read_input_tokens: cacheRead, cache_creation_input_tokens: cacheWritten, input_tokens: rest } = usage;
  // Only Anthropic excludes cached tokens from `input_tokens`.
  const summed = typeof rest === "number" ? rest + (cacheRead ?? 0) + (cacheWritten ?? 0) : undefined;
  const details = usage.prompt_tokens_details ?? usage.input_tokens_details;
  const counts: RawUsage = {
    input: usage.prompt_tokens ?? summed ?? frame.prompt_eval_count ?? frame.prompt_progress?.total,
    cached:
      details?.cached_tokens ??
      cacheRead ??
      usage.prompt_cache_hit_tokens ??
      frame.prompt_eval_cached_count ??
      frame.timings?.cache_n ??
      frame.prompt_progress?.cache,
    cacheWritten: cacheWritten ?? details?.cache_write_tokens,
    output: usage.completion_tokens ?? usage.output_tokens ?? frame.eval_count,
    cost: usage.cost,
  };
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => Number.isFinite(count)));
}
