import { createUsageError } from "../core/errors.ts";
import type { Evidence } from "../core/evidence.ts";
import { getMetricCheck } from "../core/metric.ts";
import type { Item } from "../core/plan.ts";
import { formatCount, formatList } from "../core/text.ts";
import { computeChecksHash, type WorkState } from "../state/work-state.ts";
import { createPathMatcher } from "../verify/tree.ts";
import { createCheckGroup, getFailures, removeUnverifiedWork, runChecks, selectCandidateChecks } from "./checks.ts";
import { expandItem } from "./foreach.ts";
import type { RunOutcome } from "./outcome.ts";
import { runRegressionChecks } from "./regression.ts";
import type { VerificationContext } from "./run.ts";
import { ensureServices } from "./services.ts";

const MAX_ATTEMPTS = 3;

type PlanVerification = RunOutcome & { evidence: Evidence };

/** Runs all of the plan's checks on the workspace, and records any regression. */
export async function verifyTree(context: VerificationContext): Promise<PlanVerification> {
  await context.tree.sync(context);
  for (let attempt = 1; ; attempt += 1) {
    const verification = await verifySnapshot(context);
    const snapshot = await context.tree.sync(context);
    const changes = await context.tree.snapshots.changes(verification.evidence.snapshot, snapshot);
    const isServiceData = createPathMatcher(context.state.work.plan.services.flatMap(({ writes = [] }) => writes));
    if (changes.every(({ path }) => isServiceData(path)) || verification.outcome !== "verified") return verification;
    if (attempt < MAX_ATTEMPTS) continue;
    const reason = "The files keep changing while the checks run. Stop whatever writes here, and verify again.";
    return { ...verification, outcome: "unproven", reason };
  }
}

async function verifySnapshot(context: VerificationContext): Promise<PlanVerification> {
  if (context.state.work.plan.items.length === 0)
    throw createUsageError(
      "The run has no plan with items, so there is nothing to verify. Name a plan, or run one first.",
    );
  await ensureServices(context);
  const { work } = context.state;
  for (const { id, foreach } of work.records.size === 0 ? work.plan.items : [])
    if (foreach) await expandItem(context, id, foreach);
  const items = work.plan.items.filter((item, index) => !isPastMilestone(work, item, index));
  const evidence = await runChecks(context, [
    ...items.filter((item) => !lacksBaseline(work, item)).map((item) => createCheckGroup(work, item)),
    createCheckGroup(work),
  ]);
  // A pass of changed checks must not renew the evidence that was recorded for the old ones.
  if (!evidence.passed || !items.some((item) => work.records.get(item.id)?.verifiedWork && hasNewChecks(work, item)))
    await runRegressionChecks(context);

  const pending = items.filter(({ id }) => work.records.get(id)?.pendingApproval).map(({ id }) => id);
  if (pending.length > 0)
    return { outcome: "needsPerson", reason: `Waiting for "pawl approve": ${formatList(pending)}.`, evidence };
  const failing = [...new Set(getFailures(evidence).map(({ item }) => item ?? "a guard"))];
  if (failing.length > 0) return { outcome: "unfinished", reason: `Failing: ${formatList(failing)}.`, evidence };
  const rejected = items.filter(({ id }) => work.records.get(id)?.rework).map(({ id }) => id);
  if (rejected.length > 0)
    return { outcome: "unfinished", reason: `Rejected, and not redone yet: ${formatList(rejected)}.`, evidence };
  const unprovenReasons: string[] = [];
  for (const item of items) {
    const reason = findUnprovenReason(work, item) ?? (await verifyUnfinishedWork(context, item));
    if (reason) unprovenReasons.push(reason);
  }
  if (unprovenReasons.length > 0)
    return { outcome: "unproven", reason: `${formatList(unprovenReasons, 3)}.`, evidence };
  const milestoneCount = work.plan.items.length - items.length;
  const milestones = milestoneCount > 0 ? ` Not checked again: ${formatCount(milestoneCount, "milestone")}.` : "";
  return {
    outcome: "verified",
    reason: `${formatCount(items.length, "item")} verified on the present tree.${milestones}`,
    evidence,
  };
}

/** Returns why the unfinished work that `item` left in the workspace is no proof, although its checks pass. */
async function verifyUnfinishedWork(context: VerificationContext, item: Item): Promise<string | undefined> {
  const { state, verifier } = context;
  const { tree, records } = state.work;
  const base = records.has(item.id) ? await removeUnverifiedWork(context, item, tree) : tree;
  if (base === tree) return undefined;
  const verification = await verifier.verifyCandidate(item, base, tree, selectCandidateChecks(state, item));
  const reason = verification.status === "rejected" ? verification.reason : verification.unprovenReason;
  return reason && `${item.id} is unproven: ${reason}`;
}

/** Without a ledger, a milestone counts as complete if another item follows it. */
function isPastMilestone(work: WorkState, item: Item, index: number): boolean {
  if (!item.milestone) return false;
  if (work.records.size === 0) return index < work.plan.items.length - 1;
  return work.getItemState(item) === "verified" && !hasNewChecks(work, item);
}

const hasNewChecks = (work: WorkState, item: Item): boolean =>
  work.records.get(item.id)?.entered.checksHash !== computeChecksHash(item);

function lacksBaseline(work: WorkState, item: Item): boolean {
  const metric = getMetricCheck(item)?.metric;
  return metric !== undefined && metric.target === undefined && !work.records.get(item.id)?.metric.baseline;
}

/** Returns why passing checks do not prove `item`, or undefined if they do. */
function findUnprovenReason(work: WorkState, item: Item): string | undefined {
  const hasLedger = work.records.size > 0;
  const changed = hasLedger && hasNewChecks(work, item);
  const unreviewed = hasLedger && item.rubric && !work.isAccepted(item.id);
  const reason =
    (item.foreach ? "its foreach has no values yet" : undefined) ??
    (lacksBaseline(work, item) ? "its metric has no target, and no baseline to compare with" : undefined) ??
    work.getUnprovenReason(item) ??
    (changed ? "its checks are new, and were never seen to fail" : undefined) ??
    (unreviewed ? "the evaluator has not passed it" : undefined);
  return reason && `${item.id} is unproven: ${reason}`;
}
