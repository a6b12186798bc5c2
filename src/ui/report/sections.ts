import { formatCount } from "../../core/text.ts";
import type { ItemRow } from "../view-model/item-rows.ts";
import { compactFields, type Note, STATES } from "../view-model/labels.ts";
import type { Report } from "../view-model/report.ts";
import { listQuestionFields } from "../view-model/summary.ts";

export interface Section {
  heading: string;
  notes: Note[];
}

export const ITEMS_HEADING = "Items";

const MAX_FILES = 30;
const MAX_PLOTTED_ATTEMPTS = 60;
const SPARKLINE_LEVELS = "▁▂▃▄▅▆▇█";

/** Returns the non-empty sections of the text and Markdown reports, the most urgent first. */
export function listSections(report: Report): Section[] {
  const questions = report.questions.map((question) => ({ ...question, fields: listQuestionFields(question) }));
  const sections = [
    { heading: "Action needed", notes: [...questions, ...report.approvals] },
    { heading: "Failures", notes: report.failures },
    { heading: "Warnings", notes: report.warnings },
    { heading: ITEMS_HEADING, notes: report.rows.map(createItemNote) },
    { heading: "User input", notes: report.userInput },
    { heading: "External effects", notes: report.effects },
    { heading: "Changed files", notes: listChangeNotes(report) },
  ];
  return sections.filter(({ notes }) => notes.length > 0);
}

function createItemNote(row: ItemRow): Note {
  const { id, state, task, progress, remarks, details } = row;
  const progressFields = compactFields([
    { label: "Progress", text: progress },
    { label: "Best by attempt", text: formatSparkline(row), code: true },
  ]);
  const fields = [...progressFields, ...remarks, ...details];
  return { severity: STATES[state].severity, title: state, item: id, text: task, fields };
}

/** Plots a metric's best value after each attempt. A long history is sampled evenly. */
function formatSparkline({ metric }: ItemRow): string | undefined {
  const bestValues: number[] = [];
  for (const { outcome, value } of metric?.history ?? []) {
    const best = outcome === "discarded" ? bestValues.at(-1) : value;
    if (best !== undefined) bestValues.push(best);
  }
  const [min, max] = [Math.min(...bestValues), Math.max(...bestValues)];
  if (!(min < max)) return undefined;
  const length = Math.min(bestValues.length, MAX_PLOTTED_ATTEMPTS);
  return Array.from({ length }, (_, index) => {
    const value = bestValues[Math.round((index * (bestValues.length - 1)) / (length - 1))] ?? min;
    return SPARKLINE_LEVELS[Math.round(((value - min) / (max - min)) * (SPARKLINE_LEVELS.length - 1))];
  }).join("");
}

function listChangeNotes({ changes, changeCount }: Report): Note[] {
  const notes = changes
    .slice(0, MAX_FILES)
    .map(({ kind, path }): Note => ({ severity: "plain", title: kind, text: path }));
  const omittedCount = changeCount - notes.length;
  if (omittedCount > 0) notes.push({ severity: "plain", title: "and", text: formatCount(omittedCount, "more file") });
  return notes;
}
