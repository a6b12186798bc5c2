import { randomBytes } from "node:crypto";
import type { AssistantMessage, ModelRequest, Reply, ToolCall } from "../../core/model.ts";
import type { PartialResponse, RawCall } from "../partial-response.ts";
import { decodeArguments, readArguments } from "./arguments.ts";
import type { TextCall } from "./formats.ts";
import { findToolByName, parseTextCalls } from "./rescue.ts";

export type ParsedReply = Omit<Reply, "usage">;

const THINKING = /^\s*<think>(.*?)(?:<\/think>|$)|^<\|channel\|>analysis<\|message\|>(.*?)<\|end\|>/s;
const END_OF_THINKING = "</think>";

interface ReplyText {
  text: string;
  reasoning: string;
}

interface ExtractedCalls extends ReplyText {
  calls: (TextCall & { id?: string })[];
  isTruncated: boolean;
}

/** Reads a reply's calls, whether the server parsed them or left them in the text. */
export function readNative(draft: PartialResponse, request: ModelRequest): ParsedReply {
  const extracted = findCalls(draft, separateThinking(draft, request), request);
  const message: AssistantMessage = {
    role: "assistant",
    text: extracted.text,
    calls: normalizeCalls(extracted.calls, request),
  };
  if (extracted.reasoning) message.reasoning = extracted.reasoning;
  if (draft.replay !== undefined) message.replay = draft.replay;
  return { message, ending: extracted.isTruncated ? "length" : (draft.ending ?? "complete") };
}

export function separateThinking({ text, reasoning }: PartialResponse, request: ModelRequest): ReplyText {
  const [complete, ...thoughts] = THINKING.exec(text) ?? findUnopenedThinking(text, request) ?? [];
  if (!complete) return { text, reasoning };
  return { text: text.slice(complete.length).trimStart(), reasoning: reasoning + thoughts.join("").trim() };
}

/**
 * Some templates open the `<think>` element themselves, so the reply has only its end tag. An end tag inside a call is
 * ignored.
 */
function findUnopenedThinking(text: string, { tools }: ModelRequest): string[] | undefined {
  const end = text.indexOf(END_OF_THINKING);
  const thought = text.slice(0, end);
  if (end < 0 || thought.includes("<think>")) return undefined;
  const { calls, isTruncated } = parseTextCalls(thought, tools);
  const isOutsideCalls = !/[{<`]/.test(thought) || (calls.length > 0 && !isTruncated);
  return isOutsideCalls ? [thought + END_OF_THINKING, thought] : undefined;
}

function findCalls(draft: PartialResponse, replyText: ReplyText, request: ModelRequest): ExtractedCalls {
  const withoutCalls = { ...replyText, calls: [], isTruncated: false };
  if (request.toolChoice === "none" || draft.ending === "thinking") return withoutCalls;

  const named = removeDuplicateCalls(draft.calls.filter((call) => call.name));
  if (named.length > 0) {
    // Some servers close the JSON of a call that hit the output limit, so the last call is dropped even if it parses.
    const complete = draft.ending === "length" ? named.slice(0, -1) : named;
    const read = complete.map((call) => readArguments(call.args).map((args) => ({ ...call, args })));
    return { ...replyText, calls: read.flat(), isTruncated: read.some((calls) => calls.length === 0) };
  }
  if (replyText.text.trim()) {
    const { calls, remainingText, isTruncated } = parseTextCalls(replyText.text, request.tools);
    return { ...replyText, text: remainingText, calls, isTruncated };
  }
  // A model considers calls while it reasons. Only a call that ends the reasoning is intended.
  const { calls, remainingText, endsWithCall, isTruncated } = parseTextCalls(replyText.reasoning, request.tools);
  const isIntended = endsWithCall && !isTruncated && draft.ending === "complete";
  return isIntended ? { ...withoutCalls, reasoning: remainingText, calls: calls.slice(-1) } : withoutCalls;
}

/** Some proxies deliver a call twice with the same id. */
function removeDuplicateCalls(calls: RawCall[]): RawCall[] {
  const getKey = ({ id, name, args }: RawCall, at: number): string | number => (id ? `${id} ${name} ${args}` : at);
  return [...new Map(calls.map((call, at) => [getKey(call, at), call])).values()];
}

/** Resolves each call's tool name, coerces its arguments, and gives it a unique id. */
export function normalizeCalls(calls: ExtractedCalls["calls"], { tools, messages }: ModelRequest): ToolCall[] {
  const finished: ToolCall[] = [];
  const isTaken = (id: string): boolean =>
    finished.some((call) => call.id === id) ||
    messages.some((message) => message.role === "assistant" && message.calls.some((call) => call.id === id));
  for (const { id, name, args } of calls) {
    const tool = findToolByName(name, tools);
    finished.push({
      id: id?.trim() && !isTaken(id) ? id : randomBytes(5).toString("hex").slice(1),
      name: tool?.name ?? name,
      args: tool ? decodeArguments(args, tool.parameters) : args,
    });
  }
  return finished;
}
