import type { Spend } from "../../core/budget.ts";
import type { Handoff } from "../../core/events.ts";
import type { ApprovalRequest, Proof } from "../../core/evidence.ts";
import { describeCheck, type Item } from "../../core/plan.ts";
import type { Stop } from "../../core/stop.ts";
import { getMetricProgress, type MetricProgress } from "../../state/progress.ts";
import type { RunState } from "../../state/run-state.ts";
import type { ItemState } from "../../state/work-state.ts";

export type { ForeachProgress } from "../../state/progress.ts";
export type { ItemState, MetricProgress };

export interface ItemStatus {
  id: string;
  do: string;
  state: ItemState;
  /** A description of each check. */
  checks: string[];
  /** For one value of a `foreach` item: that item's id, and the value. */
  parent?: string;
  value?: string;
  metric?: MetricProgress;
  /** How the problem count of its failing check has changed, such as from 161 to 152 errors. */
  progress?: { from: number; to: number; unit: string };
  /** The worker's description of the accepted work. */
  summary?: string;
  /** The reasons given to `pawl reject`, oldest first. */
  reviewComments?: string[];
  /** Present if `state` is `verified`. */
  proof?: Proof;
  /** The change that waits for `pawl approve`. `state` is then `blocked`. */
  pendingApproval?: ApprovalRequest;
  /** Existing check files in which the accepted work changed or removed lines. */
  changedCheckFiles?: string[];
  /** Why it is unproven, suspended or reopened. */
  reason?: string;
  /** The user has answered its question or approved its change, so the next start continues it. */
  unblocked?: boolean;
  /** It was verified, but files have changed since. */
  stale?: boolean;
  /** The user changed its checks during the run. */
  checksChanged?: boolean;
  evidence?: string;
  commit?: string;
  /** Changed files that were not committed, and the error if the commit failed. */
  uncommitted?: { paths: string[]; problem?: string };
  sessions: number;
  turns: number;
  /** Its resource usage; present if it failed. */
  spent?: Spend;
  lastSession?: { stop: Stop; handoff: Handoff };
}

export const STALE_REASON = 'files have changed since its checks passed; "pawl verify" runs them again';

/** `filesChanged` is whether the workspace has changed since the checks last ran. */
export function getItemStatus(state: RunState, item: Item, filesChanged: boolean): ItemStatus {
  const { work } = state;
  const record = work.records.get(item.id);
  const { accepted, committed, parked, reopened, lastSession, reviewComments, pendingApproval } = record ?? {};
  const stale = filesChanged && work.getItemState(item) === "verified" && !item.milestone;
  const isUncommitted = committed && (committed.leftOut.length > 0 || committed.problem);
  const problemChanges = record?.rejections.flatMap(({ change }) => change ?? []) ?? [];
  const [firstChange, lastChange] = [problemChanges[0], problemChanges.at(-1)];
  const isAnswered = (sinceSeq: number): boolean =>
    [...state.questions.values()].some(({ item: id, answeredAt = 0 }) => id === item.id && answeredAt > sinceSeq);
  return {
    id: item.id,
    do: item.do,
    state: stale ? "unproven" : work.getItemState(item),
    checks: item.checks.map(describeCheck),
    parent: item.parent,
    value: item.value,
    metric: getMetricProgress(state, item),
    progress: firstChange && lastChange && { ...lastChange, from: firstChange.from },
    summary: accepted?.summary || undefined,
    reviewComments: reviewComments?.length ? reviewComments : undefined,
    proof: stale ? undefined : work.getProof(item),
    pendingApproval: pendingApproval && toApprovalRequest(pendingApproval),
    changedCheckFiles: accepted?.changedCheckFiles,
    reason: stale ? STALE_REASON : accepted ? work.getUnprovenReason(item) : (parked ?? reopened)?.reason,
    unblocked: (parked ? isAnswered(parked.seq) : record?.grantedApproval !== undefined) || undefined,
    stale: stale || undefined,
    checksChanged: work.changedChecks.has(item.id) || undefined,
    evidence: accepted?.evidence,
    commit: committed?.commit,
    uncommitted: isUncommitted ? { paths: committed.leftOut, problem: committed.problem } : undefined,
    sessions: record?.sessions ?? 0,
    turns: state.getItemSpending(item.id).turns,
    spent: parked?.state === "failed" ? state.getItemSpending(item.id).getTotal() : undefined,
    lastSession: lastSession && { stop: lastSession.stop, handoff: lastSession.handoff },
  };
}

function toApprovalRequest({ rule, reason, paths, changeHash, base, candidate }: ApprovalRequest): ApprovalRequest {
  return { rule, reason, paths, changeHash, base, candidate };
}
