import type { ForeachProgress, ItemState, ItemStatus, MetricProgress } from "../../api/records/item-status.ts";
import type { RunProgress } from "../../api/records/status.ts";
import type { Proof } from "../../core/evidence.ts";
import { formatChange, formatMetricValue } from "../../core/metric.ts";
import { sumBy } from "../../core/sum.ts";
import { formatCount, formatList } from "../../core/text.ts";
import { formatDuration, joinParts, selectByRank } from "./format.ts";
import {
  compactFields,
  type Field,
  formatChangedPaths,
  formatProblemChange,
  formatUncommitted,
  PROOFS,
} from "./labels.ts";

/** One row in any list of items. A `foreach` item is one row, with its values as `children`. */
export interface ItemRow {
  id: string;
  task: string;
  state: ItemState;
  proof?: Proof;
  commit?: string;
  /** A metric's best value, a `foreach` item's count and time left, or how a failing check has changed. */
  progress?: string;
  /** The finished fraction of a `foreach` item. */
  fraction?: number;
  /** What the user should know about the item. Every view shows these. */
  remarks: Field[];
  /** The record of the work. Only the reports and the page show these. */
  details: Field[];
  /** Whether `pawl reject` accepts the item. */
  isRejectable: boolean;
  metric?: MetricProgress;
  /** At most `MAX_CHILDREN` of the `childCount` values, the most urgent first. */
  children?: ItemRow[];
  childCount?: number;
  /** Changes whenever the item's diff or evidence may have. */
  version: string;
}

const MAX_CHILDREN = 200;
const MAX_LISTED_FAILURES = 5;

const URGENCY: Record<ItemState, number> = { active: 0, blocked: 0, failed: 0, unproven: 2, todo: 3, verified: 4 };

/** A `foreach` item has the first of these states that any of its values has. */
const STATE_PRECEDENCE: ItemState[] = ["active", "blocked", "failed", "todo", "unproven", "verified"];

export function createItemRows({ items, foreach }: RunProgress): ItemRow[] {
  const values = new Map(foreach.map(({ id }): [string | undefined, ItemStatus[]] => [id, []]));
  for (const item of items) values.get(item.parent)?.push(item);
  const groups = new Map(
    foreach.map((group): [string | undefined, ItemRow] => [group.id, createForeachRow(group, values.get(group.id))]),
  );
  // The values of a group are adjacent, and map to the same row.
  const rows = items.map((item) => groups.get(item.parent) ?? createItemRow(item));
  return [...new Set([...rows, ...groups.values()])];
}

/** Returns the `limit` rows that most need attention, in plan order. */
export const selectUrgentRows = (rows: ItemRow[], limit: number): ItemRow[] =>
  selectByRank(rows, limit, ({ state, remarks }) => Math.min(URGENCY[state], remarks.length > 0 ? 1 : Infinity));

const isRejectable = ({ evidence, pendingApproval }: ItemStatus): boolean => Boolean(evidence ?? pendingApproval);

function createItemRow(item: ItemStatus): ItemRow {
  const { id, state, proof, metric, progress, evidence, commit, turns, sessions, checks } = item;
  return {
    id,
    task: item.do,
    state,
    proof,
    commit: commit?.slice(0, 7),
    progress: metric ? formatMetricProgress(metric) : progress && formatProblemChange(progress),
    remarks: listRemarks(item),
    details: compactFields([
      { label: "Summary", text: item.summary },
      { label: "Proof", text: proof && `${proof} (${PROOFS[proof]})` },
      ...checks.map((text) => ({ label: "Check", text, code: true })),
      ...(evidence ? listReviewComments(item) : []),
      { label: "Evidence", text: evidence && joinParts(evidence, commit && `commit ${commit.slice(0, 10)}`) },
      { label: "Usage", text: sessions > 0 && `${formatCount(turns, "turn")} in ${formatCount(sessions, "session")}` },
    ]),
    isRejectable: isRejectable(item),
    metric,
    version: [state, evidence, turns, sessions, metric?.history.length, checks.join().length].join(),
  };
}

const listReviewComments = ({ reviewComments = [] }: ItemStatus): Field[] =>
  reviewComments.map((text) => ({ label: "Review comment", text }));

function listRemarks(item: ItemStatus): Field[] {
  const { reason, unblocked, uncommitted, checksChanged, changedCheckFiles = [], evidence, pendingApproval } = item;
  const isSubmitted = evidence || pendingApproval || unblocked || item.lastSession?.stop.reason === "accepted";
  const handoff = isSubmitted ? undefined : item.lastSession?.handoff;
  const { changed = [], interrupted = [], lastCheck, next } = handoff ?? {};
  return compactFields([
    { label: "Why", text: unblocked ? "You have responded. It continues when the run resumes." : reason },
    ...(evidence ? [] : listReviewComments(item).slice(-1)),
    { label: "Changed check files", text: formatList(changedCheckFiles, 20) },
    { label: "Note", text: checksChanged && "Its checks were changed during the run, so earlier evidence is void." },
    { label: "Left uncommitted", text: uncommitted && formatUncommitted(uncommitted) },
    { label: "Last session changed", text: formatChangedPaths(changed) },
    { label: "May have partly run", text: formatList(interrupted, 3) },
    { label: "Last check", text: lastCheck && `${lastCheck.check} → ${lastCheck.result}` },
    { label: "Model's next step", text: next },
  ]);
}

/** Formats as "161 → 152 (target 0) · 3 of 7 attempts kept". */
function formatMetricProgress({ baseline, best, target, history }: MetricProgress): string | undefined {
  if (baseline === undefined || best === undefined) return undefined;
  const attempts = history.filter(({ outcome }) => outcome !== "baseline");
  const keptCount = attempts.filter(({ outcome }) => outcome === "kept").length;
  const value = best === baseline ? `baseline ${formatMetricValue(best)}` : formatChange(baseline, best);
  return joinParts(
    target === undefined ? value : `${value} (target ${formatMetricValue(target)})`,
    attempts.length > 0 && `${keptCount} of ${formatCount(attempts.length, "attempt")} kept`,
  );
}

function createForeachRow({ id, do: task, total, remainingMs }: ForeachProgress, values: ItemStatus[] = []): ItemRow {
  const countState = (state: ItemState): number => sumBy(values, (value) => Number(value.state === state));
  const state = STATE_PRECEDENCE.find((candidate) => countState(candidate) > 0) ?? "todo";
  const proofs = new Set(values.map(({ proof }) => proof));
  const proof = proofs.size === 1 ? values[0]?.proof : undefined;
  const otherCounts = (["unproven", "blocked", "failed"] as const).map(
    (other) => countState(other) > 0 && `${countState(other)} ${other}`,
  );
  const failures = values.filter(({ reason, stale }) => reason && !stale);
  const changedCheckFiles = new Set(values.flatMap((value) => value.changedCheckFiles ?? []));
  const turns = sumBy(values, (value) => value.turns);
  const progress = joinParts(
    `${countState("verified")}/${total} verified`,
    ...otherCounts,
    remainingMs !== undefined && `about ${formatDuration(Math.max(1000, remainingMs))} left`,
  );
  return {
    id,
    task,
    state,
    proof,
    progress,
    fraction: total === 0 ? 0 : 1 - (countState("todo") + countState("active")) / total,
    remarks: compactFields([
      ...failures
        .slice(0, MAX_LISTED_FAILURES)
        .map(({ state, value, reason }) => ({ label: `Value ${state}`, text: `${value}: ${reason}` })),
      { label: "More", text: formatList(failures.slice(MAX_LISTED_FAILURES).map(({ value = "" }) => value)) },
      { label: "Changed check files", text: formatList([...changedCheckFiles], 20) },
    ]),
    details: compactFields([
      { label: "Proof", text: proof && `${proof} (${PROOFS[proof]})` },
      { label: "First check", text: values[0]?.checks[0], code: true },
      { label: "Usage", text: turns > 0 && `${formatCount(turns, "turn")} for ${formatCount(total, "value")}` },
    ]),
    isRejectable: values.some(isRejectable),
    children: values
      .toSorted((a, b) => URGENCY[a.state] - URGENCY[b.state])
      .slice(0, MAX_CHILDREN)
      .map(createItemRow),
    childCount: total,
    version: [turns, countState("verified")].join(),
  };
}
