import type { RunStatus } from "../../api/records/status.ts";
import { toCanonicalJson } from "../../core/hash.ts";
import type { Question } from "../../core/question.ts";
import { formatCount, formatList, mapStrings, truncateToLine } from "../../core/text.ts";
import { escapeControls, sanitizeData } from "../safe-text.ts";
import {
  formatAmount,
  formatCacheHitRate,
  formatCounts,
  formatDollars,
  formatDuration,
  formatLocalTime,
  formatTimeRange,
  joinParts,
} from "./format.ts";
import { createItemRows, type ItemRow } from "./item-rows.ts";
import { compactFields, type Field, formatTitle, type Note, OUTCOMES, RUNNING } from "./labels.ts";
import { getNextSteps, type NextStep } from "./next-steps.ts";

/** What every view shows of a run. It is derived from the status alone. */
export interface RunSummary {
  /** The first line of `goal`, shortened. */
  title: string;
  goal: string;
  /** The outcome and its reason, or the current activity. */
  headline: Note;
  /** The start and end times. */
  timeRange?: string;
  stats: Stat[];
  questions: PendingQuestion[];
  approvals: PendingApproval[];
  rows: ItemRow[];
  nextSteps: NextStep[];
}

export interface Stat {
  label: string;
  value: string;
  detail: string;
}

/** A question or a tool call that waits for `pawl reply`. */
export interface PendingQuestion extends Note, Pick<Question, "kind"> {
  id: string;
  choices: string[];
  /** The arguments of the call that the question is about. Both names and values are untrusted. */
  args: [name: string, value: string][];
}

/** A change that waits for `pawl approve`. */
export interface PendingApproval extends Note {
  item: string;
  changeHash: string;
  /** The files that need the approval. */
  paths: string[];
}

const MAX_REASON_CHARS = 1500;

export const QUESTION_TITLES: Record<Question["kind"], string> = {
  question: "Question",
  approval: "Tool approval",
  outcome: "Unknown outcome",
};

/** Strips control characters. In questions they are escaped instead, so that the user sees all that they approve. */
export const sanitizeStatus = (status: RunStatus): RunStatus => ({
  ...sanitizeData(status),
  waiting: mapStrings(status.waiting, escapeControls),
});

/** `status` must be sanitized and redacted. */
export function summarizeRun(status: RunStatus): RunSummary {
  const { goal, startedAt, endedAt, outcome, live, waiting, items } = status;
  const rows = createItemRows(status);
  return {
    title: formatTitle(goal),
    goal,
    headline: createHeadline(status, rows),
    timeRange: startedAt && (outcome || live) ? formatTimeRange(startedAt, endedAt) : undefined,
    stats: createStats(status),
    questions: waiting.map(({ id, item, kind, choices = [], ...question }) => ({
      ...describeQuestion(question),
      title: QUESTION_TITLES[kind],
      severity: "warn",
      id,
      item,
      kind,
      choices,
    })),
    approvals: items.flatMap(({ id, pendingApproval }) =>
      pendingApproval
        ? {
            title: "Approval needed",
            severity: "warn" as const,
            item: id,
            text: pendingApproval.reason.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()),
            fields: compactFields([{ label: "Files", text: formatList(pendingApproval.paths, 20) }]),
            changeHash: pendingApproval.changeHash,
            paths: pendingApproval.paths,
          }
        : [],
    ),
    rows,
    nextSteps: getNextSteps(status),
  };
}

/** Moves the JSON arguments of a call out of the question's `text`, into one entry each. */
export function describeQuestion({ text, call }: Omit<Question, "kind">): Pick<PendingQuestion, "text" | "args"> {
  if (!call) return { text, args: [] };
  const args = Object.entries(call.args).map(([name, value]): [string, string] => [
    escapeControls(name),
    typeof value === "string" ? value : JSON.stringify(value, undefined, 2),
  ]);
  return { text: text.replace(` ${toCanonicalJson(call.args)}`, ""), args };
}

/** Returns the arguments and choices of `question`, for views that have no input controls. */
export const listQuestionFields = ({ args, choices, kind }: PendingQuestion): Field[] =>
  compactFields([
    ...args.map(([name, value]) => ({ label: "Argument", text: `${name}: ${value}`, code: true })),
    { label: "Choices", text: kind !== "approval" && choices.join(" / ") },
  ]);

function createHeadline(status: RunStatus, rows: ItemRow[]): Note {
  const { live, outage, outcome, reason = "", items, waiting } = status;
  if (outage) {
    const since = formatLocalTime(outage.since).slice(11);
    return { title: "Retrying", severity: "bad", text: `Model server unavailable since ${since}: ${outage.reason}` };
  }
  if (live && waiting.length > 0) return { ...RUNNING, severity: "warn", text: "Waiting for your answer." };
  const activeIds = rows.filter(({ state }) => state === "active").map(({ id }) => id);
  if (live) return { ...RUNNING, text: activeIds.length > 0 ? `Working on ${formatList(activeIds)}.` : "Working." };
  if (!outcome) return { title: "Planned", severity: "plain", text: "Not started." };
  if (outcome === "needsPerson") {
    const pendingIds = items.filter(({ pendingApproval }) => pendingApproval).map(({ id }) => id);
    if (waiting.length > 0) return { ...OUTCOMES[outcome], text: "Waiting for your answer." };
    if (pendingIds.length > 0)
      return { ...OUTCOMES[outcome], text: `Waiting for your approval of ${formatList(pendingIds)}.` };
    if (items.some(({ unblocked }) => unblocked))
      return { title: "Answered", severity: "warn", text: "Resume the run to continue." };
  }
  return { ...OUTCOMES[outcome], text: truncateToLine(reason || outcome, MAX_REASON_CHARS) };
}

function createStats(status: RunStatus): Stat[] {
  const { items, changes, spent, usage } = status;
  const otherStates = items.map(({ state }) => state).filter((state) => state !== "verified");
  const tokens = `${formatAmount(spent.tokens)} tokens`;
  const isPaid = spent.cost > 0;
  return [
    {
      label: "Verified",
      value: `${items.length - otherStates.length} of ${formatCount(items.length, "item")}`,
      detail: formatCounts(otherStates),
    },
    {
      label: "Changed",
      value: formatCount(changes.length, "file"),
      detail: formatCounts(changes.map(({ kind }) => kind)),
    },
    {
      label: "Cost",
      value: isPaid ? formatDollars(spent.cost) : tokens,
      detail: joinParts(
        isPaid && tokens,
        formatDuration(spent.ms),
        formatCount(spent.turns, "turn"),
        formatCacheHitRate(usage),
      ),
    },
    { label: "Action needed", ...getRequiredAction(status) },
  ];
}

function getRequiredAction({ items, waiting, live, outage, outcome }: RunStatus): Omit<Stat, "label"> {
  const request = (verb: string, noun: string, ids: string[]): Omit<Stat, "label"> => ({
    value: `${verb} ${formatCount(ids.length, noun)}`,
    detail: formatList([...new Set(ids)], 3),
  });
  const askingIds = waiting.map(({ item }) => item ?? "the run");
  const pendingIds = items.filter(({ pendingApproval }) => pendingApproval).map(({ id }) => id);
  const reviewIds = items
    .filter(({ state, unblocked }) => ["unproven", "blocked", "failed"].includes(state) && !unblocked)
    .map(({ id }) => id);
  if (outage) return { value: "Check the server", detail: "requests to the model are failing" };
  if (askingIds.length > 0) return request("Answer", "question", askingIds);
  if (pendingIds.length > 0) return request("Review", "change", pendingIds);
  if (reviewIds.length > 0) return request("Review", "item", reviewIds);
  if (live || outcome === "verified" || outcome === "unproven") return { value: "None", detail: "" };
  const remainingCount = items.filter(({ state }) => state !== "verified").length;
  return { value: "Resume the run", detail: remainingCount > 0 ? `${formatCount(remainingCount, "item")} left` : "" };
}
