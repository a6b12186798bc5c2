// The loop of a `metric` item: a baseline, then one session for each attempt, which is kept or discarded.
import { isAbortedOutput } from "../core/diagnostics.ts";
import type { Evidence } from "../core/evidence.ts";
import { computeGain, computeMetricValue, formatChange, getMetricCheck, reachesTarget } from "../core/metric.ts";
import type { Item } from "../core/plan.ts";
import type { Stop } from "../core/stop.ts";
import { formatList } from "../core/text.ts";
import type { WorkState } from "../state/work-state.ts";
import type { CheckGroup } from "../verify/check-runner.ts";
import { recordAcceptance } from "./acceptance.ts";
import { createCheckGroup } from "./checks.ts";
import { isFailedAttempt, parkAndAsk, parkItem, recoverFromStop } from "./recovery.ts";
import type { RunLog, VerificationContext, Workers } from "./run.ts";
import { ensureServices } from "./services.ts";
import { saveCheckpoint } from "./tree.ts";

/** The number of consecutive discarded attempts that ends the item. */
const PLATEAU_LENGTH = 5;

/**
 * Whether each attempt at `item` must beat its best measurement. Once the value is good enough, as when the item is
 * repaired or reworked, the metric is an ordinary check.
 */
export function isOptimizing(work: WorkState, item: Item): boolean {
  const check = getMetricCheck(item);
  const { metric, accepted, reopened, rework } = work.getRecord(item);
  if (!check || !metric.best || accepted || reachesTarget(check.metric, metric.best.value)) return false;
  return !((reopened ?? rework) && beatsBaseline(work, item));
}

/** Whether `item` has a metric with no target, on which its kept attempts beat the baseline. */
function beatsBaseline(work: WorkState, item: Item): boolean {
  const check = getMetricCheck(item);
  const { baseline, best, lastKept } = work.getRecord(item).metric;
  if (!check || check.metric.target !== undefined || !baseline || !best || !lastKept) return false;
  return computeGain(check.metric, baseline.value, best.value) > 0;
}

/** Returns the checks of `item` that its next candidate must pass. */
export function createCandidateGroup(work: WorkState, item: Item): CheckGroup {
  const group = createCheckGroup(work, item);
  const check = getMetricCheck(item);
  const { best, bestResult } = work.getRecord(item).metric;
  if (!check || !best || !isOptimizing(work, item)) return group;
  const reference = { samples: best.samples, isComplete: !isAbortedOutput(bestResult?.output ?? "") };
  return { ...group, checks: [...item.checks.slice(0, -1), { ...check, metric: { ...check.metric, reference } }] };
}

/**
 * Measures the baseline of a metric item if the workspace has changed, and ends the item at a plateau. Returns whether
 * `item` needs a session, which is always true if it has no metric. Call inside the run's queue.
 */
export async function prepareMetricAttempt(
  context: VerificationContext,
  item: Item,
  workers: Workers,
): Promise<boolean> {
  const { state, record } = context;
  const { work } = state;
  if (!getMetricCheck(item)) return true;
  const itemRecord = work.getRecord(item);
  const { metric } = itemRecord;
  if (metric.best?.snapshot !== work.tree && !(await measureBaseline(context, item))) return false;
  if (metric.plateauLength < PLATEAU_LENGTH || !isOptimizing(work, item)) return true;

  const cause = `${PLATEAU_LENGTH} attempts in a row did not improve the metric`;
  if (workers.getEscalation && !itemRecord.escalated) {
    record({ type: "ladder.climbed", item: item.id, rung: "escalate", cause });
    return true;
  }
  if (!acceptImprovedMetric(context, item))
    await parkAndAsk(context, item, "failed", `${cause} (${describeProgress(work, item)})`);
  return false;
}

/** Measures the user's directory. Returns false if that ends the item, because it gives no number or meets the target. */
async function measureBaseline(context: VerificationContext, item: Item): Promise<boolean> {
  const { state, verifier, record } = context;
  const { tree: snapshot } = state.work;
  await ensureServices(context, snapshot);
  const evidence = await verifier.runChecks(snapshot, [{ item: item.id, checks: item.checks }]);
  verifier.recordEvidence("entry", evidence, item);
  const { samples, reason } = evidence.results.at(-1) ?? {};
  const { metric } = state.work.getRecord(item);
  if (!samples) {
    // The worker can repair a measurement that once worked.
    if (metric.best) return true;
    await parkItem(context, item, "blocked", `The metric has no baseline: ${reason}. Correct its command.`);
    return false;
  }
  const isFirst = !metric.best;
  const value = computeMetricValue(samples);
  record({ type: "metric.measured", item: item.id, outcome: "baseline", value, samples, snapshot });
  if (!isFirst || !evidence.passed) return true;
  verifier.recordEvidence("audit", evidence, item);
  const unprovenReason = "its metric met the target before the work";
  recordAcceptance(context, item, { evidence: evidence.id, summary: "Nothing to do.", unprovenReason });
  return false;
}

/** Records the attempt that `evidence` verified, and that has been merged, as the best so far. */
export function keepMetricAttempt(runLog: RunLog, item: Item, evidence: Evidence, summary: string): void {
  const { work } = runLog.state;
  const samples = evidence.results.findLast((result) => result.item === item.id)?.samples ?? [];
  runLog.record({
    type: "metric.measured",
    item: item.id,
    outcome: "kept",
    value: computeMetricValue(samples),
    samples,
    previous: work.getRecord(item).metric.best?.value,
    summary,
    snapshot: work.tree,
    evidence: evidence.id,
  });
  saveCheckpoint(runLog, "progress", `${item.id} improved`);
}

/**
 * After a session that ended with `stop`, discards its work unless another session is to continue it. `rejection` is
 * that of the session's last candidate. Call inside the run's queue.
 */
export async function discardMetricAttempt(
  context: VerificationContext,
  item: Item,
  stop: Stop,
  rejection?: { evidence: Evidence; summary: string; reason: string },
): Promise<void> {
  const { state, workingCopy, record } = context;
  const { work } = state;
  const { lane, metric } = work.getRecord(item);
  const endsItem = stop.reason === "blocked" && beatsBaseline(work, item);
  if (!isFailedAttempt(stop) && !endsItem) return recoverFromStop(context, item, stop);
  const samples = rejection?.evidence.results.findLast((result) => result.item === item.id)?.samples;
  const changedPaths = formatList(lane?.changes.map(({ path }) => path) ?? [], 3);
  await workingCopy.discardExcludedChanges();
  record({
    type: "metric.measured",
    item: item.id,
    outcome: "discarded",
    value: samples && computeMetricValue(samples),
    samples,
    previous: metric.best?.value,
    summary: rejection?.summary ?? (changedPaths ? `Changed ${changedPaths}` : "No change"),
    reason: rejection?.reason ?? stop.detail,
    snapshot: work.getItemTree(item),
  });
  if (endsItem) acceptImprovedMetric(context, item);
}

/** Accepts `item` on its last kept attempt if it has no target and beats its baseline. Returns whether it did. */
export function acceptImprovedMetric(runLog: RunLog, item: Item): boolean {
  const { work } = runLog.state;
  const evidence = work.getRecord(item).metric.lastKept?.evidence;
  if (!evidence || !isOptimizing(work, item) || !beatsBaseline(work, item)) return false;
  recordAcceptance(runLog, item, { evidence, summary: `Metric: ${describeProgress(work, item)}.`, proof: "metric" });
  return true;
}

function describeProgress(work: WorkState, item: Item): string {
  const { baseline, best } = work.getRecord(item).metric;
  const target = getMetricCheck(item)?.metric.target;
  const change = baseline && best ? formatChange(baseline.value, best.value) : "";
  return target === undefined ? change : `${change}; the target is ${target}`;
}
