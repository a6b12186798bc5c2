import { isObject, parseJson } from "../../model/calls/json.ts";
import type { RawUsage } from "../../model/partial-response.ts";
import { parseUsage } from "../../model/servers/usage.ts";

const MAX_BODY_CHARS = 32_000_000;
const BYTES_PER_TOKEN = 4;

/** Extracts the token counts from a streamed or complete response body, chunk by chunk. */
export class UsageReader {
  readonly #reported: RawUsage = {};
  #buffer = "";
  #frameCount = 0;
  #charCount = 0;

  constructor(private readonly streamed: boolean) {}

  read(text: string): void {
    this.#charCount += text.length;
    if (this.#buffer.length < MAX_BODY_CHARS) this.#buffer += text;
    if (!this.streamed || !text.includes("\n")) return;
    const lines = this.#buffer.split("\n");
    this.#buffer = lines.pop() ?? "";
    for (const line of lines) this.#parseFrame(line);
  }

  /** Returns the counts that the server reported; none if the response was interrupted before them. */
  end(): RawUsage {
    this.#parseFrame(this.#buffer);
    return this.#reported;
  }

  get estimatedOutput(): number {
    return this.streamed ? this.#frameCount : Math.ceil(this.#charCount / BYTES_PER_TOKEN);
  }

  #parseFrame(text: string): void {
    const frame = parseJson(text.replace(/^data:/, ""));
    if (!isObject(frame)) return;
    this.#frameCount += 1;
    Object.assign(this.#reported, parseUsage(frame));
  }
}

/** A request whose prompt the server counted. `cached` is absent where the server does not report its cache. */
export interface CountedRequest {
  body: Buffer;
  input: number;
  cached?: number;
}

/**
 * Estimates the prompt tokens of a request with no reported counts, such as one interrupted by the time limit. Bytes
 * shared with `last` count as cached, or an arm that times out would be charged for its history twice.
 */
export function estimatePrompt(body: Buffer, last?: CountedRequest): { input: number; cached: number } {
  if (!last) return { input: Math.ceil(body.length / BYTES_PER_TOKEN), cached: 0 };
  const estimateTokens = (bytes: number): number => Math.ceil((bytes * last.input) / last.body.length);
  const cached = last.cached === undefined ? 0 : estimateTokens(countSharedBytes(body, last.body));
  return { input: estimateTokens(body.length), cached };
}

/** Counts the common prefix and suffix, since the tool definitions may follow the messages. */
function countSharedBytes(one: Buffer, other: Buffer): number {
  const maxLength = Math.min(one.length, other.length);
  let [head, tail] = [0, 0];
  while (head < maxLength && one[head] === other[head]) head += 1;
  while (head + tail < maxLength && one.at(-1 - tail) === other.at(-1 - tail)) tail += 1;
  return head + tail;
}
