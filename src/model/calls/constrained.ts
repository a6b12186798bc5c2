// Constrained decoding: the server's grammar allows only a valid call. Tools are described in the system prompt and
// results are user messages, so the chat template needs no tool support.

import { memoizeByIdentity } from "../../core/memo.ts";
import type { AssistantMessage, JsonSchema, Message, ModelRequest, ToolSpec } from "../../core/model.ts";
import type { PartialResponse } from "../partial-response.ts";
import type { ProviderRequest } from "../provider.ts";
import { convertResultToUserMessage } from "../roles.ts";
import { getRequiredProperties, getSchemaProperties } from "./arguments.ts";
import { isObject, parseLenientJson } from "./json.ts";
import { normalizeCalls, type ParsedReply, readNative, separateThinking } from "./native.ts";

const MAX_THOUGHT_CHARS = 300;
/** A grammar expands every repetition and every digit of a bound, and servers reject large grammars. */
const MAX_BOUND = 1000;
const REPLY_INSTRUCTION =
  'Reply with one JSON object: a short "thought" on what to do next, the "tool" to use, and its "arguments". The tools:';
const ANSWER_INSTRUCTION = 'To answer without a tool, reply {"answer": "..."}.';
const ANSWER = {
  type: "object",
  properties: { answer: { type: "string" } },
  required: ["answer"],
  additionalProperties: false,
};

const describeTool = memoizeByIdentity(({ name, description, parameters }: ToolSpec): string => {
  const list = Object.entries(getSchemaProperties(parameters)).map(([key, { description: meaning, ...shape }]) => {
    const type = shape.enum || shape.items || shape.properties || !shape.type ? JSON.stringify(shape) : shape.type;
    return `${key}${getRequiredProperties(parameters).includes(key) ? "" : "?"}: ${type}${meaning ? ` (${meaning})` : ""}`;
  });
  return `- ${name} {${list.join(", ")}}: ${description}`;
});

const serializeForGrammar = memoizeByIdentity(({ parameters }: ToolSpec): string =>
  JSON.stringify({ type: "object", ...parameters }, (key, value) => {
    if (typeof value === "string" && /^(\$schema|description|format)$/.test(key)) return undefined;
    if (typeof value === "string" && key === "pattern" && !/^\^[^\\?]*\$$/.test(value)) return undefined;
    if (typeof value === "number" && /^(exclusive)?(max|min)/i.test(key) && Math.abs(value) > MAX_BOUND)
      return undefined;
    return isObject(value) && value.type === "object" && value.properties
      ? { additionalProperties: false, ...value }
      : value;
  }),
);

function createStepSchema({ tools, toolChoice }: ModelRequest): JsonSchema {
  const steps = tools.map((tool, index) => ({
    type: "object",
    properties: {
      thought: { type: "string", maxLength: MAX_THOUGHT_CHARS },
      tool: { enum: [tool.name] },
      arguments: JSON.parse(
        serializeForGrammar(tool).replaceAll('"$ref":"#', `"$ref":"#/anyOf/${index}/properties/arguments`),
      ),
    },
    required: ["thought", "tool", "arguments"],
    additionalProperties: false,
  }));
  return { anyOf: toolChoice === "optional" ? [...steps, ANSWER] : steps };
}

const toPlainText = memoizeByIdentity((message: Message): Message => {
  if (message.role === "tool") return convertResultToUserMessage(message);
  if (message.role === "user" || message.calls.length === 0) return message;
  const steps = message.calls.map(({ name, args }) =>
    JSON.stringify({ thought: message.text, tool: name, arguments: args }),
  );
  return { role: "assistant", text: steps.join("\n"), calls: [] };
});

export function constrain(request: ModelRequest): ProviderRequest {
  if (request.tools.length === 0) return request;
  const answering = request.toolChoice === "optional" ? [ANSWER_INSTRUCTION] : [];
  return {
    system: [request.system, "", REPLY_INSTRUCTION, ...request.tools.map(describeTool), ...answering].join("\n"),
    messages: request.messages.map(toPlainText),
    tools: [],
    maxOutputTokens: request.maxOutputTokens,
    schema: request.toolChoice === "none" ? undefined : createStepSchema(request),
  };
}

export function readConstrained(draft: PartialResponse, request: ModelRequest): ParsedReply {
  const { text, reasoning } = separateThinking(draft, request);
  const step = request.tools.length > 0 ? parseLenientJson(text) : undefined;
  if (isObject(step) && typeof step.answer === "string") {
    return { message: { role: "assistant", text: step.answer, calls: [] }, ending: "complete" };
  }
  if (!isObject(step) || typeof step.tool !== "string" || !isObject(step.arguments)) return readNative(draft, request);
  const calls =
    request.toolChoice === "none" ? [] : normalizeCalls([{ name: step.tool, args: step.arguments }], request);
  const message: AssistantMessage = { role: "assistant", text: String(step.thought ?? ""), calls };
  if (reasoning) message.reasoning = reasoning;
  return { message, ending: "complete" };
}
