import { type Command, Option } from "commander";
import { createUsageError } from "../../core/errors.ts";
import { isYes } from "../../core/question.ts";
import { formatCount } from "../../core/text.ts";
import { print, printJson } from "../../ui/safe-text.ts";
import { addCommand } from "../arguments.ts";
import { createInterruptSignal } from "../interrupt.ts";

/** Lesson numbers from the command line, or `true` for all lessons. */
type Selection = string[] | true;

export function addLessonsCommand(program: Command): void {
  addCommand(
    program,
    "lessons",
    "Show the notes kept between runs, as a proposed addition to AGENTS.md",
    "pawl lessons --accept 1 3",
  )
    .option("--accept [numbers...]", "add these lessons, or all, to AGENTS.md")
    .option("--forget [numbers...]", "delete these lessons, or all")
    .addOption(new Option("--json", "print the lessons as JSON").conflicts(["accept", "forget"]))
    .action(async (flags: { accept?: Selection; forget?: Selection; json?: boolean }) => {
      const { acceptLessons, forgetLessons, lessons } = await import("../../api/lessons.ts");
      const all = lessons();
      const hasNoSelection = !flags.accept && !flags.forget;
      if (flags.json) return printJson({ lessons: all });
      if (all.length === 0) return print("No run has left a lesson in this workspace.");
      const forgotten = selectLessons(all, flags.forget);
      const accepted = hasNoSelection ? await promptForLessons(all) : selectLessons(all, flags.accept);
      if (accepted.some((lesson) => forgotten.includes(lesson)))
        throw createUsageError(
          "A lesson cannot be both accepted and forgotten. Give --accept and --forget different numbers.",
        );
      if (accepted.length > 0) {
        acceptLessons(accepted);
        print(`Added to AGENTS.md:\n${accepted.map((lesson) => `- ${lesson}`).join("\n")}`);
      }
      if (forgotten.length > 0) {
        forgetLessons(forgotten);
        print(`Forgot ${formatCount(forgotten.length, "lesson")}.`);
      }
    });
}

function selectLessons(all: string[], selection: Selection = []): string[] {
  if (selection === true) return all;
  const numbers = new Set(selection.flatMap((argument) => argument.split(",").filter(Boolean)));
  return [...numbers].map((number) => {
    const lesson = all[Number(number) - 1];
    if (!lesson) throw createUsageError(`There is no lesson ${number}. They are numbered 1 to ${all.length}.`);
    return lesson;
  });
}

async function promptForLessons(all: string[]): Promise<string[]> {
  const numbered = all.map((lesson, index) => `${String(index + 1).padStart(3)}  ${lesson}`);
  print(`Proposed addition to AGENTS.md, written by a model:\n\n${numbered.join("\n")}\n`);
  const { createTerminalQuestionHandler } = await import("../../ui/terminal/prompts.ts");
  const answer = await createTerminalQuestionHandler(createInterruptSignal())?.({
    kind: "question",
    text: "Add all of them? (yes or no)",
  });
  if (isYes(answer ?? "")) return all;
  print('"pawl lessons --accept" adds them, and "--forget" deletes them. Add numbers to select some.');
  return [];
}
