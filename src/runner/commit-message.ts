import { stripVTControlCharacters } from "node:util";
import { truncateMiddle, truncateToLine } from "../core/text.ts";

const MAX_TITLE_CHARS = 60;
const MAX_SUMMARY_BYTES = 4000;

export interface CommitDescription {
  itemId: string;
  task: string;
  /** The model's account of its work. Empty if the item was accepted without one. */
  summary: string;
  trailers: Record<string, string>;
}

/** The subject is the item's id and the start of its task. The body has the complete task and the model's summary. */
export function formatCommitMessage({ itemId, task, summary, trailers }: CommitDescription): string {
  const [firstParagraph = ""] = task.trim().split(/\n\s*\n/);
  const title = truncateToLine(sanitizeText(firstParagraph), MAX_TITLE_CHARS);
  const paragraphs = [
    `${itemId}: ${title}`,
    task.trim() === title ? "" : sanitizeText(task),
    summary.trim() && `Summary by the model:\n${sanitizeText(truncateMiddle(summary, MAX_SUMMARY_BYTES))}`,
    Object.entries(trailers)
      .map(([name, value]) => `${name}: ${value}`)
      .join("\n"),
  ];
  return `${paragraphs.filter(Boolean).join("\n\n")}\n`;
}

/** Removes control characters, and indents lines that git would read as one of Pawl's trailers or as a patch. */
const sanitizeText = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/(?![\n\t])\p{Cc}/gu, "")
    .trim()
    .replace(/^(?=Pawl-\w+:|---|diff -|Index: )/gim, "  ");
