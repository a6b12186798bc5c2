import * as z from "zod";
import type { Recorder } from "../core/events.ts";
import type { Person } from "../core/question.ts";
import { truncateMiddle } from "../core/text.ts";
import { defineTool, type Tool } from "../core/tool.ts";
import type { SessionRequest } from "./worker.ts";

const MAX_NOTE_CHARS = 1000;

/** A refinement, unlike `min(1)`, adds nothing to the JSON Schema that every request contains. */
export const nonEmptyString = z.string().trim().refine(Boolean, "must not be empty");
const finishSchema = z.object({ summary: z.string(), lessons: z.string().optional() });
const noteSchema = z.object({ text: nonEmptyString });
const blockedSchema = z.object({ reason: nonEmptyString });
const askSchema = z.object({ question: nonEmptyString, choices: z.array(z.string()).optional() });

export function saveNote(record: Recorder, text: string | undefined): void {
  if (text?.trim()) record({ type: "note.saved", text: truncateMiddle(text.trim(), MAX_NOTE_CHARS) });
}

export function createFinishTool({ submit, agentContext }: SessionRequest): Tool {
  return defineTool({
    name: "finish",
    description: "Run the checks. lessons: for later sessions",
    schema: finishSchema,
    effect: "control",
    run({ summary, lessons }, { maxChars }) {
      saveNote(agentContext.record, lessons);
      return submit(summary, maxChars);
    },
  });
}

export function createNoteTool(record: Recorder): Tool {
  return defineTool({
    name: "note",
    description: "Keep a fact for later sessions.",
    schema: noteSchema,
    unlisted: true,
    effect: "control",
    run({ text }) {
      saveNote(record, text);
      return "Noted.";
    },
  });
}

export const blockedTool: Tool = defineTool({
  name: "blocked",
  description: "Give up, as a last resort",
  schema: blockedSchema,
  effect: "control",
  run: ({ reason }) => ({ text: "The user will be notified.", stop: { reason: "blocked", detail: reason } }),
});

export function createAskTool(person: Person): Tool {
  return defineTool({
    name: "ask",
    description: "Ask what only the user knows",
    schema: askSchema,
    effect: "control",
    async run({ question, choices }) {
      const answer = await person({ kind: "question", text: question, choices });
      if (answer !== undefined) return `The user answered: ${answer}`;
      return { text: "The question waits for the user.", stop: { reason: "waiting", detail: question } };
    },
  });
}
