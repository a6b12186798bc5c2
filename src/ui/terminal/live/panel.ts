import type { RunProgress } from "../../../api/records/status.ts";
import { sumBy } from "../../../core/sum.ts";
import { sanitizeData, sanitizeText } from "../../safe-text.ts";
import {
  formatAmount,
  formatDuration,
  formatProgressBar,
  formatSpend,
  joinParts,
  selectByRank,
} from "../../view-model/format.ts";
import { createItemRows } from "../../view-model/item-rows.ts";
import { formatItemLines, formatStateCounts } from "../item-lines.ts";
import type { TerminalWriter } from "../writer.ts";
import type { Action, Activity } from "./activity.ts";

const SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MAX_ITEMS = 6;
const MAX_ACTIONS = 4;
const STREAMED_ROWS = 3;

/** The part of the panel that comes from the ledger. */
export interface PanelProgress {
  itemLines: string[];
  spending: string;
}

/** Formats the bottom of the live view: the model's streamed text, the current actions, the items and the usage. */
export function formatPanel(
  { actions, context }: Activity,
  { itemLines = [], spending }: Partial<PanelProgress>,
  writer: TerminalWriter,
): string[] {
  const shownActions = [...actions].slice(0, MAX_ACTIONS);
  const streamed = shownActions.findLast(([, action]) => action.streamed)?.[1].streamed;
  const contextUsage =
    context &&
    `${formatProgressBar(context.tokens / context.window, 10)} ${formatAmount(context.tokens)}/${formatAmount(context.window)}`;
  return [
    ...(streamed ? formatStreamed(streamed, itemLines.length > 0 ? STREAMED_ROWS : writer.height - 8, writer) : []),
    ...shownActions.map(([item, action]) => formatAction(action, shownActions.length > 1 ? item : undefined, writer)),
    "",
    ...itemLines,
    joinParts(contextUsage && `${writer.colors.dim("context")} ${contextUsage}`, spending),
  ];
}

export const formatProgress = (progress: RunProgress, writer: TerminalWriter): PanelProgress => ({
  itemLines: progress.items.length > 0 ? formatItems(progress, writer) : [],
  spending: formatSpend(progress.spent, progress.settings?.budget.run),
});

function formatStreamed(
  { kind, text }: NonNullable<Action["streamed"]>,
  maxRows: number,
  writer: TerminalWriter,
): string[] {
  const rowCount = Math.max(1, maxRows);
  const tail = sanitizeText(text).trim().split("\n").slice(-rowCount).join("\n");
  return tail ? writer.formatQuote(tail, kind === "reasoning" ? writer.colors.dim : String).slice(-rowCount) : [];
}

function formatAction({ label, since }: Action, item: string | undefined, { colors }: TerminalWriter): string {
  const now = Date.now();
  const spinner = colors.cyan(SPINNER_FRAMES.charAt(Math.floor(now / 100) % SPINNER_FRAMES.length));
  return `  ${spinner} ${colors.dim(formatDuration(now - since))} ${joinParts(item && sanitizeText(item), label)}`;
}

/** Of a long plan, shows the active items, then the blocked and failed ones, then those nearest to the current one. */
function formatItems(progress: RunProgress, writer: TerminalWriter): string[] {
  const { items } = progress;
  const rows = createItemRows(progress);
  const states = rows.map(({ state }) => state);
  const currentIndex = states.indexOf(states.includes("active") ? "active" : "todo");
  const shownRows = selectByRank(rows, Math.min(MAX_ITEMS, Math.floor(writer.height / 4)), ({ state }, index) => {
    if (state === "active") return 0;
    return state === "blocked" || state === "failed" ? 1.5 : Math.abs(index - currentIndex - 0.25);
  });
  const acceptedCount = sumBy(items, ({ evidence }) => Number(evidence !== undefined));
  const bar = formatProgressBar(acceptedCount / items.length, 10);
  return [
    ...formatItemLines(sanitizeData(shownRows), writer),
    `${writer.colors.dim("items  ")} ${bar} ${formatStateCounts(items, writer)}`,
  ];
}
