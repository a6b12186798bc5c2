import type { Answer } from "../../../api/chat/answer.ts";
import { type Chat, type ChatOptions, withChat } from "../../../api/chat/chat.ts";
import { EXIT } from "../../../core/errors.ts";
import type { Event } from "../../../core/events.ts";
import { truncateToLine } from "../../../core/text.ts";
import { sanitizeData } from "../../safe-text.ts";
import { formatChanges } from "../../view-model/labels.ts";
import { type EventView, hideViewDuringQuestions, openEventView } from "../live/view.ts";
import { formatOutcome } from "../pages/status.ts";
import { createTerminalQuestionHandler, isInteractive } from "../prompts.ts";
import { openTerminalWriter, type TerminalWriter } from "../writer.ts";
import { ChatCommands, type ChatResult, COMMAND_HELP, isCommand } from "./commands.ts";
import { completeInput } from "./completion.ts";
import { type ChatInput, openPipedInput } from "./input.ts";
import { LineEditor } from "./line-editor.ts";
import { renderMarkdown } from "./markdown.ts";

const RESUMED_MESSAGES_SHOWN = 6;
const COMMAND_OUTPUT_LINES = 8;

/** Runs a chat at the terminal, or on the lines of standard input. */
export async function runTerminalChat(options: ChatOptions & { signal: AbortSignal }): Promise<ChatResult> {
  const writer = await openTerminalWriter();
  const { cyan, dim } = writer.colors;
  const complete = (line: string) => completeInput(line, Object.keys(COMMAND_HELP), options.workspace ?? ".");
  const editor = isInteractive() ? new LineEditor({ first: cyan("› "), more: dim("… ") }, complete) : undefined;
  const input = editor ?? openPipedInput();
  const footer = editor && (() => (editor.typedAhead ? `${cyan("›")} ${editor.typedAhead}` : dim("Esc interrupts")));
  const formatText = (text: string): string => renderMarkdown(text, writer.colors);
  const verbosity = { modelText: true, command: COMMAND_OUTPUT_LINES, formatText };
  const view = openEventView(writer, { locator: options, verbosity, getFooter: footer });
  const startup = new AbortController();
  if (editor) editor.onInterrupt = () => startup.abort();
  const signal = AbortSignal.any([options.signal, startup.signal]);
  const onQuestion = editor && createTerminalQuestionHandler(signal, editor.readAnswer);
  const loop = new ChatLoop(writer, view, input, editor);
  try {
    return await withChat(
      {
        ...options,
        signal,
        person: onQuestion && hideViewDuringQuestions(view, onQuestion),
        onProgress: view.onProgress,
        onEvent: loop.onEvent,
      },
      (chat) => loop.run(chat),
    );
  } finally {
    view.close();
    input.close();
  }
}

class ChatLoop {
  /** The text of the latest reply, which the view has already printed. */
  #printedReply?: string;
  #isUserCommand = false;

  constructor(
    private readonly writer: TerminalWriter,
    private readonly view: EventView,
    private readonly input: ChatInput,
    private readonly editor?: LineEditor,
  ) {}

  /** `#showAnswer` prints how a session ended, and `ChatCommands` prints the results of commands. */
  readonly onEvent = (event: Event): void => {
    if (event.type === "message.added" && event.message.role === "assistant")
      this.#printedReply = event.message.text.trim();
    const isPrintedLater =
      event.type === "session.ended" || (this.#isUserCommand && ["tool.ended", "context.set"].includes(event.type));
    if (!isPrintedLater) this.view.onEvent(event);
  };

  async run(chat: Chat): Promise<ChatResult> {
    this.view.close();
    this.#showIntroduction(chat);
    const commands = new ChatCommands(chat, this.writer, (task) => this.#runTask(task), Boolean(this.editor));
    let result: ChatResult | undefined;
    while (!result) {
      if (this.editor) this.writer.write([""]);
      const text = (await this.input.readMessage(chat.ended))?.trim();
      this.#isUserCommand = text !== undefined && isCommand(text);
      if (text === undefined) result = this.#end(chat.getEndReason());
      else if (isCommand(text)) result = await commands.execute(text);
      else if (text) result = this.#showAnswer(await this.#runTask((interrupt) => chat.send(text, interrupt)), chat);
    }
    const changes = sanitizeData(await chat.changes());
    const summary = `${formatChanges(changes)}. Nothing is verified.`;
    if (changes.length > 0) this.writer.write(this.writer.formatField("Changed", summary));
    return result;
  }

  #showIntroduction({ earlier: history }: Chat): void {
    const { writer } = this;
    if (!this.editor) return;
    this.editor.addHistory(history.flatMap(({ role, text }) => (role === "user" ? text : [])));
    writer.write(writer.formatField("Commands", Object.keys(COMMAND_HELP).join(" ")));
    for (const { role, text } of sanitizeData(history.slice(-RESUMED_MESSAGES_SHOWN))) {
      const excerpt = writer.colors.dim(truncateToLine(text, 300));
      writer.write(
        role === "user"
          ? ["", ...writer.formatParagraph(writer.colors.dim("› "), excerpt)]
          : writer.formatQuote(excerpt),
      );
    }
  }

  async #runTask<Result>(task: (interrupt: AbortSignal) => Promise<Result>): Promise<Result> {
    const interrupt = new AbortController();
    if (this.editor) this.editor.onInterrupt = () => interrupt.abort();
    this.view.reopen();
    try {
      return await task(interrupt.signal);
    } finally {
      this.view.close();
    }
  }

  /** A failure ends a piped chat, whose next line cannot react to it. At a terminal, most failures do not. */
  #showAnswer(answer: Answer, chat: Chat): ChatResult | undefined {
    const { writer } = this;
    const { text, stop, outcome } = sanitizeData(answer);
    if (text !== undefined) {
      if (answer.text !== this.#printedReply) writer.write(writer.formatQuote(renderMarkdown(text, writer.colors)));
      return undefined;
    }
    writer.write(formatOutcome(sanitizeData(answer), writer));
    if (stop.reason === "waiting" && !this.editor)
      writer.write(writer.formatField("Next", "Give --allow TOOL, or chat at a terminal."));
    return this.editor && stop.reason !== "budget" && !chat.ended.aborted ? undefined : { exitCode: EXIT[outcome] };
  }

  #end(cause: Answer | undefined): ChatResult {
    if (cause) this.writer.write(formatOutcome(sanitizeData(cause), this.writer));
    return { exitCode: cause ? EXIT[cause.outcome] : 0 };
  }
}
