import { type CompleterResult, createInterface, type Interface, type Key } from "node:readline";
import { Writable } from "node:stream";
import { sanitizeText } from "../../safe-text.ts";
import type { ReadLine } from "../prompts.ts";
import type { ChatInput } from "./input.ts";

const HISTORY_SIZE = 500;
const BRACKETED_PASTE = { on: "\u001b[?2004h", off: "\u001b[?2004l" };

/**
 * The line editor for an entire chat. It keeps reading keys without echo while the model works, so that type-ahead is
 * preserved and Esc can interrupt.
 */
export class LineEditor implements ChatInput {
  /** Called on Esc or Ctrl-C, except at the message prompt. */
  onInterrupt?: () => void;
  readonly #editor: Interface;
  readonly #history: string[] = [];
  readonly #queue: string[] = [];
  /** The completed lines of the current message. */
  #lines: string[] = [];
  #pendingRead?: { resolve(text: string | undefined): void; isAnswer: boolean };
  #isPasting = false;
  #isClosed = false;

  constructor(
    private readonly prompts: { first: string; more: string },
    complete: (line: string) => CompleterResult,
  ) {
    const output = new Writable({
      write: (chunk, _encoding, done) => {
        if (this.#pendingRead) process.stdout.write(chunk);
        done();
      },
    });
    Object.defineProperty(output, "columns", { get: () => process.stdout.columns || undefined });
    process.stdin.prependListener("keypress", this.#onKey);
    const history = this.#history;
    this.#editor = createInterface({
      input: process.stdin,
      output,
      terminal: true,
      history,
      historySize: HISTORY_SIZE,
      completer: (line: string) => (this.#isPasting || line.trim() === "" ? [["\t"], ""] : complete(line)),
    });
    this.#editor.on("line", (line) => this.#onLine(line)).on("SIGINT", () => this.#onCtrlC());
    // After Ctrl-Z the editor stays paused.
    this.#editor.on("SIGCONT", () => this.#editor.resume());
    this.#editor.on("close", () => {
      this.#isClosed = true;
      this.#pendingRead?.resolve(undefined);
    });
    process.stdout.on("resize", this.#recountRows).write(BRACKETED_PASTE.on);
  }

  /** The text that has been typed but not yet sent. */
  get typedAhead(): string {
    return sanitizeText([...this.#queue, ...this.#lines, this.#editor.line].filter(Boolean).join(" ⏎ "));
  }

  /** Adds `messages` to the history that the arrow keys recall. */
  addHistory(messages: string[]): void {
    this.#history.unshift(
      ...messages
        .slice(-HISTORY_SIZE)
        .map((text) => sanitizeText(text).replace(/\s*\n\s*/g, " "))
        .reverse(),
    );
  }

  async readMessage(signal: AbortSignal): Promise<string | undefined> {
    const queued = signal.aborted ? undefined : this.#queue.shift();
    const echoedLines = (queued?.split("\n") ?? this.#lines).map(sanitizeText);
    for (const [index, line] of echoedLines.entries()) process.stdout.write(`${this.#getPrompt(index)}${line}\n`);
    return queued ?? this.#readLine(this.#getPrompt(echoedLines.length), signal, false);
  }

  /** Reads the answer to a question. Text that was typed before the question is saved and restored afterwards. */
  readonly readAnswer: ReadLine = async (prompt, signal) => {
    if (this.#isClosed) return undefined;
    const [lines, line] = [this.#lines, this.#editor.line];
    this.#clear();
    const answer = await this.#readLine(prompt, signal, true);
    if (this.#isClosed) return answer;
    this.#clear();
    this.#lines = lines;
    this.#editor.write(line);
    return answer;
  };

  close(): void {
    process.stdin.off("keypress", this.#onKey);
    this.#editor.close();
    process.stdout.off("resize", this.#recountRows).write(BRACKETED_PASTE.off);
  }

  #getPrompt(lineIndex: number): string {
    return lineIndex === 0 ? this.prompts.first : this.prompts.more;
  }

  #readLine(prompt: string, signal: AbortSignal, isAnswer: boolean): Promise<string | undefined> {
    return new Promise((settle) => {
      if (this.#isClosed || signal.aborted) return settle(undefined);
      const cancel = (): void => resolve(undefined);
      const resolve = (text: string | undefined): void => {
        this.#pendingRead = undefined;
        signal.removeEventListener("abort", cancel);
        if (text === undefined) process.stdout.write("\n");
        settle(text);
      };
      signal.addEventListener("abort", cancel);
      this.#pendingRead = { resolve, isAnswer };
      this.#editor.setPrompt(prompt);
      this.#editor.prompt(true);
    });
  }

  /** Receives each key before readline, and modifies the keys that readline would misinterpret. */
  readonly #onKey = (text: string | undefined, key: Key): void => {
    if (!/^\P{Cc}/u.test(text ?? "")) this.#recountRows();
    if (key.name === "paste-start" || key.name === "paste-end") this.#isPasting = key.name === "paste-start";
    if (key.name === "escape" && !this.#isAtPrompt()) this.onInterrupt?.();
    if (key.name === "return" && key.meta) {
      key.meta = false;
      this.#editor.write(null, { ctrl: true, name: "e" });
      this.#editor.write("\\");
    }
    // At a question Ctrl-D must not end the chat.
    if (key.name === "d" && key.ctrl && this.#pendingRead?.isAnswer && this.#editor.line === "") {
      key.name = "f";
      this.#pendingRead.resolve(undefined);
    }
  };

  /** To redraw a line, readline moves up by a row count that it does not update after a paste or a resize. */
  readonly #recountRows = (): void => void Object.assign(this.#editor, { prevRows: this.#editor.getCursorPos().rows });

  #isAtPrompt(): boolean {
    return this.#pendingRead !== undefined && !this.#pendingRead.isAnswer;
  }

  #onLine(line: string): void {
    const isContinued = this.#isPasting || line.endsWith("\\");
    this.#lines.push(this.#isPasting ? line : line.replace(/\\$/, ""));
    if (isContinued) {
      this.#editor.setPrompt(this.prompts.more);
      this.#editor.prompt();
      return;
    }
    const message = this.#lines.splice(0).join("\n");
    if (this.#pendingRead) this.#pendingRead.resolve(message);
    else if (message.trim()) this.#queue.push(message);
  }

  #onCtrlC(): void {
    if (!this.#isAtPrompt()) this.onInterrupt?.();
    else if (this.#editor.line === "" && this.#lines.length === 0) this.#pendingRead?.resolve(undefined);
    else {
      this.#editor.setPrompt(this.prompts.first);
      this.#clear();
    }
  }

  #clear(): void {
    this.#lines = [];
    this.#editor.write(null, { ctrl: true, name: "e" });
    this.#editor.write(null, { ctrl: true, name: "u" });
  }
}
