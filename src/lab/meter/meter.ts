import { randomUUID } from "node:crypto";
import {
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request as plainRequest,
  type ServerResponse,
} from "node:http";
import { request as secureRequest } from "node:https";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { getErrorCode, getErrorMessage } from "../../core/errors.ts";
import { isObject, parseJson } from "../../model/calls/json.ts";
import { computeCost } from "../../model/prices.ts";
import type { ModelProfile } from "../../model/profile.ts";
import type { Endpoint } from "../../model/servers/http.ts";
import { sendError, serveOnLoopback } from "../loopback.ts";
import type { TrialBudget } from "../suite/suite.ts";
import { type CountedRequest, estimatePrompt, UsageReader } from "./usage.ts";

/** Routes that run inference. Others, such as `/props`, `/tokenize` and `/api/show`, are not counted. */
const INFERENCE_ROUTE = /\/(completions?|responses|messages|infill|api\/chat|api\/generate)\/?(\?|$)/;
const HOP_HEADERS = ["host", "connection", "content-length", "transfer-encoding", "accept-encoding"];
const KEY_HEADERS = ["authorization", "x-api-key"];

/** The usage of one inference request. */
export interface UsageRecord {
  input: number;
  cached: number;
  output: number;
  cost: number;
  /** The server did not report the counts. */
  estimated: boolean;
}

export interface MeterOptions {
  server: Endpoint;
  model: ModelProfile;
  budget: Omit<TrialBudget, "time">;
  onUsage(reading: UsageRecord): void;
  /** Called when a request is rejected because the budget is exhausted. */
  onBudgetExhausted(): void;
}

export interface Meter {
  /** The URL that the arm uses instead of the server's. */
  baseUrl: string;
  /** Returns the name of the exhausted limit, if any. */
  getExhaustedLimit(): string | undefined;
  /** Returns the connection error of the latest request, if it had one. */
  outage(): string | undefined;
  close(): Promise<void>;
}

/** Starts a proxy that counts and limits every arm's requests in the same way. Only the proxy has the API key. */
export async function openMeter(options: MeterOptions): Promise<Meter> {
  const { server, model, budget } = options;
  // Other users of this machine can reach the port, but cannot guess the path.
  const prefix = `/${randomUUID()}`;
  const spent = { turns: 0, tokens: 0, cost: 0 };
  let outage: string | undefined;
  let lastCounted: CountedRequest | undefined;
  const getExhaustedLimit = (): string | undefined =>
    (["tokens", "turns", "cost"] as const).find((measure) => spent[measure] >= (budget[measure] ?? Infinity));

  function recordUsage(body: Buffer, reader?: UsageReader): void {
    const reported = reader?.end() ?? {};
    const { input, cached = 0 } =
      reported.input === undefined ? estimatePrompt(body, lastCounted) : { ...reported, input: reported.input };
    if (reported.input) lastCounted = { body, input, cached: reported.cached };
    const output = reported.output ?? reader?.estimatedOutput ?? 0;
    const cost = computeCost({ ...reported, input, cached, output }, model.prices);
    spent.turns += 1;
    spent.tokens += input + output;
    spent.cost += cost;
    const estimated = reported.input === undefined || reported.output === undefined;
    options.onUsage({ input, cached, output, cost, estimated });
  }

  async function forwardRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!request.url?.startsWith(`${prefix}/`)) return sendError(response, 404, "There is no such route.");
    const route = request.url.slice(prefix.length);
    const metered = request.method === "POST" && INFERENCE_ROUTE.test(route);
    if (metered && getExhaustedLimit()) {
      sendError(response, 402, `The trial's budget of ${getExhaustedLimit()} is used up.`);
      return options.onBudgetExhausted();
    }

    const clientAbort = new AbortController();
    response.once("close", () => response.writableFinished || clientAbort.abort());
    const requestBody = await buffer(request);
    const body = metered ? applySuiteSettings(requestBody, route, model) : requestBody;
    const headers = buildUpstreamHeaders(request, server.key, model);
    const reply = await sendUpstream(server.root + route, request.method, headers, body, clientAbort.signal).catch(
      (error) => {
        // The server has already spent time on a request that the arm aborted.
        if (!clientAbort.signal.aborted) outage = getErrorCode(error) ?? getErrorMessage(error);
        else if (metered) recordUsage(body);
        throw error;
      },
    );
    outage = undefined;
    const reader = metered && reply.statusCode === 200 ? attachUsageReader(reply) : undefined;
    response.writeHead(reply.statusCode ?? 502, reply.headers);
    // Record the usage before the arm sees the end of the response and can send its next request.
    if (reader) reply.once("close", () => recordUsage(body, reader));
    const closed = new Promise((resolve) => reply.once("close", resolve));
    await pipeline(reply, response).finally(() => closed);
  }

  const { origin, close } = await serveOnLoopback(forwardRequest);
  return {
    baseUrl: origin + prefix + server.baseUrl.slice(server.root.length),
    getExhaustedLimit,
    outage: () => outage,
    close,
  };
}

/** Requests usage counts, and overrides the temperature if the suite sets one. */
function applySuiteSettings(body: Buffer, route: string, { temperature }: ModelProfile): Buffer {
  const fields = parseJson(body.toString());
  if (!isObject(fields)) return body;
  if (fields.stream && route.includes("/completions")) {
    fields.stream_options = { ...(fields.stream_options as object), include_usage: true };
  }
  if (temperature !== undefined) {
    if (route.startsWith("/api/")) fields.options = { ...(fields.options as object), temperature };
    else fields.temperature = temperature;
  }
  return Buffer.from(JSON.stringify(fields));
}

function buildUpstreamHeaders(
  { headers }: IncomingMessage,
  key: string | undefined,
  model: ModelProfile,
): OutgoingHttpHeaders {
  const forwarded = Object.entries(headers).filter(([name]) => ![...HOP_HEADERS, ...KEY_HEADERS].includes(name));
  const credential = model.provider === "anthropic" ? { "x-api-key": key } : { authorization: `Bearer ${key}` };
  return { ...Object.fromEntries(forwarded), ...(key && credential) };
}

function sendUpstream(
  url: string,
  method: string | undefined,
  headers: OutgoingHttpHeaders,
  body: Buffer,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const request = url.startsWith("https:") ? secureRequest : plainRequest;
  // No keep-alive: a pooled connection that the server has closed would be reported as an outage.
  return new Promise((resolve, reject) =>
    request(url, { method, headers, signal, agent: false }, resolve).on("error", reject).end(body),
  );
}

function attachUsageReader(reply: IncomingMessage): UsageReader {
  const reader = new UsageReader(/event-stream|ndjson/.test(reply.headers["content-type"] ?? ""));
  const decoder = new StringDecoder();
  reply.on("data", (bytes: Buffer) => reader.read(decoder.write(bytes)));
  return reader;
}
