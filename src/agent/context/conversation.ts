import type { Recorder } from "../../core/events.ts";
import type { Message, ModelRequest, ToolSpec } from "../../core/model.ts";

export interface InitialContext {
  /** Identifies the conversation in the journal. */
  id: string;
  system: string;
  tools: ToolSpec[];
  messages: Message[];
}

/** Whether the message is the task or comes from the user, as opposed to a note from Pawl. */
export const isFromUser = ({ role, text }: Message): boolean => role === "user" && !text.startsWith("[Pawl]");

/** The messages of one context, in their recorded and therefore redacted form. Append-only between rebuilds. */
export class Conversation {
  readonly id: string;
  #system: string;
  #tools: ToolSpec[];
  #messages: Message[] = [];

  constructor(
    initialContext: InitialContext,
    readonly record: Recorder,
  ) {
    this.id = initialContext.id;
    this.#system = initialContext.system;
    this.#tools = initialContext.tools;
    this.rebuild(initialContext.messages, "start");
  }

  get messages(): readonly Message[] {
    return this.#messages;
  }

  get request(): ModelRequest {
    return { system: this.#system, tools: this.#tools, messages: this.#messages };
  }

  add(message: Message): void {
    this.#messages = [
      ...this.#messages,
      this.record({ type: "message.added", conversation: this.id, message }).message,
    ];
  }

  /** Replaces the messages. This invalidates the server's prompt cache, so it should be rare and free many tokens. */
  rebuild(messages: Message[], cause: string): void {
    const recorded = this.record({
      type: "context.set",
      conversation: this.id,
      cause,
      system: this.#system,
      tools: this.#tools,
      messages,
    });
    this.#system = recorded.system;
    this.#tools = recorded.tools;
    this.#messages = recorded.messages;
  }
}
