// Uses node:http, because fetch has a fixed five-minute timeout and adds start-up time and memory.

import type { IncomingMessage } from "node:http";
import { createRequire } from "node:module";
import { pipeline, type Readable } from "node:stream";
import split from "split2";
import { getErrorCode, getErrorMessage } from "../../core/errors.ts";
import { sumBy } from "../../core/sum.ts";
import { parseJson } from "../calls/json.ts";
import { classifyError, ProviderError } from "../errors.ts";

// Importing node:http as a module would touch its lazy exports, which load fetch on newer versions of Node.
const requireModule = createRequire(import.meta.url);
const LOOKUP_TIMEOUT_MS = 10_000;
const MAX_BODY_CHARS = 32_000_000;
/** A shorter key is a placeholder such as "x", and redacting it would corrupt the error message. */
const MIN_KEY_LENGTH = 6;

export interface Endpoint {
  /** The URL prefix of the server's native routes. */
  root: string;
  /** The URL prefix of the OpenAI-compatible routes. */
  baseUrl: string;
  key?: string;
}

interface HttpRequest {
  key?: string;
  body?: Buffer[];
  signal: AbortSignal;
}

/**
 * Sends a POST if there is a body, otherwise a GET. Redirects are not followed, so the key cannot reach another host.
 */
function sendRequest(url: string, options: HttpRequest): Promise<IncomingMessage> {
  const { key, body, signal } = options;
  const { request }: typeof import("node:http") = requireModule(url.startsWith("https:") ? "node:https" : "node:http");
  const headers = {
    ...(key && { authorization: `Bearer ${key}` }),
    ...(body && {
      "content-type": "application/json",
      "content-length": sumBy(body, (chunk) => chunk.length),
    }),
  };
  return new Promise((resolve, reject) => {
    let hasResponse = false;
    const outgoing = request(url, { method: body ? "POST" : "GET", headers, signal }, (response) => {
      hasResponse = true;
      resolve(response.setEncoding("utf8"));
    });
    outgoing.on("error", (error) => {
      const wasStale = outgoing.reusedSocket && !hasResponse && /^(ECONNRESET|EPIPE)$/.test(getErrorCode(error) ?? "");
      if (wasStale) resolve(sendRequest(url, options));
      else reject(new ProviderError("busy", getErrorCode(error) ?? getErrorMessage(error)));
    });
    for (const chunk of body ?? []) outgoing.write(chunk);
    outgoing.end();
  });
}

/**
 * Passes each chunk of `response` to `onText`. A connection error ends the stream normally: the caller detects an
 * incomplete response.
 */
export function readStream(response: Readable, onText: (text: string) => void): Promise<void> {
  let chars = 0;
  return new Promise((resolve, reject) => {
    response.on("data", (text: string) => {
      try {
        chars += text.length;
        if (chars > MAX_BODY_CHARS) throw new ProviderError("failed", `the reply exceeds ${MAX_BODY_CHARS} characters`);
        onText(text);
      } catch (error) {
        reject(error);
        response.destroy();
      }
    });
    response.on("error", () => resolve()).on("close", resolve);
  });
}

export function readLines(response: Readable, onLine: (line: string) => void): Promise<void> {
  const lines = split({ maxLength: MAX_BODY_CHARS });
  pipeline(response, lines, () => {});
  return readStream(lines, onLine);
}

export async function readText(response: IncomingMessage): Promise<string> {
  const chunks: string[] = [];
  await readStream(response, (text) => chunks.push(text));
  return chunks.join("");
}

/** Like `sendRequest`, but throws a `ProviderError` for an error status. */
export async function openResponse(url: string, options: HttpRequest): Promise<IncomingMessage> {
  const response = await sendRequest(url, options);
  if (response.statusCode === 200) return response;
  const body = await readText(response);
  const { key = "" } = options;
  const redacted = key.length >= MIN_KEY_LENGTH ? body.replaceAll(key, "[key]") : body;
  throw classifyError(response.statusCode, redacted, response.headers);
}

/** Sends a metadata request with a short timeout. Throws a `ProviderError`. */
export async function fetchJson<Body>(url: string, key?: string, body?: Buffer[]): Promise<Body | undefined> {
  const response = await openResponse(url, { key, body, signal: AbortSignal.timeout(LOOKUP_TIMEOUT_MS) });
  return parseJson(await readText(response)) as Body | undefined;
}

export const encodeJsonBody = (value: unknown): Buffer[] => [Buffer.from(JSON.stringify(value))];
