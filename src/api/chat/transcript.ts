import { type Conversation, isFromUser } from "../../agent/context/conversation.ts";
import type { Message } from "../../core/model.ts";
import type { RunLog } from "../../runner/run.ts";
import { readEvents } from "../../state/log.ts";

const INTERRUPTED_CALL_RESULT = "Pawl was stopped during this call. It may have partly run: look before you repeat it.";

export interface HistoryEntry {
  role: "user" | "assistant";
  text: string;
}

/** A chat's context between messages. It is restored from the journal when the chat is resumed. */
export class Transcript {
  #conversationId = "";
  #messages: readonly Message[] = [];

  constructor(private readonly runLog: RunLog) {
    for (const event of readEvents(runLog.store.paths.journal)) {
      if (event.type === "context.set") this.update({ id: event.conversation, messages: event.messages });
      if (event.type === "message.added") this.#messages = [...this.#messages, event.message];
    }
    const lastReplyIndex = this.#messages.findLastIndex(({ role }) => role === "assistant");
    const [reply, ...results] = lastReplyIndex < 0 ? [] : this.#messages.slice(lastReplyIndex);
    for (const { id, name } of reply?.role === "assistant" ? reply.calls : []) {
      const hasResult = results.some((result) => result.role === "tool" && result.callId === id);
      if (!hasResult) this.#add({ role: "tool", callId: id, name, text: INTERRUPTED_CALL_RESULT });
    }
  }

  get messages(): readonly Message[] {
    return this.#messages;
  }

  update({ id, messages }: Pick<Conversation, "id" | "messages">): void {
    [this.#conversationId, this.#messages] = [id, messages];
  }

  addSystemNote(text: string): void {
    this.#add({ role: "user", text: `[Pawl] ${text}` });
  }

  clear(): void {
    const conversation = this.#conversationId;
    this.runLog.record({ type: "context.set", conversation, cause: "/clear", system: "", tools: [], messages: [] });
    this.#messages = [];
  }

  /** Removes signed reasoning and similar data, which another model's provider would reject. */
  dropProviderData(): void {
    this.#messages = this.#messages.map((message) =>
      message.role === "assistant" ? { role: message.role, text: message.text, calls: message.calls } : message,
    );
  }

  /** Returns the user's messages and the model's answers since the context was last empty, even if it was compacted. */
  readHistory(): HistoryEntry[] {
    let history: HistoryEntry[] = [];
    for (const event of readEvents(this.runLog.store.paths.journal)) {
      if (event.type === "context.set" && event.messages.length === 0) history = [];
      if (event.type === "message.added" && isFromUser(event.message)) {
        history.push({ role: "user", text: event.message.text });
      }
      if (event.type === "session.ended" && event.stop.reason === "done" && event.stop.detail) {
        history.push({ role: "assistant", text: event.stop.detail });
      }
    }
    return history;
  }

  #add(message: Message): void {
    const event = this.runLog.record({ type: "message.added", conversation: this.#conversationId, message });
    this.#messages = [...this.#messages, event.message];
  }
}
