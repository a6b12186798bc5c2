import { ask } from "../../../api/chat/ask.ts";
import type { WorkOptions } from "../../../api/options.ts";
import { PawlError } from "../../../core/errors.ts";
import type { Event } from "../../../core/events.ts";
import { print, sanitizeText } from "../../safe-text.ts";
import { hideViewDuringQuestions, openEventView } from "../live/view.ts";
import { createTerminalQuestionHandler } from "../prompts.ts";
import { isTerminal, openTerminalWriter } from "../writer.ts";
import { readPipedText } from "./input.ts";

/** Prints only the answer on standard output. Progress goes to standard error if that is a terminal. */
export async function showAnswer(question: string, options: WorkOptions & { signal: AbortSignal }): Promise<void> {
  const pipedText = await readPipedText(options.signal);
  const view = openEventView(await openTerminalWriter(process.stderr), { verbosity: { modelText: false } });
  const onEvent = (event: Event): void => {
    if (isTerminal(process.stderr) ? event.type !== "run.opened" : event.type === "notice") view.onEvent(event);
  };
  const onQuestion = createTerminalQuestionHandler(options.signal);
  const person = onQuestion && hideViewDuringQuestions(view, onQuestion);
  const askOptions = { ...options, onEvent, onProgress: view.onProgress, person };
  const answer = question ? ask(question, { ...askOptions, input: pipedText }) : ask(pipedText, askOptions);
  const { text, outcome, reason } = await answer.finally(view.close);
  if (text === undefined) throw new PawlError(outcome, reason);
  if (!isTerminal(process.stdout)) return print(text);
  const [writer, { renderMarkdown }] = await Promise.all([openTerminalWriter(), import("./markdown.ts")]);
  writer.write(writer.formatQuote(renderMarkdown(sanitizeText(text), writer.colors), String, 0));
}
