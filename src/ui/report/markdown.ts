import { sumBy } from "../../core/sum.ts";
import { formatCount } from "../../core/text.ts";
import { joinParts } from "../view-model/format.ts";
import type { Note } from "../view-model/labels.ts";
import type { Details, Report, ReportReader } from "../view-model/report.ts";
import { formatCode, formatCodeBlock, formatProse } from "./markdown-text.ts";
import { ITEMS_HEADING, listSections, type Section } from "./sections.ts";

/** GitHub accepts 65,536 characters in the body of a pull request. Diffs get what the sections leave. */
const MAX_CHARS = { total: 62_000, goal: 3000, section: 4000, items: 25_000, itemDiff: 12_000 };
/** An item's diff is omitted if less than this is left for it. */
const MIN_DIFF_CHARS = 400;

export async function formatMarkdownReport(report: Report, reader: ReportReader): Promise<string> {
  const diffs = new Map<string | undefined, string>();
  let remainingChars = MAX_CHARS.total - assembleReport(report, diffs).length;
  const items = report.rows.filter(({ state }) => state !== "todo");
  for (const [index, { id }] of items.entries()) {
    const share = Math.max(MIN_DIFF_CHARS, Math.min(MAX_CHARS.itemDiff, remainingChars / (items.length - index)));
    if (share > remainingChars) break;
    const diff = formatItemDiff(await reader.readDetail("itemDiff", id), share);
    diffs.set(id, diff);
    remainingChars -= diff.length;
  }
  return assembleReport(report, diffs);
}

function assembleReport(report: Report, diffs: Map<string | undefined, string>): string {
  const { title, goal, headline, stats, run, worker, timeRange } = report;
  // A vertical bar ends a cell even inside a code span.
  const formatRow = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "¦")).join(" | ")} |`;
  const table = [
    formatRow(stats.map(({ label }) => label)),
    formatRow(stats.map(() => "---")),
    formatRow(stats.map(({ value, detail }) => `**${value}**${detail && `<br>${formatProse(detail)}`}`)),
  ];
  return [
    `## ${formatProse(title)}`,
    ...(goal && goal.trim() !== title ? [`> ${formatProse(goal, MAX_CHARS.goal)}`] : []),
    `**${headline.title}.** ${formatProse(headline.text)}`,
    table.join("\n"),
    ...listSections(report).map((section) => formatSection(section, diffs)),
    joinParts(`Pawl run ${formatCode(run)}`, formatCode(worker), timeRange),
  ].join("\n\n");
}

function formatSection({ heading, notes }: Section, diffs: Map<string | undefined, string>): string {
  const isItems = heading === ITEMS_HEADING;
  let remainingChars = isItems ? MAX_CHARS.items : MAX_CHARS.section;
  const entries = notes.flatMap((note) => {
    const entry = formatNote(note);
    remainingChars -= entry.length + 1;
    return remainingChars < 0 ? [] : entry + ((isItems && diffs.get(note.item)) || "");
  });
  if (entries.length < notes.length) entries.push(`- and ${notes.length - entries.length} more, in \`pawl report\``);
  return `### ${heading}\n\n${entries.join("\n").trimEnd()}`;
}

function formatNote({ title, item, text, fields = [] }: Note): string {
  return [
    `- **${title}** ${item ? `${formatCode(item)}: ` : ""}${formatProse(text)}`,
    ...fields.map((field) => `  - ${field.label}: ${field.code ? formatCode(field.text) : formatProse(field.text)}`),
  ].join("\n");
}

/** Formats a collapsed block of about `maxChars` at most, indented to continue a list item. */
function formatItemDiff({ files, fileCount, isTruncated }: Details["itemDiff"], maxChars: number): string {
  if (fileCount === 0) return "";
  const lines = files.flatMap(({ patch }) => patch.trimEnd().split(/\r?\n/));
  // 200 characters are reserved for the markup, and 3 for each line's indentation and terminator.
  let remainingChars = maxChars - 200;
  const shownLines = lines.filter((line) => {
    remainingChars -= line.length + 3;
    return remainingChars >= 0;
  });
  if (shownLines.length < lines.length || isTruncated) shownLines.push("[truncated; pawl diff ITEM shows the rest]");
  const stat = isTruncated ? "" : `, +${sumBy(files, ({ added }) => added)} −${sumBy(files, ({ removed }) => removed)}`;
  const block = [
    `<details><summary>Diff: ${formatCount(fileCount, "file")}${stat}</summary>`,
    formatCodeBlock(shownLines.join("\n"), "diff"),
    "</details>",
  ];
  return `\n\n${block.join("\n\n").replace(/(^|\n)(?=[^\n])/g, "$1  ")}\n`;
}
