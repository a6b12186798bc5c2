// Transformations of a message list for strict chat templates. None depends on later messages, so each request still
// extends the previous one and the prompt cache applies.
import { computeHash } from "../core/hash.ts";
import { memoizeByIdentity } from "../core/memo.ts";
import type { AssistantMessage, Message, ModelRequest, ToolCall, ToolMessage, UserMessage } from "../core/model.ts";

const ACKNOWLEDGEMENT: AssistantMessage = { role: "assistant", text: "Noted.", calls: [] };
const CONTINUE_MESSAGE: UserMessage = { role: "user", text: "Go on." };

const createMissingResult = memoizeByIdentity(
  ({ id, name }: ToolCall): ToolMessage => ({ role: "tool", callId: id, name, text: "No result was recorded." }),
);

export const convertResultToUserMessage = memoizeByIdentity(
  ({ name, text }: ToolMessage): UserMessage => ({ role: "user", text: `Result of ${name}:\n${text}` }),
);

const ensureNonEmpty = memoizeByIdentity(
  (message: AssistantMessage): AssistantMessage =>
    message.text.trim() || message.calls.length ? message : { ...message, text: "(no answer)" },
);

/** Puts exactly one result after each tool call, before any user message that arrived in between. */
export function pairCallsWithResults(messages: readonly Message[]): Message[] {
  const ordered: Message[] = [];
  let pendingCalls: readonly ToolCall[] = [];
  let deferred: Message[] = [];
  const closeCalls = (): void => {
    ordered.push(...pendingCalls.map(createMissingResult), ...deferred);
    deferred = [];
  };
  for (const message of messages) {
    if (message.role === "assistant") {
      closeCalls();
      ordered.push(ensureNonEmpty(message));
      pendingCalls = message.calls;
    } else if (message.role === "tool" && pendingCalls.some(({ id }) => id === message.callId)) {
      ordered.push(message);
      pendingCalls = pendingCalls.filter(({ id }) => id !== message.callId);
    } else deferred.push(message.role === "tool" ? convertResultToUserMessage(message) : message);
  }
  closeCalls();
  return ordered;
}

/** Mistral's templates require ids of exactly nine alphanumeric characters. */
const shortenId = (id: string): string => (/^[a-z\d]{9}$/i.test(id) ? id : computeHash(id).slice(0, 9));

const withShortIds = memoizeByIdentity((message: Message): Message => {
  if (message.role === "user") return message;
  if (message.role === "tool") return { ...message, callId: shortenId(message.callId) };
  return { ...message, calls: message.calls.map((call) => ({ ...call, id: shortenId(call.id) })) };
});

/**
 * Inserts filler messages so that a user message is first or follows an assistant message, and no assistant message is
 * first or follows another.
 */
export function alternateRoles(messages: readonly Message[]): Message[] {
  return messages.flatMap((message, index) => {
    const previousRole = messages[index - 1]?.role ?? "assistant";
    if (message.role === "user" && previousRole !== "assistant") return [ACKNOWLEDGEMENT, message];
    if (message.role === "assistant" && previousRole === "assistant") return [CONTINUE_MESSAGE, withShortIds(message)];
    return withShortIds(message);
  });
}

const splitCalls = memoizeByIdentity((message: AssistantMessage): AssistantMessage[] =>
  message.calls.map((call, index) => ({ ...(index === 0 ? message : { role: "assistant", text: "" }), calls: [call] })),
);

/** For templates that allow one tool call per turn. Every call must already have its result. */
export function splitParallelCalls(messages: readonly Message[]): Message[] {
  let turns: AssistantMessage[] = [];
  return messages.flatMap((message): Message[] => {
    if (message.role === "tool") return [...turns.filter(({ calls }) => calls[0]?.id === message.callId), message];
    turns = message.role === "assistant" ? splitCalls(message) : [];
    return turns.length > 0 ? [] : [message];
  });
}

/** For templates that have no system role. */
export function withoutSystemRole<Request extends ModelRequest>(request: Request): Request {
  return {
    ...request,
    system: "",
    messages: [{ role: "user", text: request.system }, ACKNOWLEDGEMENT, ...request.messages],
  };
}
