import { truncateToLine } from "../../core/text.ts";
import { formatNextSteps } from "../terminal/pages/status.ts";
import type { TerminalWriter } from "../terminal/writer.ts";
import { joinParts } from "../view-model/format.ts";
import type { Note } from "../view-model/labels.ts";
import type { Report } from "../view-model/report.ts";
import { listSections } from "./sections.ts";

const MAX_LINE_CHARS = 500;
const TITLE_WIDTH = 9;
const FIELD_INDENT = " ".repeat(TITLE_WIDTH + 3);

export function formatTextReport(report: Report, writer: TerminalWriter): string[] {
  const { goal, title, headline, stats, nextSteps, run, worker, timeRange } = report;
  const { bold, dim } = writer.colors;
  const blocks = [
    [
      ...writer.formatParagraph(dim("Goal: "), bold(truncateToLine(goal || title, MAX_LINE_CHARS))),
      ...writer.formatParagraph(writer.getColorizer(headline.severity)(`${headline.title}: `), headline.text),
    ],
    stats.flatMap(({ label, value, detail }) =>
      writer.formatParagraph(`  ${label.padEnd(14)} `, joinParts(bold(value), detail)),
    ),
    ...listSections(report).map(({ heading, notes }) => [
      bold(heading),
      ...notes.flatMap((note) => formatNote(note, writer)),
    ]),
    formatNextSteps(nextSteps, writer),
    writer.formatParagraph(dim("Run "), dim(joinParts(run, truncateToLine(worker), timeRange))),
  ];
  return blocks.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])).slice(1);
}

function formatNote({ severity, title, item, text, fields = [] }: Note, writer: TerminalWriter): string[] {
  const prefix = `  ${writer.getColorizer(severity)(title.padEnd(TITLE_WIDTH))} `;
  return [
    ...writer.formatParagraph(prefix, `${item ? `[${item}] ` : ""}${truncateToLine(text, MAX_LINE_CHARS)}`),
    ...fields.flatMap((field) =>
      writer.formatParagraph(FIELD_INDENT, `${field.label}: ${truncateToLine(field.text, MAX_LINE_CHARS)}`),
    ),
  ];
}
