import { pipeline } from "node:stream/promises";
import split from "split2";
import type { Recorder } from "../../core/events.ts";
import type { Usage } from "../../core/model.ts";

const MAX_TAIL_CHARS = 8_000;
const FLUSH_CHARS = 64_000;
const MAX_RECORDED_CHARS = 2_000_000;
/** Longer lines are dropped. No valid event or message reaches this length. */
const MAX_LINE_CHARS = 8_000_000;

/**
 * The output of one invocation of an external agent. It is recorded in complete lines, so that secrets can be redacted.
 */
export class Transcript {
  readonly usage: Usage = { input: 0, cached: 0, output: 0, cost: 0 };
  /** The tail of the agent's reply, and of its other output. */
  reply = "";
  logged = "";
  /** The error that the agent reported. */
  error?: string;
  /** Whether the model refused the task, as reported over ACP. */
  isRefusal = false;
  #unwritten = "";
  #written = 0;

  /** Records the prompt as the start of the conversation. */
  constructor(
    private readonly record: Recorder,
    private readonly conversation: string,
    prompt: string,
  ) {
    const messages = [{ role: "user" as const, text: prompt }];
    record({ type: "context.set", conversation, cause: "start", system: "", tools: [], messages });
  }

  addReply(text: string): void {
    this.reply = truncateToTail(`${this.reply}${text}\n`);
    this.#addLine(text);
  }

  /** Adds output that is not part of the reply, such as standard error. */
  addLog(text: string): void {
    this.logged = truncateToTail(`${this.logged}${text}\n`);
    this.#addLine(text);
  }

  /** Resets `reply`, because only the text after the last action is the final reply. */
  addAction(title: string): void {
    this.reply = "";
    this.#addLine(`> ${title}`);
  }

  flush(): void {
    const text = this.#unwritten.trim();
    this.#unwritten = "";
    if (text === "" || this.#written > MAX_RECORDED_CHARS) return;
    this.#written += text.length;
    const truncationNote = this.#written > MAX_RECORDED_CHARS ? "\n[The agent's further output is not recorded.]" : "";
    const message = { role: "assistant" as const, text: text + truncationNote, calls: [] };
    this.record({ type: "message.added", conversation: this.conversation, message });
  }

  #addLine(line: string): void {
    this.#unwritten += `${line}\n`;
    if (this.#unwritten.length > FLUSH_CHARS) this.flush();
  }
}

/** Truncates at a line boundary, because redaction cannot recognise part of a secret. */
const truncateToTail = (text: string): string =>
  text.length <= 2 * MAX_TAIL_CHARS ? text : text.slice(text.lastIndexOf("\n", text.length - MAX_TAIL_CHARS) + 1);

export function readLines(stream: NodeJS.ReadableStream, onLine: (line: string) => void): Promise<void> {
  const limit = { maxLength: MAX_LINE_CHARS, skipOverflow: true };
  return pipeline(stream, split(limit), async (lines) => {
    for await (const line of lines) if (line.length <= MAX_LINE_CHARS) onLine(line.trimEnd());
  });
}
