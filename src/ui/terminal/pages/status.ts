import type { RunStatus } from "../../../api/records/status.ts";
import type { Outcome } from "../../../core/errors.ts";
import { formatCount, formatList, truncateToLine } from "../../../core/text.ts";
import { formatCacheHitRate, formatSpend, joinParts } from "../../view-model/format.ts";
import { type ItemRow, selectUrgentRows } from "../../view-model/item-rows.ts";
import { formatChanges, type Note, OUTCOMES } from "../../view-model/labels.ts";
import type { NextStep } from "../../view-model/next-steps.ts";
import {
  listQuestionFields,
  type PendingQuestion,
  type RunSummary,
  sanitizeStatus,
  summarizeRun,
} from "../../view-model/summary.ts";
import { formatItemLines, formatStateCounts } from "../item-lines.ts";
import { formatCaveats, formatExcludedPaths } from "../settings-lines.ts";
import { LABEL_WIDTH, type TerminalWriter } from "../writer.ts";

const MAX_ITEMS = 20;
const MAX_LESSONS = 3;
const MAX_QUESTIONS = 5;
/** Longer commands do not affect the alignment of the comments. */
const MAX_ALIGNED_COMMAND_CHARS = 40;
const REMARK_INDENT = " ".repeat(14);

export const formatOutcome = (
  { outcome, reason }: { outcome: Outcome; reason?: string },
  writer: TerminalWriter,
): string[] => formatHeadline({ ...OUTCOMES[outcome], text: truncateToLine(reason || outcome, 1500) }, writer);

const formatHeadline = ({ title, severity, text }: Note, writer: TerminalWriter): string[] =>
  writer.formatField(title, text, (label) => writer.colors.bold(writer.getColorizer(severity)(label)));

/** Formats `pawl status`, and the summary that ends a run. The most important lines come last, next to the prompt. */
export function formatStatus(rawStatus: RunStatus, writer: TerminalWriter): string[] {
  const status = sanitizeStatus(rawStatus);
  const summary = summarizeRun(status);
  const { items, outcome, live, planFault } = status;
  const planError = planFault && `Your last change is invalid and was ignored: ${truncateToLine(planFault, 600)}`;
  return [
    ...writer.formatField("Goal", writer.colors.bold(summary.title)),
    ...writer.formatField("Items", formatStateCounts(items, writer)),
    ...formatRows(summary.rows, writer),
    ...(outcome || live ? formatRunFields(status, summary, writer) : []),
    ...writer.formatField("Plan", planError, writer.colors.red),
    ...formatHeadline(summary.headline, writer),
    ...summary.questions.slice(0, MAX_QUESTIONS).flatMap((question) => formatQuestion(question, writer)),
    ...formatNextSteps(summary.nextSteps, writer),
  ];
}

function formatRows(rows: ItemRow[], writer: TerminalWriter): string[] {
  if (rows.length === 0) return [];
  const shownRows = selectUrgentRows(rows, MAX_ITEMS);
  const omittedCount = rows.length - shownRows.length;
  return [
    ...formatItemLines(shownRows, writer).flatMap((line, index) => [
      writer.truncateLine(`  ${line}`),
      ...(shownRows[index]?.remarks ?? []).flatMap(({ label, text }) =>
        writer.formatParagraph(REMARK_INDENT, `${label}: ${truncateToLine(text, 500)}`),
      ),
    ]),
    ...(omittedCount > 0 ? [writer.colors.dim(`  and ${omittedCount} more: pawl status --json lists all`)] : []),
    "",
  ];
}

function formatRunFields(status: RunStatus, { timeRange }: RunSummary, writer: TerminalWriter): string[] {
  const { items, changes, staleFiles, lessons, sessions, spent, usage, settings, uncovered, superseded } = status;
  const { yellow } = writer.colors;
  const lastHandoff = items.findLast(({ lastSession }) => lastSession?.handoff.branch)?.lastSession?.handoff;
  const branch = status.delivery?.branch ?? lastHandoff?.branch;
  const commitCount = items.filter(({ commit }) => commit).length;
  const staleText = staleFiles.length > 0 ? `Changed since the checks last ran: ${formatList(staleFiles)}` : "";
  return [
    ...writer.formatField("Changed", formatChanges(changes)),
    ...writer.formatField(
      "Branch",
      branch && joinParts(branch, commitCount > 0 && `${formatCount(commitCount, "item")} committed`),
    ),
    ...writer.formatField(
      "Spent",
      joinParts(formatCount(sessions, "session"), formatSpend(spent), formatCacheHitRate(usage)),
    ),
    ...writer.formatField("Time", timeRange),
    ...lessons
      .slice(-MAX_LESSONS)
      .flatMap((text, index) => writer.formatField(index === 0 ? "Lessons" : "", truncateToLine(text, 240))),
    ...formatExcludedPaths(uncovered, writer),
    ...(settings ? formatCaveats(settings, writer) : []),
    ...writer.formatField("Stale", staleText, yellow),
    ...writer.formatField(
      "Older run",
      superseded ? "Shown as it ended. Its files may have changed since." : "",
      yellow,
    ),
  ];
}

function formatQuestion(question: PendingQuestion, writer: TerminalWriter): string[] {
  const fields = listQuestionFields(question).map(({ label, text, code }) => (code ? text : `${label}: ${text}`));
  return [
    ...writer.formatField("Question", joinParts(question.id, question.item), writer.colors.magenta),
    ...writer.formatQuote([question.text, ...fields].join("\n"), String, LABEL_WIDTH),
  ];
}

/** Commands are never truncated or wrapped, so that they can be copied. */
export function formatNextSteps(steps: NextStep[], { colors: { cyan, dim } }: TerminalWriter): string[] {
  const width = Math.max(...steps.map(([{ length }]) => (length > MAX_ALIGNED_COMMAND_CHARS ? 0 : length)));
  return steps.map(([command, purpose], index) => {
    const label = (index === 0 ? "Next" : "").padEnd(LABEL_WIDTH);
    return `${dim(label)}${cyan(command.padEnd(width))}  ${dim(`# ${purpose}`)}`;
  });
}
