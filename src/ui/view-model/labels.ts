// The types and display text that the terminal, the reports and the page share.
import type { ItemState } from "../../api/records/item-status.ts";
import type { Outcome } from "../../core/errors.ts";
import type { RecoveryStrategy } from "../../core/events.ts";
import type { ProblemChange, Proof } from "../../core/evidence.ts";
import { formatChange } from "../../core/metric.ts";
import type { FileChange } from "../../core/snapshot.ts";
import type { StopReason } from "../../core/stop.ts";
import { formatCount, formatList, truncateToLine } from "../../core/text.ts";

/** Each view maps a severity to a colour. */
export type Severity = "good" | "warn" | "bad" | "busy" | "plain";

export interface StatusLabel {
  title: string;
  severity: Severity;
}

/** A labelled value. `label` is Pawl's own text; `text` is untrusted. */
export interface Field {
  label: string;
  text: string;
  /** Render `text` as code. */
  code?: boolean;
}

/** One entry of a list in a report. `title` is Pawl's own text; `item` and `text` are untrusted. */
export interface Note extends StatusLabel {
  item?: string;
  text: string;
  fields?: Field[];
}

const MAX_TITLE_CHARS = 120;

export const RUNNING: StatusLabel = { title: "Running", severity: "busy" };

export const OUTCOMES: Record<Outcome, StatusLabel> = {
  verified: { title: "Verified", severity: "good" },
  unproven: { title: "Unproven", severity: "warn" },
  unfinished: { title: "Unfinished", severity: "bad" },
  needsPerson: { title: "Blocked", severity: "warn" },
  interrupted: { title: "Stopped", severity: "warn" },
  machineFailed: { title: "Failed", severity: "bad" },
  badInput: { title: "Bad input", severity: "bad" },
};

export const STATES: Record<ItemState, { symbol: string; severity: Severity }> = {
  verified: { symbol: "✓", severity: "good" },
  unproven: { symbol: "?", severity: "warn" },
  active: { symbol: "▸", severity: "busy" },
  blocked: { symbol: "!", severity: "warn" },
  failed: { symbol: "✗", severity: "bad" },
  todo: { symbol: "○", severity: "plain" },
};

export const PROOFS: Record<Proof, string> = {
  check: "the checks fail without this change and pass with it",
  "new-tests": "the added tests fail without this change and pass with it",
  refactor: "the original tests pass before and after this change",
  metric: "the measured value improved",
  approval: "the checks pass with a change that the user approved",
};

export const STOP_REASONS: Record<StopReason, StatusLabel> = {
  accepted: { title: "accepted", severity: "good" },
  done: { title: "done", severity: "plain" },
  context: { title: "context full", severity: "plain" },
  turns: { title: "turn limit", severity: "plain" },
  rejected: { title: "rejected", severity: "bad" },
  stalled: { title: "stalled", severity: "bad" },
  blocked: { title: "blocked", severity: "warn" },
  waiting: { title: "needs input", severity: "warn" },
  budget: { title: "over budget", severity: "warn" },
  policy: { title: "policy stop", severity: "bad" },
  unavailable: { title: "unavailable", severity: "bad" },
  interrupted: { title: "interrupted", severity: "warn" },
  crashed: { title: "crashed", severity: "bad" },
};

/** `error` has no message: it only shows the model its failure, which the rejection already reports. */
export const RECOVERY_MESSAGES: Record<RecoveryStrategy, string | undefined> = {
  error: undefined,
  hint: "Giving the model a hint.",
  retry: "Retrying in a fresh context, from the best state so far.",
  split: "Splitting the item into steps.",
  escalate: "Escalating to the stronger model.",
  person: "No recovery strategy is left.",
};

/** Describes when a control message takes effect. */
export const formatDelivery = (live: boolean): string =>
  live ? "Sent to the running process." : "Saved. It takes effect when you resume the run.";

/** Returns the first line of `goal`, shortened for a heading. A chat has no goal. */
export const formatTitle = (goal: string): string =>
  truncateToLine(goal.trim().split("\n", 1)[0] ?? "", MAX_TITLE_CHARS) || "Chat";

/** Formats as "161 → 152 errors". */
export const formatProblemChange = ({ from, to, unit }: ProblemChange): string =>
  `${formatChange(from, to)} ${unit}`.trim();

export const formatChangedPaths = (changes: FileChange[]): string => formatList(changes.map(({ path }) => path));

export function formatChanges(changes: FileChange[]): string {
  const names = changes.map(({ path, kind }) => (kind === "changed" ? path : `${path} (${kind})`));
  return changes.length === 0 ? "nothing" : `${formatCount(changes.length, "file")}: ${formatList(names)}`;
}

export const formatUncommitted = ({ paths, problem }: { paths: string[]; problem?: string }): string =>
  problem ??
  `${formatList(paths)} (contains your uncommitted changes or a secret, needs a git filter, or is in a submodule)`;

/** Returns the candidates that have text. */
export const compactFields = (fields: (Omit<Field, "text"> & { text?: string | false })[]): Field[] =>
  fields.flatMap(({ text, ...field }) => (text ? { ...field, text } : []));
