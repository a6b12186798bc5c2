import { truncateToLine } from "../core/text.ts";

/**
 * - `busy`: the server is down, overloaded, rate-limited or loading a model. Waiting resolves it.
 * - `failed`: the server failed on this request, perhaps intermittently.
 * - `rejected`: the server does not accept this request. `roles`, `system`, `parallel` and `tools` are rejections that
 *   a different chat format avoids.
 * - `capacity`: the server ran out of context, because of this prompt or concurrent ones, or sent an empty stream.
 * - `denied`: an invalid key, model or URL, or no credit.
 */
export type ProviderErrorKind =
  | "busy"
  | "failed"
  | "rejected"
  | "roles"
  | "system"
  | "parallel"
  | "tools"
  | "capacity"
  | "denied"
  | "overflow"
  | "policy";

interface ErrorDetails {
  /** Undefined if there was no HTTP response, or the error arrived in a stream. */
  status?: number;
  retryAfterMs?: number;
  window?: number;
  promptTokens?: number;
  /** The server could not parse the model's tool call. */
  isUnparsedCall?: boolean;
  /** The body's `error` is a bare string, with no type or code that attributes it to the request. */
  isUntyped?: boolean;
}

/** The failure of a single request, before any retry. */
export class ProviderError extends Error {
  constructor(
    readonly kind: ProviderErrorKind,
    message: string,
    readonly details: ErrorDetails = {},
  ) {
    super(message);
  }
}

type Headers = Record<string, string | string[] | undefined>;

/** llama-server, Ollama and Groq return an error when the model writes a malformed tool call. */
const UNPARSED_CALL =
  /failed to parse (input|tool call)|does not match the expected .{0,40}format|error parsing tool call|"tool_use_failed"/i;
/** The part of an error body that quotes the request or the model. It is excluded from classification. */
const QUOTATION = /["'](?:input|failed_generation)\\?["']:.*/s;
/** A request that exceeds the per-minute token limit by itself cannot succeed after a wait. */
const EXCEEDS_RATE_LIMIT = /request too large for.{0,200}tokens per min/i;
const POLICY = /policy_violation|content_filter|content_policy|cyber_policy|violating our usage polic/i;
const NO_CREDIT = /insufficient_quota|credit balance is too low|billing_hard_limit/i;
const BUSY =
  /overloaded|rate.?limit|usage.?limit|loading model|failed to load model|model (is |was )?(unloaded|not loaded)/i;
const OUT_OF_CAPACITY = /context size has been exceeded/i;
const OVERFLOW = [
  /exceed_context_size|context_length_exceeded|request_too_large|maximum (context|model|prompt|input) length/i,
  /(prompt|input|messages?|conversation) (is |are )?too (long|large)|reduce the length of the (messages|prompt)/i,
  /(exceeds?|greater than|larger than|longer than|overflows?)\b.{0,40}\b(context|token limit|number of tokens)/i,
  /context (length|window|size|limit).{0,30}(exceeded|of only)|`inputs` tokens.{0,40}must be <=/i,
];
const TEMPLATE_ERRORS: [ProviderErrorKind, RegExp][] = [
  ["system", /system (role|messages?) (is |are )?not supported/i],
  ["parallel", /only supports single tool.?calls/i],
  ["roles", /must alternate|unexpected role|expected last role|after role .?tool|call id.{0,60}(length|alphanumeric)/i],
  [
    "tools",
    /not support (tools|tool.?(use|call)|function.?call)|--jinja|--enable-auto-tool-choice|tools? (is|are) not supported/i,
  ],
];
const WINDOW =
  /"n_ctx":\s*(\d+)|(?:context|model) (?:length|window|size)(?: is| of)?(?: only)? \(?(\d+)|> (\d+) maximum|n_ctx: (\d+)|(?:must be <=|tokens allowed|\(TPM\): Limit) \(?(\d+)/i;
const PROMPT =
  /"n_prompt_tokens":\s*(\d+)|(\d+) (?:in the messages|input tokens|tokens >)|(?:resulted in|you requested) (\d+) tokens|(?:Given:|, Requested) (\d+)/i;

/** Classifies an error response by `status` and `body`. `status` is undefined for an error inside a stream. */
export function classifyError(status: number | undefined, body: string, headers: Headers = {}): ProviderError {
  const kind = getErrorKind(status, body.replace(QUOTATION, ""));
  return new ProviderError(kind, `${status ? `HTTP ${status}: ` : ""}${truncateToLine(extractMessage(body), 300)}`, {
    status,
    retryAfterMs: parseRetryAfterMs(headers, body),
    window: matchNumber(body, WINDOW),
    promptTokens: matchNumber(body, PROMPT),
    isUnparsedCall: UNPARSED_CALL.test(body),
    isUntyped: /^\s*\{\s*"error":\s*"/.test(body),
  });
}

function getErrorKind(status: number | undefined, body: string): ProviderErrorKind {
  // Tested first, because this error quotes model output that could match the other patterns.
  if (UNPARSED_CALL.test(body)) return "failed";
  if (POLICY.test(body)) return "policy";
  if (NO_CREDIT.test(body)) return "denied";
  if (EXCEEDS_RATE_LIMIT.test(body)) return "overflow";
  if (status === 429 || BUSY.test(body)) return "busy";
  if (OUT_OF_CAPACITY.test(body)) return "capacity";
  if (status === 413 || OVERFLOW.some((pattern) => pattern.test(body))) return "overflow";
  const templateError = TEMPLATE_ERRORS.find(([, pattern]) => pattern.test(body));
  if (templateError) return templateError[0];
  if (status === undefined || status === 500) return "failed";
  if (status > 500 || status === 408) return "busy";
  return status < 400 || (status >= 401 && status <= 405) ? "denied" : "rejected";
}

function extractMessage(body: string): string {
  const quoted = /"(?:message|error|detail)":\s*"((?:[^"\\]|\\.)+)"/.exec(body)?.[1];
  return quoted?.replace(/\\n/g, " ").replace(/\\(["\\])/g, "$1") ?? body;
}

function matchNumber(text: string, pattern: RegExp): number | undefined {
  return Number(pattern.exec(text)?.slice(1).find(Boolean)) || undefined;
}

function parseRetryAfterMs(headers: Headers, body: string): number | undefined {
  const header = String(headers["retry-after"]);
  return [
    Number(headers["retry-after-ms"]),
    Number(header) * 1000,
    Date.parse(header) - Date.now(),
    Number(matchNumber(body, /"resets_in_seconds":\s*(\d+)|try again in ([\d.]+) ?s/i)) * 1000,
  ].find((ms) => ms >= 0);
}
