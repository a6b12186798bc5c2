// What happens when an attempt fails: the recovery policy, parking, and resuming parked items.
import type { RecoveryStrategy } from "../core/events.ts";
import type { ApprovalRequest, CheckResult } from "../core/evidence.ts";
import { computeHash } from "../core/hash.ts";
import type { Item } from "../core/plan.ts";
import type { Stop } from "../core/stop.ts";
import type { ToolResult } from "../core/tool.ts";
import type { ItemRecord } from "../state/item-record.ts";
import { computeScore } from "../state/score.ts";
import type { WorkState } from "../state/work-state.ts";
import { getHint } from "../verify/feedback.ts";
import { listOtherGroups, runChecks } from "./checks.ts";
import { describePolicyStop } from "./external-effects.ts";
import type { RunLog, VerificationContext } from "./run.ts";
import type { RejectedWork } from "./submission.ts";
import { recordQuestion } from "./user-input.ts";
import { mergeUnfinishedWork, openWork, rollBack } from "./working-copies.ts";

/** Cheapest first. */
const STRATEGIES: RecoveryStrategy[] = ["error", "hint", "retry", "split", "escalate", "person"];
/** After this many turns without progress, the cheaper strategies are skipped. */
export const MAX_IDLE_TURNS = { beforeEscalation: 38, beforeParking: 54 };
/** A failure that differs from all earlier ones does not advance the policy, up to this many times. */
const MAX_DISTINCT_FAILURES = 8;
/** Two items conflict once the failure has alternated between their checks this many times. */
const MIN_CONFLICT_ALTERNATIONS = 3;
const MAX_RESUMES_BY_FILE_CHANGES = 3;

export interface RecoveryOptions {
  canSplit: boolean;
  canEscalate: boolean;
}

export type RecoveryAction =
  /** Return the feedback, and continue the session. */
  | { kind: "continue"; strategy?: "error" | "hint" }
  | { kind: "requestApproval"; request: ApprovalRequest }
  | { kind: "endSession"; stop: Stop };

export const isFailedAttempt = ({ reason }: Stop): boolean => reason === "stalled" || reason === "rejected";

/** A candidate that needs approval passes its checks, but must never become the best. */
export const scoreRejection = (item: Item, { evidence, approval }: RejectedWork): number =>
  approval ? 0 : computeScore(evidence.results.filter((result) => result.item === item.id));

/** Records `rejection`, applies the recovery action for it, and returns the result for the worker. */
export function handleRejection(
  { state, record }: RunLog,
  item: Item,
  rejection: RejectedWork,
  options: RecoveryOptions,
): ToolResult {
  const { evidence, rule, reason, feedback, failure, change, approval } = rejection;
  const itemRecord = state.work.getRecord(item);
  const isOwnFailure = failure?.item === item.id;
  if (isOwnFailure && failure.outcome !== "flaky" && (itemRecord.steps?.length ?? 0) > 1) {
    record({ type: "step.finished", item: item.id });
    return { text: "On to the next step.", stop: { reason: "done" } };
  }

  const previousBestScore = itemRecord.bestScore;
  record({
    type: "item.rejected",
    item: item.id,
    evidence: evidence.id,
    reason,
    fingerprint: approval?.changeHash ?? computeFingerprint(failure),
    score: scoreRejection(item, rejection),
    change,
    broke: isOwnFailure ? undefined : failure?.item,
    rule,
    approval,
  });
  const action = selectRecoveryAction(itemRecord, rejection, previousBestScore, options);
  switch (action.kind) {
    case "requestApproval": {
      const detail = requestApproval({ record }, item, action.request);
      return { text: "The change now waits for the user's approval.", stop: { reason: "waiting", detail } };
    }
    case "endSession":
      return { text: feedback, failed: true, stop: action.stop };
    case "continue": {
      if (action.strategy) record({ type: "ladder.climbed", item: item.id, rung: action.strategy, cause: reason });
      const hint = action.strategy === "hint" && failure ? `\n\nHint: ${getHint(failure)}` : "";
      return { text: feedback + hint, failed: true };
    }
  }
}

/** Hashes `failure` without the times, addresses and temporary paths that differ between runs of the same failure. */
function computeFingerprint(failure: CheckResult | undefined): string {
  const output = failure?.output.replace(/\d+\.\d+|\d+ ?m?s\b|\d\d:\d\d:\d\d|0x\w+|\/tmp\/\S+/g, "");
  return computeHash([failure?.check ?? "evaluator", failure?.reason, output]);
}

/** Selects the response to `rejection`, which is the last of `record.rejections`. */
function selectRecoveryAction(
  record: ItemRecord,
  { reason, failure, approval }: RejectedWork,
  previousBestScore: number,
  options: RecoveryOptions,
): RecoveryAction {
  const endSession = (stopReason: Stop["reason"], detail: string): RecoveryAction => ({
    kind: "endSession",
    stop: { reason: stopReason, detail },
  });
  const earlierRejections = record.rejections.slice(0, -1);
  if (approval && earlierRejections.some((earlier) => earlier.approval?.changeHash === approval.changeHash))
    return { kind: "requestApproval", request: approval };
  // A measurement that shows no gain ends one attempt at a metric.
  if (failure?.samples && "run" in failure.check && failure.check.metric?.reference)
    return endSession("rejected", reason);
  if (failure?.outcome === "flaky") {
    const detail = `A check is flaky: it both passed and failed on the same files (${reason}). Make it deterministic.`;
    return endSession("blocked", detail);
  }
  const conflict = describeItemConflict(record);
  if (conflict) return endSession("blocked", conflict);
  if (approval ? earlierRejections.length === 0 : isProgress(record, previousBestScore)) return { kind: "continue" };
  const strategy = selectStrategy(record, options);
  return strategy === "error" || strategy === "hint" ? { kind: "continue", strategy } : endSession("rejected", reason);
}

/** Whether the latest rejection has a better score than `previousBestScore`, or is a failure not seen before. */
function isProgress({ rejections, recoverySteps: climbs }: ItemRecord, previousBestScore: number): boolean {
  const latest = rejections.at(-1);
  const earlier = rejections.slice(0, -1);
  if (!latest || latest.score > previousBestScore) return true;
  if (earlier.length === 0) return false;

  // The first failure after a retry, a split or an escalation is always shown to the model.
  const step = climbs.at(-1);
  if (step && step.rung !== "error" && step.rung !== "hint" && earlier.every(({ seq }) => seq < step.seq)) return true;

  const comparable = earlier.filter(({ score }) => score >= previousBestScore);
  const fingerprints = new Set(comparable.map(({ fingerprint }) => fingerprint));
  return !fingerprints.has(latest.fingerprint) && fingerprints.size < MAX_DISTINCT_FAILURES;
}

/** Returns a message if the item's checks and another item's keep undoing each other. */
function describeItemConflict({ rejections, entered: { item: id } }: ItemRecord): string | undefined {
  const otherId = rejections.findLast(({ broke }) => broke)?.broke;
  const brokeOther = rejections.map(({ broke }) => broke === otherId);
  const alternationCount = brokeOther.filter((broke, index) => index > 0 && broke !== brokeOther[index - 1]).length;
  if (!otherId || alternationCount < MIN_CONFLICT_ALTERNATIONS) return undefined;
  return `The checks of "${id}" and "${otherId}" keep undoing each other. If "${id}" is meant to undo "${otherId}", give "${otherId}" milestone: true in the plan.`;
}

/** Returns the cheapest available strategy that comes after those which the item has used since its last progress. */
export function selectStrategy(record: ItemRecord, { canSplit, canEscalate }: RecoveryOptions): RecoveryStrategy {
  const { turnsSinceProgress, recoverySteps: climbs, steps, escalated } = record;
  if (turnsSinceProgress >= MAX_IDLE_TURNS.beforeParking) return "person";
  const lastStep = climbs.at(-1);
  const firstIndex = Math.max(
    lastStep ? STRATEGIES.indexOf(lastStep.rung) + 1 : 0,
    turnsSinceProgress >= MAX_IDLE_TURNS.beforeEscalation ? STRATEGIES.indexOf("escalate") : 0,
  );
  const isUnavailable: Partial<Record<RecoveryStrategy, boolean>> = {
    split: !canSplit || steps !== undefined,
    escalate: !canEscalate || escalated,
  };
  return STRATEGIES.slice(firstIndex).find((strategy) => !isUnavailable[strategy]) ?? "person";
}

/** After a session has ended with `stop`, rolls the item back for a retry or parks it. Call inside the run's queue. */
export async function recoverFromStop(context: VerificationContext, item: Item, stop: Stop): Promise<void> {
  const detail = stop.detail ?? stop.reason;
  if (stop.reason === "waiting") return parkItem(context, item, "blocked", detail);
  if (stop.reason === "blocked") return parkAndAsk(context, item, "blocked", detail);
  if (stop.reason === "policy") return parkAndAsk(context, item, "blocked", describePolicyStop(context.state, detail));
  if (!isFailedAttempt(stop)) return;

  const { recoverySteps: climbs, best, bestScore, hasRankedBest, rejections } = context.state.work.getRecord(item);
  const strategy = climbs.at(-1)?.rung;
  if (strategy === "retry" && best) await rollBack(context, item, best, "to try another way");
  if (strategy !== "person") return;
  const last = rejections.at(-1);
  if (best && hasRankedBest && last && !last.approval && last.score < bestScore)
    await rollBack(context, item, best, "to the best attempt");
  await parkAndAsk(context, item, "failed", `Every attempt failed. The last: ${detail}`);
}

/** Parks `item`, and asks the user to approve its last change if they could, and otherwise for guidance. */
export async function parkAndAsk(
  context: VerificationContext,
  item: Item,
  state: "blocked" | "failed",
  reason: string,
): Promise<void> {
  const { work } = context.state;
  const approval = work.getRecord(item).rejections.at(-1)?.approval;
  if (approval?.candidate === work.getItemTree(item))
    return parkItem(context, item, "blocked", requestApproval(context, item, approval));
  await parkItem(context, item, state, reason);
  const text = `${reason.replace(/(?<![.?!])$/, ".")} How should "${item.id}" go on?`;
  recordQuestion(context, { kind: "question", text });
}

/** Records that `item` waits for the user to approve `request`. Returns the reason for which it is parked. */
function requestApproval({ record }: Pick<RunLog, "record">, item: Item, request: ApprovalRequest): string {
  record({ type: "approval.requested", item: item.id, ...request });
  return `It needs your approval: ${request.reason}.`;
}

/**
 * Parks `item`. The unfinished work of a serial item is merged into the user's directory, unless it breaks checks that
 * the remaining items must pass. Call inside the run's queue.
 */
export async function parkItem(
  context: VerificationContext,
  item: Item,
  state: "blocked" | "failed",
  reason: string,
): Promise<void> {
  const { work } = context.state;
  const { start, changed, lane, pendingApproval } = work.getRecord(item);
  context.record({ type: "item.parked", item: item.id, state, reason });
  if (!start || (lane && !lane.serial) || changed.size === 0 || pendingApproval) return;
  const { candidate } = await openWork(context, item, true);
  const breaksOthers =
    work.getReadyItems().length > 0 &&
    !(await runChecks(context, listOtherGroups(context.state, item), candidate)).passed;
  if (breaksOthers) await rollBack(context, item, start, "because they break other checks");
  await mergeUnfinishedWork(context, item);
}

/** Resumes the parked items for which something has changed. Pass `restart` when a process opens the run. */
export function resumeParkedItems({ state, record }: RunLog, restart?: { hasNewSettings: boolean }): void {
  const { work } = state;
  const answers = [...state.questions.values()].filter(({ used, answeredAt }) => !used && answeredAt !== undefined);
  for (const { id } of work.plan.items) {
    const itemRecord = work.records.get(id);
    if (!itemRecord?.parked) continue;
    const { parked, lastSession, resumedAt, pendingApproval } = itemRecord;
    const isAnswered = answers.some(({ item, answeredAt = 0 }) => item === id && answeredAt > resumedAt);
    const wasRedirected = Math.max(work.planLoadedAt, state.steers.at(-1)?.seq ?? 0) > parked.seq;
    const hasUserActed = wasRedirected || consumeFileChange(work, itemRecord, parked.seq);
    const cause = pendingApproval ? "waiting" : (lastSession?.stop.reason ?? parked.state);
    // Before a restart, the user may have removed a blocker that Pawl cannot detect.
    const mayBeUnblocked = restart && (restart.hasNewSettings || cause === "blocked");
    if (isAnswered || (cause !== "policy" && (mayBeUnblocked || (hasUserActed && cause !== "waiting"))))
      record({ type: "item.resumed", item: id });
  }
}

/** For each item, the changed files that have resumed it in this process. */
const resumeTriggers = new WeakMap<ItemRecord, { paths: Set<string>; count: number }>();

/**
 * Whether a file changed after `parkedSeq` that has not resumed the item before. Without that limit, a growing or
 * rotating log would restart a parked item indefinitely.
 */
function consumeFileChange(work: WorkState, record: ItemRecord, parkedSeq: number): boolean {
  if (work.userChangedAt <= parkedSeq) return false;
  const triggers = resumeTriggers.get(record) ?? { paths: new Set(), count: 0 };
  resumeTriggers.set(record, triggers);
  const paths = [...work.userChanges].flatMap(([path, seq]) =>
    seq > parkedSeq && !triggers.paths.has(path) ? path : [],
  );
  if (paths.length === 0 || triggers.count >= MAX_RESUMES_BY_FILE_CHANGES) return false;
  for (const path of paths) triggers.paths.add(path);
  triggers.count += 1;
  return true;
}
