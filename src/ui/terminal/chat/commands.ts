import type { Chat } from "../../../api/chat/chat.ts";
import { PawlError } from "../../../core/errors.ts";
import { formatList, formatSuggestion } from "../../../core/text.ts";
import { sanitizeText } from "../../safe-text.ts";
import { formatPatch } from "../diff-view.ts";
import type { TerminalWriter } from "../writer.ts";

export const COMMAND_HELP = {
  "/undo": "revert the file changes of the last message that made any",
  "/diff": "show what this chat has changed",
  "/commit": "commit this chat's changes; text after it is the commit message",
  "/clear": "empty the model's context; files stay as they are",
  "/compact": "replace the model's context with a summary",
  "/model": "show the model, or switch to the model or profile named after it",
  "/plan": "turn the chat into a plan for pawl run; text after it is added to the goal",
  "/help": "show this list",
  "/exit": "end the chat, as Ctrl-D does; pawl chat --resume continues it",
};

const INPUT_HELP = {
  "!COMMAND": "run a shell command in the sandbox; the model sees its output with your next message",
  Keys:
    "Tab completes a path or a command. Esc or Ctrl-C interrupts the model. Alt-Enter, or \\ at the end of a line, " +
    "starts another line. The arrow keys recall earlier messages.",
};

export interface ChatResult {
  exitCode: number;
  /** Set by `/plan`. The plan is generated after the chat has released the workspace lock. */
  plan?: { goal: string; force: boolean };
}

/** Shows the progress of `task`, and lets the user interrupt it. */
export type TaskRunner = <Result>(task: (interrupt: AbortSignal) => Promise<Result>) => Promise<Result>;

/** `![` starts a Markdown image, and `!=` is an operator. */
export const isCommand = (text: string): boolean => /^(\/[a-z]+(\s|$)|!(?![[=!]))/.test(text);

/** Executes input that is addressed to Pawl and not to the model. */
export class ChatCommands {
  readonly #handlers: Record<keyof typeof COMMAND_HELP | "/quit", (argument: string) => unknown> = {
    "/undo": () => this.#undo(),
    "/diff": () => this.#showDiff(),
    "/commit": (message) => this.#commit(message),
    "/clear": () => this.#clear(),
    "/compact": () => this.#compact(),
    "/model": (name) => this.#selectModel(name),
    "/plan": (argument) => this.#plan(argument),
    "/help": () => this.#showHelp(),
    "/exit": () => this.#exit(),
    "/quit": () => this.#exit(),
  };
  #result?: ChatResult;

  constructor(
    private readonly chat: Chat,
    private readonly writer: TerminalWriter,
    private readonly runTask: TaskRunner,
    private readonly isInteractive: boolean,
  ) {}

  /** Returns a result if the chat must end. */
  async execute(text: string): Promise<ChatResult | undefined> {
    const [name = ""] = text.split(/\s/, 1);
    const handler = this.#handlers[name as keyof typeof COMMAND_HELP];
    try {
      if (text.startsWith("!")) await this.#runShellCommand(text.slice(1).trim());
      else if (handler) await handler(text.slice(name.length).trim());
      else this.#reportUnknown(name);
    } catch (error) {
      // The next line of a script would run as if the command had succeeded.
      if (!(error instanceof PawlError) || !this.isInteractive) throw error;
      this.#print("Error", error.message);
    }
    return this.#result;
  }

  #exit(plan?: ChatResult["plan"]): void {
    this.#result = { exitCode: 0, plan };
  }

  #showHelp(): void {
    for (const [label, help] of Object.entries({ ...COMMAND_HELP, ...INPUT_HELP })) this.#print(label, help);
  }

  #reportUnknown(name: string): void {
    const suggestion = formatSuggestion(name, Object.keys(COMMAND_HELP)) || " /help lists the commands.";
    this.#print("Unknown", `There is no ${name}.${suggestion}`);
  }

  async #runShellCommand(command: string): Promise<void> {
    if (!command) return this.#print("Usage", "!COMMAND, such as: !git status");
    const output = await this.runTask((interrupt) => this.chat.runCommand(command, interrupt));
    this.writer.write(this.writer.formatQuote(sanitizeText(output)));
  }

  async #clear(): Promise<void> {
    await this.chat.clear();
    this.#print("Cleared", "The model's context is empty.");
  }

  async #compact(): Promise<void> {
    const { before, after } = await this.runTask((interrupt) => this.chat.compact(interrupt));
    this.#print("Context", after < before ? `${before} → ${after} tokens` : `unchanged, at ${before} tokens`);
  }

  async #selectModel(name: string): Promise<void> {
    if (name) await this.runTask((interrupt) => this.chat.switchModel(name, interrupt));
    const { info, profiles } = this.chat.describeModel();
    this.#print("Model", `${info.name}, with a context window of ${info.window} tokens`);
    if (!name) this.#print("Profiles", formatList(profiles, 20));
  }

  async #commit(message: string): Promise<void> {
    const { commit, leftOut } = await this.chat.commit(message);
    this.#print("Committed", commit?.slice(0, 7) ?? "nothing");
    if (leftOut.length > 0) {
      this.#print("Excluded", `${formatList(leftOut)}: commit these yourself, as they have your own edits or a secret`);
    }
  }

  async #plan(argument: string): Promise<void> {
    const extraGoal = argument.replace(/^--force\b\s*/, "");
    const force = extraGoal !== argument;
    if (this.chat.hasPlan() && !force) {
      return this.#print("No plan", 'There is a plan here already. "/plan --force" replaces it.');
    }
    const summary = await this.runTask(async (interrupt) => {
      const text = await this.chat.summarizeGoal(interrupt);
      return interrupt.aborted || this.chat.ended.aborted ? undefined : text;
    });
    if (summary === undefined) return this.#print("No plan", "Interrupted.");
    const goal = `${extraGoal}\n\n${summary}`.trim();
    if (goal) this.#exit({ goal, force });
    else this.#print("No plan", "Describe the job first, or give a goal: /plan GOAL");
  }

  async #undo(): Promise<void> {
    const result = await this.chat.undo();
    if (!result) return this.#print("Undone", "nothing: no message has changes left to undo");
    const { restored, skipped, checkpoint } = result;
    if (restored.length > 0) {
      this.#print(
        "Undone",
        `${formatList(restored)}. After this chat, "pawl rewind ${checkpoint}" restores the changes.`,
      );
    }
    if (skipped.length > 0) this.#print("Kept", `${formatList(skipped)}: changed again since then`);
  }

  async #showDiff(): Promise<void> {
    const patch = await this.chat.diff();
    if (patch) await this.writer.writeAll(formatPatch(patch, this.writer));
    else this.#print("Changed", "nothing");
  }

  #print(label: string, text: string): void {
    this.writer.write(this.writer.formatField(label, sanitizeText(text)));
  }
}
