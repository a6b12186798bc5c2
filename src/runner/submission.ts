// Takes a session's candidate through the verifier and the evaluator, and merges it if both accept it.
import type { ApprovalRequest, CheckResult, Evidence, ProblemChange, RejectionRule } from "../core/evidence.ts";
import { formatChange, getMetricCheck } from "../core/metric.ts";
import type { Item } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { formatList, truncateMiddle, truncateToLine } from "../core/text.ts";
import type { ToolResult } from "../core/tool.ts";
import { compareFailures } from "../state/score.ts";
import type { WorkState } from "../state/work-state.ts";
import { describeFailure } from "../verify/feedback.ts";
import { type Acceptance, describeOwner, type Rejection, type Verification } from "../verify/verifier.ts";
import { recordAcceptance } from "./acceptance.ts";
import { removeUnverifiedWork, runBaselineChecks, selectCandidateChecks } from "./checks.ts";
import { MAX_MERGE_ATTEMPTS } from "./merge.ts";
import { createCandidateGroup, isOptimizing, keepMetricAttempt } from "./metric.ts";
import type { Evaluation, VerificationContext } from "./run.ts";
import { ensureServices } from "./services.ts";
import { saveCheckpoint } from "./tree.ts";
import { describeConflicts, mergeWork, rebaseWork, resetWork } from "./working-copies.ts";

/** The part of a tool result that is reserved for text other than a check's output. */
const RESERVED_BYTES = 400;
const MAX_SUMMARY_BYTES = 500;

export interface Submission {
  /** The worker's description of the work. */
  summary: string;
  /** The size limit of the feedback. */
  maxBytes: number;
}

export interface RejectedWork {
  evidence: Evidence;
  rule: RejectionRule;
  /** One line, for the user. */
  reason: string;
  /** For the model. */
  feedback: string;
  failure?: CheckResult;
  /** How `failure` differs from the item's previous failure. */
  change?: ProblemChange;
  approval?: ApprovalRequest;
}

interface SubmissionServices {
  /** Returns what the user has said or changed that the worker has not been told. */
  drainUserUpdates(): string | undefined;
  evaluate(item: Item): Promise<Evaluation>;
}

/**
 * Verifies the working copy as the work for the item `itemId`. Returns a rejection, which the caller records, or else the
 * `result` for the worker. Call inside the run's queue.
 */
export async function verifySubmission(
  context: VerificationContext,
  itemId: string,
  submission: Submission,
  services: SubmissionServices,
  attempt = 1,
): Promise<RejectedWork | { result: ToolResult }> {
  const { state, verifier } = context;
  const { work } = state;
  const { base, candidate, conflicts } = await rebaseWork(context, { id: itemId });
  if (conflicts.length > 0) return { result: { text: `Not accepted. ${describeConflicts(conflicts)}`, failed: true } };
  await runBaselineChecks(context);
  await ensureServices(context, candidate);
  const item = work.item(itemId);
  if (!item) return { result: { text: "The user removed this item from the plan.", stop: { reason: "done" } } };
  const userUpdates = services.drainUserUpdates();
  if (userUpdates)
    return { result: { text: `Not checked yet. Act on this from the user, then call finish:\n${userUpdates}` } };

  const { lastFailure } = work.getRecord(item);
  const checks = { ...selectCandidateChecks(state, item), own: createCandidateGroup(work, item) };
  const unchangedTree = await removeUnverifiedWork(context, item, base);
  const verification = await verifier.verifyCandidate(item, unchangedTree, candidate, checks);
  const { evidence } = verification;
  const summary = truncateMiddle(submission.summary, MAX_SUMMARY_BYTES);
  const notice = await applyRestorations(context, item, candidate, verification);
  const reject = (rule: RejectionRule, reason: string, feedback: string): RejectedWork => ({
    evidence,
    rule,
    reason,
    feedback: notice + feedback,
  });
  if (verification.status === "rejected") {
    const { rule, approval } = verification;
    const failure = approval ? undefined : verification.failure;
    // A measurement's own reason has the value, and needs no command before it.
    const reason = (rule === "check" && failure?.samples && failure.reason) || verification.reason;
    const change = compareFailures(lastFailure, failure);
    const progress = change ? `${formatChange(change.from, change.to)} ${change.unit}. ` : "";
    const feedback = progress + describeRejection(verification, item, submission.maxBytes - RESERVED_BYTES);
    return { ...reject(rule, reason, feedback), failure, change, approval: approval && { ...approval, summary } };
  }
  const shortfall = await findMissingWork(context, item, unchangedTree, verification);
  if (shortfall) return reject("check", shortfall, `Not accepted: ${shortfall}.`);

  const { veto, stop } = await evaluateRubrics(work, item, services);
  if (stop) return { result: { text: `Not accepted. ${stop.detail ?? stop.reason}`, failed: true, stop } };
  if (veto !== undefined) {
    const feedback = `Not accepted. The checks pass, but a reviewer objects:\n${veto}`;
    return reject("evaluator", `The evaluator objects: ${truncateToLine(veto, 400)}`, feedback);
  }

  // The merge fails if the user changed one of the candidate's files during the checks.
  if (!(await mergeWork(context, item, verification.snapshot))) {
    if (attempt < MAX_MERGE_ATTEMPTS) return verifySubmission(context, itemId, submission, services, attempt + 1);
    const detail = `The work passes, but ${attempt} merges found that its files had changed in the workspace or cannot be replaced. Stop whatever writes them, and run again.`;
    return { result: { text: `Not accepted. ${detail}`, failed: true, stop: { reason: "blocked", detail } } };
  }
  recordVerifiedWork(context, item, verification, summary);
  return { result: { text: `${notice}Accepted.`, stop: { reason: "accepted" } } };
}

/** Resets the work to the tree that was verified, keeps `candidate` as a checkpoint, and returns a note for the model. */
async function applyRestorations(
  context: VerificationContext,
  item: Item,
  candidate: SnapshotId,
  { snapshot, denied, weakened }: Verification,
): Promise<string> {
  if (snapshot === candidate) return "";
  saveCheckpoint(context, "backup", "before protected files were restored", candidate);
  context.record({ type: "protection.restored", changes: await context.tree.snapshots.changes(snapshot, candidate) });
  await resetWork(context, item, snapshot);
  const deniedNote = `Pawl undid your changes to ${formatList(denied)}: they are protected, or outside this item's scope.\n`;
  const weakenedNote = `Pawl restored ${formatList(weakened)}: your version weakens the check, and the original passes.\n`;
  return (denied.length > 0 ? deniedNote : "") + (weakened.length > 0 ? weakenedNote : "");
}

function describeRejection({ reason, failure, approval }: Rejection, item: Item, maxBytes: number): string {
  if (!approval && failure) return `Not accepted. ${describeOwner(failure, item)}${describeFailure(failure, maxBytes)}`;
  const details = failure ? `\n${describeFailure(failure, maxBytes - reason.length)}` : "";
  return (
    `Not accepted: ${reason}. Undo that, and fix the code itself. If the task really requires this change, call finish ` +
    `again without changing anything, and the user will be asked to approve it.${details}`
  );
}

/** Returns why passing checks are not enough: a metric's gain and a rework must each come from a change since `base`. */
async function findMissingWork(
  { state: { work }, tree, workingCopy }: VerificationContext,
  item: Item,
  base: SnapshotId,
  { snapshot, proof }: Acceptance,
): Promise<string | undefined> {
  if (isOptimizing(work, item) && proof !== "check" && proof !== "approval")
    return "the value is as good without the change";
  const { rework, hasRunCommand } = work.getRecord(item);
  if (!rework || (await tree.snapshots.changes(base, snapshot)).length > 0) return undefined;
  const mayHaveOtherEffects =
    work.getRecord(item).acceptedPaths.size === 0 ||
    (hasRunCommand && (await workingCopy.listExcludedChanges()).length > 0);
  return mayHaveOtherEffects ? undefined : "the user rejected this work, and you have changed nothing";
}

/** Evaluates the item's rubric, and that of each earlier item whose files it changed. */
async function evaluateRubrics(work: WorkState, item: Item, { evaluate }: SubmissionServices): Promise<Evaluation> {
  const changedPaths = [...work.getRecord(item).changed];
  const isAffected = (other: Item): boolean =>
    changedPaths.some((path) => work.getRecord(other).acceptedPaths.has(path));
  for (const owner of [item, ...work.getLiveItems()]) {
    if (!owner.rubric || (owner !== item && !isAffected(owner))) continue;
    const { veto, stop } = await evaluate(owner);
    const prefix = owner === item ? "" : `The earlier item "${owner.id}" must still meet its rubric. `;
    if (stop || veto !== undefined) return { stop, veto: veto && prefix + veto };
  }
  return {};
}

/** Accepts the item, unless the work is one of several improvements of its metric. */
function recordVerifiedWork(context: VerificationContext, item: Item, acceptance: Acceptance, summary: string): void {
  const { work } = context.state;
  const { evidence, unprovenReason, changedCheckFiles } = acceptance;
  if (isOptimizing(work, item)) keepMetricAttempt(context, item, evidence, summary);
  if (isOptimizing(work, item)) return;
  const proof = acceptance.proof === "check" && getMetricCheck(item) ? "metric" : acceptance.proof;
  recordAcceptance(context, item, {
    evidence: evidence.id,
    summary,
    // Repairing a regression says nothing new about the item's own work.
    ...(work.getRecord(item).reopened ? {} : { proof, unprovenReason }),
    changedCheckFiles: changedCheckFiles.length > 0 ? changedCheckFiles : undefined,
  });
}
