import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { getErrorMessage } from "../core/errors.ts";
import { type Message, type Model, ModelFailure, type ModelRequest, type Reply, type ToolSpec } from "../core/model.ts";
import { type Script, scriptedModel } from "../model/scripted.ts";
import { type LoopbackServer, sendError, sendJson, serveOnLoopback } from "./loopback.ts";

interface ChatMessage {
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content?: string | { text?: string }[] | null;
  tool_call_id?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[] | null;
}

interface ChatRequest {
  messages: ChatMessage[];
  tools?: { function: ToolSpec }[];
  tool_choice?: unknown;
  stream?: boolean;
}

/** Serves `script` as the OpenAI-compatible model "scripted", so that the meter counts it like any other model. */
export function serveScript(script: Script, window?: number): Promise<LoopbackServer> {
  const model = scriptedModel(script, { window });
  return serveOnLoopback(async (request, response) => {
    if (request.url === "/v1/chat/completions") return handleCompletion(model, request, response);
    if (request.url !== "/v1/models") return sendError(response, 404, "There is no such route.");
    sendJson(response, 200, { data: [{ id: model.info.name, max_model_len: model.info.window }] });
  });
}

async function handleCompletion(model: Model, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const chat = (await json(request)) as ChatRequest;
  try {
    sendReply(response, await model.complete(convertChatRequest(chat), new AbortController().signal), chat.stream);
  } catch (error) {
    const overflowMessage = `This model's maximum context length is ${model.info.window} tokens.`;
    sendError(
      response,
      400,
      error instanceof ModelFailure ? overflowMessage : `The script failed: ${getErrorMessage(error)}`,
    );
  }
}

const getMessageText = ({ content }: ChatMessage): string =>
  typeof content === "string" ? content : (content ?? []).map(({ text = "" }) => text).join("");

function convertChatRequest({ messages, tools = [], tool_choice }: ChatRequest): ModelRequest {
  const calls = messages.flatMap(({ tool_calls }) => tool_calls ?? []);
  const toolNames = new Map(calls.map((call) => [call.id, call.function.name]));
  const convert = (message: ChatMessage): Message[] => {
    const { role, tool_call_id: callId = "", tool_calls } = message;
    const text = getMessageText(message);
    if (role === "user") return [{ role, text }];
    if (role === "tool") return [{ role, text, callId, name: toolNames.get(callId) ?? "" }];
    if (role !== "assistant") return [];
    const toolCalls = (tool_calls ?? []).map(({ id, function: call }) => ({
      id,
      name: call.name,
      args: JSON.parse(call.arguments),
    }));
    return [{ role, text, calls: toolCalls }];
  };
  return {
    system: messages
      .filter(({ role }) => role === "system" || role === "developer")
      .map(getMessageText)
      .join("\n"),
    messages: messages.flatMap(convert),
    tools: tools.map((tool) => tool.function),
    toolChoice: tool_choice === "none" ? "none" : undefined,
  };
}

function sendReply(response: ServerResponse, { message: { text, calls }, usage }: Reply, stream = false): void {
  const toolCalls = calls.map(({ id, name, args }, index) => ({
    ...{ index, id, type: "function" },
    function: { name, arguments: JSON.stringify(args) },
  }));
  const message = { role: "assistant", content: text, ...(calls.length > 0 && { tool_calls: toolCalls }) };
  const body = {
    choices: [
      { index: 0, [stream ? "delta" : "message"]: message, finish_reason: calls.length > 0 ? "tool_calls" : "stop" },
    ],
    usage: {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      prompt_tokens_details: { cached_tokens: usage.cached },
    },
  };
  if (stream) {
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify(body)}\n\ndata: [DONE]\n\n`);
  } else sendJson(response, 200, body);
}
