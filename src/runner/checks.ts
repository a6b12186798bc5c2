import { createUsageError } from "../core/errors.ts";
import type { CheckResult, Evidence } from "../core/evidence.ts";
import { getMetricCheck } from "../core/metric.ts";
import type { Check, Item } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { truncateToLine } from "../core/text.ts";
import type { RunState } from "../state/run-state.ts";
import { computeChecksHash, type WorkState } from "../state/work-state.ts";
import { type CheckGroup, hashGrants } from "../verify/check-runner.ts";
import type { CandidateChecks } from "../verify/verifier.ts";
import type { VerificationContext } from "./run.ts";
import { ensureServices } from "./services.ts";

/** The most sets of other items' checks that run before an item is accepted. */
const MAX_IMMEDIATE_GROUPS = 8;
const BASH_SYNTAX_ERROR = /^bash: -c: line \d+: ((?:syntax error|unexpected EOF).*)/;

export const getFailures = ({ results }: Evidence): CheckResult[] =>
  results.filter(({ outcome }) => outcome !== "passed");

/** Returns the checks that complete `item`. A metric with no target must beat its baseline. */
function getFinalChecks(work: WorkState, item: Item): Check[] {
  if (item.foreach) return [];
  const metricCheck = getMetricCheck(item);
  const threshold = work.records.get(item.id)?.metric.baseline?.value;
  if (!metricCheck || metricCheck.metric.target !== undefined || threshold === undefined) return item.checks;
  return [...item.checks.slice(0, -1), { ...metricCheck, metric: { ...metricCheck.metric, threshold } }];
}

/** Returns the checks of `item`, or the guards. */
export function createCheckGroup(work: WorkState, item?: Item): CheckGroup {
  const record = item && work.records.get(item.id);
  return {
    item: item?.id,
    checks: item ? getFinalChecks(work, item) : work.plan.guards,
    testsBefore: work.testCounts.get(item?.id),
    confirm: Boolean(record?.reopened ?? record?.hasFailed),
  };
}

/**
 * Returns the live items whose checks must pass before a change to `changedPaths` is accepted: all of them in a small
 * plan, and otherwise the last few whose own work is in those files. The rest wait for the next batch.
 */
function selectRegressionItems(work: WorkState, changedPaths: Iterable<string>): Item[] {
  const liveItems = work.getLiveItems();
  if (!needsBatching(liveItems)) return liveItems;
  const paths = [...changedPaths];
  const overlaps = (item: Item): boolean => paths.some((path) => work.getRecord(item).acceptedPaths.has(path));
  return liveItems.filter(overlaps).slice(-MAX_IMMEDIATE_GROUPS);
}

/** Whether `liveItems` have too many distinct sets of checks to run them all at each acceptance. */
export function needsBatching(liveItems: Item[]): boolean {
  const hashes = new Set<string>();
  return liveItems.some((item) => hashes.add(computeChecksHash(item)).size > MAX_IMMEDIATE_GROUPS);
}

/** Returns the reopened items that the unfinished work of `item` broke. */
export function listBrokenItems({ work, checkpoints }: RunState, item: Item): Item[] {
  return work.plan.items.filter(({ id }) => {
    const culprit = work.records.get(id)?.reopened?.brokenBy;
    return culprit && id !== item.id && checkpoints.find(({ checkpoint }) => checkpoint === culprit)?.item === item.id;
  });
}

/** Returns the groups that must pass in addition to the checks of `item`. */
export function listOtherGroups(state: RunState, item: Item): CheckGroup[] {
  const others = [
    ...selectRegressionItems(state.work, state.work.getRecord(item).changed),
    ...listBrokenItems(state, item),
  ];
  return [...others.map((other) => createCheckGroup(state.work, other)), createCheckGroup(state.work)];
}

/** Runs `groups` on `snapshot`, by default that of the user's directory. */
export const runChecks = (
  { verifier, state }: VerificationContext,
  groups: CheckGroup[],
  snapshot: SnapshotId = state.work.tree,
): Promise<Evidence> => verifier.runChecks(snapshot, groups);

/** Returns the checks that a candidate for `item` must pass. */
export const selectCandidateChecks = (state: RunState, item: Item): CandidateChecks => ({
  own: createCheckGroup(state.work, item),
  others: listOtherGroups(state, item),
  listAll: () => [...state.work.getLiveItems(), undefined].map((other) => createCheckGroup(state.work, other)),
});

/** Returns `tree` without the unfinished work that `item` has left in it, except in files that the user changed since. */
export async function removeUnverifiedWork(
  { state, tree }: VerificationContext,
  item: Item,
  snapshot: SnapshotId,
): Promise<SnapshotId> {
  let base = snapshot;
  for (const [path, { before, seq }] of state.work.getRecord(item).unverifiedPaths)
    if ((state.work.userChanges.get(path) ?? 0) < seq) base = await tree.snapshots.replacePaths(base, before, [path]);
  return base;
}

/** Runs the checks of new or changed items before any work on them, and of all items if the user changed check files. */
export async function runBaselineChecks(context: VerificationContext): Promise<void> {
  const { work } = context.state;
  const { protection } = context.tree;
  const newItems = work.plan.items.filter(
    (item) => work.records.get(item.id)?.entered.checksHash !== computeChecksHash(item),
  );
  const baselineSeq = work.lastEntry?.seq ?? 0;
  const haveTestsChanged =
    work.lastEntry?.evidence.checkers !== protection.hash ||
    (work.userChangedAt > baselineSeq &&
      [...work.userChanges].some(([path, seq]) => seq > baselineSeq && protection.isCheckFile(path)));
  const items = haveTestsChanged ? work.plan.items : newItems;
  if (items.length === 0) return;
  const evidence = await runChecks(context, [
    ...items.map((item) => ({ item: item.id, checks: getFinalChecks(work, item) })),
    { checks: work.plan.guards },
  ]);
  if (work.records.size === 0) rejectSyntaxErrors(evidence);
  context.verifier.recordEvidence("entry", evidence);
  const failingIds = new Set(getFailures(evidence).map(({ item }) => item));
  for (const item of newItems)
    context.record({
      type: "item.entered",
      item: item.id,
      checksHash: computeChecksHash(item),
      passedBefore: !item.foreach && !failingIds.has(item.id),
    });
}

/** Repeats the baseline of `item` if other work came before its first session, or if the sandbox's grants changed. */
export async function refreshBaseline(context: VerificationContext, item: Item): Promise<void> {
  const { state, sandbox, verifier } = context;
  const { baseline, sessions } = state.work.getRecord(item);
  const base = await removeUnverifiedWork(context, item, state.work.tree);
  // A `foreach` value that failed is assumed to fail still, and a metric has its own baseline.
  const isOutdated = sessions === 0 && baseline.snapshot !== base && (!item.parent || baseline.passed);
  const hasNewGrants = baseline.grants !== undefined && baseline.grants !== hashGrants(sandbox);
  if (!(isOutdated || hasNewGrants) || item.checks.length === 0 || getMetricCheck(item)) return;
  await ensureServices(context, base);
  verifier.recordEvidence("entry", await runChecks(context, [{ item: item.id, checks: item.checks }], base), item);
}

/** Rejects a check with a shell syntax error, because no work could make it pass. */
function rejectSyntaxErrors(evidence: Evidence): void {
  for (const { check, exitCode, output } of getFailures(evidence)) {
    const syntaxError = exitCode === 2 && BASH_SYNTAX_ERROR.exec(output)?.[1];
    // The script of an inner shell may be the code to fix.
    if (syntaxError && "run" in check && !/\bbash +-\w*c/.test(check.run))
      throw createUsageError(
        `Bash cannot read the check "${truncateToLine(check.run)}": ${syntaxError}. Correct it, and run again.`,
      );
  }
}
