// Reruns the checks of accepted items: in batches, so that their total cost grows linearly with the plan.
import type { EventOf } from "../core/events.ts";
import type { CheckResult } from "../core/evidence.ts";
import type { Item } from "../core/plan.ts";
import { sumBy } from "../core/sum.ts";
import type { RunState } from "../state/run-state.ts";
import { computeChecksHash, type WorkState } from "../state/work-state.ts";
import { summarizeResult } from "../verify/feedback.ts";
import { recordAcceptance } from "./acceptance.ts";
import { createCheckGroup, getFailures, needsBatching, removeUnverifiedWork } from "./checks.ts";
import type { RunLog, VerificationContext } from "./run.ts";
import { saveCheckpoint } from "./tree.ts";

type Checkpoint = EventOf<"checkpoint.saved">;

/** In a larger plan, a batch of regression checks takes about this share of the time since the last batch. */
const BATCH_TIME_SHARE = 0.1;

/** Returns one item for each distinct set of checks. Items with the same checks share one execution. */
const getDistinctGroups = (items: Item[]): Item[] => [
  ...new Map(items.map((item) => [computeChecksHash(item), item])).values(),
];

/** Tracks the acceptances since every live check last ran. */
export class RegressionBatch {
  /** One for each acceptance that skipped some regression checks. */
  checkpoints: Checkpoint[] = [];
  #startedAt = performance.now();

  /** Call after `itemId` is accepted, or has had an improvement kept. */
  add({ work, checkpoints }: RunState, itemId: string): void {
    const { snapshot } = work.getRecord({ id: itemId }).verifiedWork ?? {};
    const checkpoint = checkpoints.findLast((saved) => saved.item === itemId && saved.snapshot === snapshot);
    if (checkpoint && needsBatching(work.getLiveItems().filter(({ id }) => id !== itemId)))
      this.checkpoints.push(checkpoint);
  }

  /** A pending batch is due once its measured cost is affordable, and always before the run ends. */
  isDue(work: WorkState): boolean {
    if (this.checkpoints.length === 0) return false;
    if (work.getReadyItems().length === 0) return true;
    const results = getDistinctGroups(work.getLiveItems()).flatMap(({ id }) => work.getRecord({ id }).lastResults);
    return sumBy(results, ({ ms }) => Math.max(1, ms)) <= BATCH_TIME_SHARE * (performance.now() - this.#startedAt);
  }

  reset(): void {
    this.checkpoints = [];
    this.#startedAt = performance.now();
  }
}

/**
 * Runs the checks of accepted and reopened items on the user's directory. Reopens those that fail, and accepts those
 * that pass again. `checkpoints` are the acceptances that may have caused a failure, oldest first.
 */
export async function runRegressionChecks(context: VerificationContext, checkpoints: Checkpoint[] = []): Promise<void> {
  const { state, verifier } = context;
  const { work } = state;
  const liveItems = work.getLiveItems();
  const reopenedItems = work.plan.items.filter(({ id }) => work.records.get(id)?.reopened);
  if (!work.plan.items.some(({ id }) => work.isAccepted(id)) && reopenedItems.length === 0) return;

  const groups = [...liveItems, ...reopenedItems, undefined].map((item) => createCheckGroup(work, item));
  const evidence = await verifier.runChecks(work.tree, groups);
  verifier.recordEvidence("audit", evidence);
  const failures = new Map(getFailures(evidence).map((failure) => [failure.item, failure]));
  const brokenItems = liveItems.filter(({ id }) => failures.has(id));
  const firstFailures = await bisectFailures(context, brokenItems, checkpoints);
  for (const item of brokenItems) reopenItem(context, item, failures.get(item.id), firstFailures.get(item));

  const guardFailure = failures.get(undefined);
  // With no item left to work on, one must be reopened to fix the guard.
  if (guardFailure && work.isComplete()) reopenItem(context, work.plan.items.at(-1), guardFailure);
  if (guardFailure || brokenItems.length > 0) return;
  for (const item of reopenedItems.filter(({ id }) => !failures.has(id))) {
    // The item's own unfinished work is accepted only through the verifier.
    const hasSession = [...state.openSessions.values()].some((session) => session.item === item.id);
    if (hasSession || (await removeUnverifiedWork(context, item, work.tree)) !== work.tree) continue;
    if (!item.rubric || (await isUnchangedSinceEvaluation(context, item)))
      recordAcceptance(context, item, { evidence: evidence.id, summary: "Its checks pass again." });
  }
}

/** Finds, by binary search, the first of `checkpoints` at which each of `items` fails. Omits an item that passes at all. */
async function bisectFailures(
  context: VerificationContext,
  items: Item[],
  checkpoints: Checkpoint[],
): Promise<Map<Item, Checkpoint>> {
  const { work } = context.state;
  const middleIndex = checkpoints.length >> 1;
  const middle = checkpoints[middleIndex];
  if (!middle || items.length === 0) return new Map();
  // An item is known to pass up to its own acceptance.
  const suspects = items.filter((item) => {
    const { accepted } = work.getRecord(item);
    return accepted && accepted.seq < middle.seq && accepted.snapshot !== middle.snapshot;
  });
  const groups = suspects.map((item) => ({ ...createCheckGroup(work, item), confirm: false }));
  const failures = groups.length > 0 ? getFailures(await context.verifier.runChecks(middle.snapshot, groups)) : [];
  const failingIds = new Set(failures.map(({ item }) => item));
  const failing = items.filter(({ id }) => failingIds.has(id));
  const passing = items.filter(({ id }) => !failingIds.has(id));
  return new Map([
    ...failing.map((item) => [item, middle] as const),
    ...(await bisectFailures(context, failing, checkpoints.slice(0, middleIndex))),
    ...(await bisectFailures(context, passing, checkpoints.slice(middleIndex + 1))),
  ]);
}

/** `firstFailure` is the acceptance that broke `item`, if one did. Otherwise the current tree is blamed. */
function reopenItem(
  runLog: RunLog,
  item: Item | undefined,
  failure: CheckResult | undefined,
  firstFailure?: Checkpoint,
): void {
  if (!item || !failure) return;
  const { work, checkpoints } = runLog.state;
  const { accepted, entered } = work.getRecord(item);
  const checkpoint = firstFailure ?? checkpoints.findLast(({ snapshot }) => snapshot === work.tree);
  const label = checkpoint?.label ?? "changed outside the run";
  const brokenBy = checkpoint?.checkpoint ?? saveCheckpoint(runLog, "progress", label);
  let cause = `Broken at checkpoint ${brokenBy} (${label})`;
  if (accepted?.snapshot === work.tree)
    cause = "It passed on these very files before, so the check is flaky or the environment changed";
  if (entered.checksHash !== computeChecksHash(item)) cause = "Its checks were changed";
  const reason = `${cause}: ${summarizeResult(failure)}`;
  runLog.record({ type: "item.reopened", item: item.id, reason, brokenBy, culprit: firstFailure?.item, failure });
}

/** Whether the files of `item` are as the evaluator passed them. */
async function isUnchangedSinceEvaluation(
  { state: { work }, tree }: VerificationContext,
  item: Item,
): Promise<boolean> {
  const { acceptedTree: restsOn, acceptedPaths: made } = work.getRecord(item);
  if (restsOn === undefined) return false;
  return !(await tree.snapshots.changes(restsOn, work.tree)).some(({ path }) => made.has(path));
}
