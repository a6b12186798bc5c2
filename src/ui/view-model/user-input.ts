import type { Event } from "../../core/events.ts";
import { isYes, type Question } from "../../core/question.ts";
import { formatList, truncateToLine } from "../../core/text.ts";
import { compactFields, type Note } from "./labels.ts";

const MAX_NOTES = 100;
const MAX_QUESTION_CHARS = 300;

/** Collects the user's latest answers, approvals, rejections and guidance, oldest first. */
export class UserInput {
  readonly notes: Note[] = [];
  readonly #questions = new Map<string, Question>();
  readonly #pendingPathsByItem = new Map<string, string[]>();

  apply(event: Event): void {
    if (event.type === "question.asked") this.#questions.set(event.id, event.question);
    if (event.type === "approval.requested") this.#pendingPathsByItem.set(event.item, event.paths);
    const note = this.#createNote(event);
    if (note && this.notes.push({ ...note, item: event.item }) > MAX_NOTES) this.notes.shift();
  }

  #createNote(event: Event): Note | undefined {
    switch (event.type) {
      case "steer.received":
        return { title: "Guidance", severity: "plain", text: event.text };
      case "review.rejected":
        return { title: "Rejected", severity: "warn", text: event.reason };
      case "approval.granted": {
        const paths = this.#pendingPathsByItem.get(event.item) ?? [];
        return { title: "Approved", severity: "good", text: `The change to ${formatList(paths)}` };
      }
      case "question.answered": {
        const { kind, text = "" } = this.#questions.get(event.id) ?? {};
        const question = truncateToLine(text, MAX_QUESTION_CHARS);
        if (kind === "approval" && isYes(event.answer)) return { title: "Approved", severity: "good", text: question };
        const fields = compactFields([{ label: "Question", text: question }]);
        return { title: kind === "approval" ? "Denied" : "Answered", severity: "plain", text: event.answer, fields };
      }
      default:
        return undefined;
    }
  }
}
