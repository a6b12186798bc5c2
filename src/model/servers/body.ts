import { memoizeByIdentity } from "../../core/memo.ts";
import type { Message, ModelRequest, ToolSpec } from "../../core/model.ts";

/** Replaces lone surrogates, which truncation can produce and servers reject. */
const encode = (value: unknown): string =>
  JSON.stringify(value, (_key, field) =>
    typeof field === "string" ? field.replace(/\p{Surrogate}/gu, "\uFFFD") : field,
  );

const encodeTool = memoizeByIdentity(({ name, description, parameters }: ToolSpec): string =>
  encode({ type: "function", function: { name, description, parameters } }),
);

export type BodyWriter = (request: ModelRequest, fields: Record<string, unknown>) => Buffer[];

/** A conversation's messages as comma-prefixed JSON. Written bytes are immutable, because a request may be sending them. */
class MessageBuffer {
  private messages: Message[] = [];
  private bytes = Buffer.alloc(0);
  private length = 0;

  constructor(private readonly serializeMessage: (message: Message) => unknown) {}

  encodeMessages(messages: readonly Message[]): Buffer {
    if (!this.messages.every((message, index) => message === messages[index])) {
      this.messages = [];
      this.bytes = Buffer.alloc(0);
      this.length = 0;
    }
    for (const message of messages.slice(this.messages.length)) this.append(message);
    return this.bytes.subarray(0, this.length);
  }

  private append(message: Message): void {
    const json = `,${encode(this.serializeMessage(message))}`;
    const requiredBytes = this.length + Buffer.byteLength(json);
    if (requiredBytes > this.bytes.length) this.bytes = Buffer.concat([this.bytes], requiredBytes * 2);
    this.length += this.bytes.write(json, this.length);
    this.messages.push(message);
  }
}

/** Marks the end of a prefix that Anthropic should cache. */
function addCacheBreakpoint(message: unknown): unknown {
  const { content } = message as { content: string | object[] };
  const parts = typeof content === "string" ? [{ type: "text", text: content || " " }] : content;
  return { ...(message as object), content: parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } }) };
}

/**
 * Returns a writer of chat request bodies that encodes each message only once. With `marksCache`, the system message
 * and the last message are cache breakpoints.
 */
export function createBodyWriter(serializeMessage: (message: Message) => unknown, marksCache = false): BodyWriter {
  const getBuffer = memoizeByIdentity((_firstMessage: object) => new MessageBuffer(serializeMessage));
  return ({ system, messages, tools, replyPrefix }, fields) => {
    const toolsJson = tools.length > 0 ? `,"tools":[${tools.map(encodeTool).join(",")}]` : "";
    const systemMessage = { role: "system", content: system };
    const systemJson = system ? encode(marksCache ? addCacheBreakpoint(systemMessage) : systemMessage) : "";
    const head = `${JSON.stringify(fields).slice(0, -1)}${toolsJson},"messages":[${systemJson}`;
    const marked = marksCache ? messages.at(-1) : undefined;
    const history = getBuffer(messages[0] ?? messages).encodeMessages(marked ? messages.slice(0, -1) : messages);
    const trailing = [
      ...(marked ? [addCacheBreakpoint(serializeMessage(marked))] : []),
      ...(replyPrefix ? [{ role: "assistant", content: replyPrefix }] : []),
    ];
    const tail = Buffer.from(`${trailing.map((message) => `,${encode(message)}`).join("")}]}`);
    if (systemJson) return [Buffer.from(head), history, tail];
    return [Buffer.from(head), Buffer.concat([history, tail]).subarray(messages.length > 0 ? 1 : 0)];
  };
}
