import { isNumbered, type Person, type Question, resolveChoice } from "../../core/question.ts";
import { createQueue } from "../../core/queue.ts";
import { mapStrings, truncateToLine } from "../../core/text.ts";
import { escapeControls, sanitizeData } from "../safe-text.ts";
import { describeQuestion } from "../view-model/summary.ts";
import { openTerminalWriter, type TerminalWriter } from "./writer.ts";

/** Resolves to the next input line, or to undefined at the end of input or when `signal` aborts. */
export type ReadLine = (prompt: string, signal: AbortSignal) => Promise<string | undefined>;

const HEADINGS = { question: "The model asks", approval: "Approval needed", outcome: "Unknown outcome" };

export const isInteractive = (): boolean => Boolean(process.stdin.isTTY && process.stdout.isTTY);

/** Returns a handler that prompts at the terminal, or undefined without one: Pawl then never waits for input. */
export function createTerminalQuestionHandler(signal: AbortSignal, read: ReadLine = readOneLine): Person | undefined {
  if (!isInteractive()) return undefined;
  return serializeQuestions(async (question, withdrawn) => {
    const readSignal = withdrawn ? AbortSignal.any([signal, withdrawn]) : signal;
    if (readSignal.aborted) return undefined;
    const writer = await openTerminalWriter();
    writer.write(formatQuestion(question, writer));
    for (;;) {
      const typed = (await read(writer.colors.magenta("› "), readSignal))?.trim();
      if (typed !== "") return typed && resolveChoice(question, typed);
    }
  });
}

/** Queues calls to `onQuestion`, because parallel items may ask at the same time. */
export function serializeQuestions(onQuestion: Person): Person {
  const enqueue = createQueue();
  return (...args) => enqueue(() => onQuestion(...args));
}

function formatQuestion(question: Question, writer: TerminalWriter): string[] {
  const { bold, dim, magenta } = writer.colors;
  const { kind, choices = [] } = sanitizeData(question);
  // Control characters are escaped rather than removed, so that the user sees all that they approve.
  const { text, args } = describeQuestion(mapStrings(question, escapeControls));
  const numbered = isNumbered(question);
  const hint =
    kind === "approval"
      ? "Type yes or no, or say what to do instead."
      : `Type ${choices.length > 0 ? `${numbered ? "a number" : "a choice"}, or an answer of your own` : "your answer"}.`;
  const options = choices.flatMap((choice, index) =>
    writer.formatParagraph(numbered ? `  ${index + 1}) ` : "  - ", truncateToLine(choice, 500)),
  );
  return [
    "",
    magenta(bold(`? ${HEADINGS[kind]}`)),
    ...writer.formatQuote([text, ...args.map(([name, value]) => `${name}: ${value}`)].join("\n")),
    ...(kind === "approval" ? [] : options),
    ...writer.formatParagraph("  ", dim(`${hint} Ctrl-D leaves it unanswered.`)),
  ];
}

/** Reads one line. Resolves to undefined after `timeoutMs` without a key press. */
export async function readOneLine(
  prompt: string,
  signal: AbortSignal,
  timeoutMs?: number,
): Promise<string | undefined> {
  const { createInterface } = await import("node:readline");
  const readline = createInterface({ input: process.stdin, output: process.stdout, prompt, signal });
  const timer = timeoutMs === undefined ? undefined : setTimeout(() => readline.close(), timeoutMs);
  const restartTimer = (): void => void timer?.refresh();
  process.stdin.on("keypress", restartTimer);
  readline.on("SIGCONT", () => readline.resume());
  // In raw mode the terminal sends no signal for Ctrl-C.
  readline.on("SIGINT", () => process.kill(process.pid, "SIGINT")).prompt();
  const line = await new Promise<string | undefined>((resolve) =>
    readline.once("line", resolve).once("close", resolve),
  );
  clearTimeout(timer);
  process.stdin.off("keypress", restartTimer);
  readline.close();
  if (line === undefined) process.stdout.write("\n");
  return line;
}
