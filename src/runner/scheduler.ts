// The run's main loop: reconcile the ledger with the workspace, select an item, and start its session.
import type { Budget } from "../core/budget.ts";
import type { Item, Plan } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import type { Stop } from "../core/stop.ts";
import type { ItemRecord } from "../state/item-record.ts";
import type { RunState } from "../state/run-state.ts";
import { findTightestLimit } from "../state/spending.ts";
import { getItemBudgetStop, getRunBudgetStop } from "./budget.ts";
import { runBaselineChecks } from "./checks.ts";
import { commitAccepted } from "./commit.ts";
import { resolveUnknownOutcomes } from "./external-effects.ts";
import { acceptIfAlreadyDone, expandItem } from "./foreach.ts";
import { acceptImprovedMetric, prepareMetricAttempt } from "./metric.ts";
import { convertErrorToStop, endsRun } from "./outcome.ts";
import { parkItem, resumeParkedItems } from "./recovery.ts";
import { RegressionBatch, runRegressionChecks } from "./regression.ts";
import { type Run, type VerificationContext, withScope } from "./run.ts";
import { ensureServices } from "./services.ts";
import { runSession } from "./session.ts";
import { readInbox } from "./user-input.ts";
import { runsInParallel } from "./working-copies.ts";

interface EndedSession {
  item: Item;
  stop: Stop;
}

/** Works through the plan until no item is ready. Returns the stop that ended the run early, if there was one. */
export const runScheduler = (run: Run): Promise<Stop | undefined> => new Scheduler(run).execute();

class Scheduler {
  readonly #context: VerificationContext;
  readonly #sessions = new Map<string, Promise<EndedSession>>();
  readonly #batch = new RegressionBatch();
  /** The last tree and plan that need no regression checks, apart from those pending in `#batch`. */
  #verified?: { tree: SnapshotId; plan: Plan };

  constructor(private readonly run: Run) {
    this.#context = run.context;
  }

  async execute(): Promise<Stop | undefined> {
    try {
      const stop = await this.#schedule().catch((error: unknown) => convertErrorToStop(error) ?? Promise.reject(error));
      await this.#stopSessions();
      return stop?.reason === "budget" ? await this.#concludeAtBudget(stop) : stop;
    } finally {
      await this.#stopSessions();
    }
  }

  async #schedule(): Promise<Stop | undefined> {
    const { state } = this.#context;
    const { budget, concurrency } = this.run;
    for (;;) {
      await concurrency.queue(() => this.#reconcile());
      const item = this.#selectItem();
      if (item && (await this.#resolveWithoutSession(item))) continue;
      // Verifying an approved change takes no model request.
      const needsBudget = item && !state.work.getRecord(item).grantedApproval;
      const budgetStop = needsBudget ? getRunBudgetStop(state, budget, this.#sessions.size) : undefined;
      if (item && !budgetStop) {
        const isParallel = runsInParallel(state, item, concurrency.limit);
        this.#startSession(item, isParallel);
        if (isParallel && this.#sessions.size < concurrency.limit) continue;
      }
      if (this.#sessions.size === 0) return budgetStop;
      const stop = await this.#waitForSession();
      if (endsRun(stop)) return stop;
    }
  }

  /** Commits accepted work, records the user's changes, and runs the baselines and regression checks that are due. */
  async #reconcile(): Promise<void> {
    const context = this.#context;
    const { work } = context.state;
    await commitAccepted(context, this.run.commitTarget);
    context.signal.throwIfAborted();
    // The next verification finds any edit made since the last scan, as it finds one made during the session.
    const canSkipScan = context.tree.isFresh && this.#isVerified() && work.getReadyItems().length > 0;
    if (!canSkipScan) {
      await context.tree.sync(context);
      await context.workingCopy.refreshExcluded();
    }
    await ensureServices(context);
    await runBaselineChecks(context);
    const { tree, plan } = work;
    if (!this.#isVerified() || this.#batch.isDue(work)) {
      await runRegressionChecks(context, this.#batch.checkpoints);
      this.#batch.reset();
      await commitAccepted(context, this.run.commitTarget);
    }
    this.#verified = { tree, plan };
    readInbox(context, this.run.abort);
    resumeParkedItems(context);
  }

  #isVerified(): boolean {
    const { tree, plan, records, lastAudit } = this.#context.state.work;
    if (this.#verified?.tree !== tree || this.#verified.plan !== plan) return false;
    const needsRecheck = ({ reopened, accepted, metric: { lastKept } }: ItemRecord): boolean => {
      // An acceptance checks only the live items, and may also have fixed a reopened one.
      if (reopened) return lastAudit?.purpose === "finish";
      // A metric is accepted on the evidence of its last gain, and the files may have changed since.
      return !!accepted && !!lastKept && lastKept.snapshot !== tree && accepted.seq > (lastAudit?.seq ?? 0);
    };
    return ![...records.values()].some(needsRecheck);
  }

  /** An item that was started in the main copy finishes there, with no other session running. */
  #selectItem(): Item | undefined {
    const { state } = this.#context;
    const item = sortByFairShare(state, this.run.budget).find(({ id }) => !this.#sessions.has(id));
    const canStart = item && (this.#sessions.size === 0 || runsInParallel(state, item, this.run.concurrency.limit));
    return canStart ? item : undefined;
  }

  /** Expands, accepts or parks `item` if that takes no model. Returns false if it needs a session. */
  async #resolveWithoutSession(item: Item): Promise<boolean> {
    const context = withScope(this.#context, { item: item.id });
    const { toolPolicy, workers, budget, concurrency } = this.run;
    if (context.state.work.getRecord(item).grantedApproval) return false;
    const unknownOutcome = await resolveUnknownOutcomes(context, toolPolicy);
    return concurrency.queue(async () => {
      const blocker = item.foreach ? await expandItem(context, item.id, item.foreach) : unknownOutcome;
      if (blocker) await parkItem(context, item, "blocked", blocker);
      if (blocker || item.foreach || (await acceptIfAlreadyDone(context, item))) return true;
      if (!(await prepareMetricAttempt(context, item, workers))) return true;

      const budgetStop = getItemBudgetStop(context.state, budget, item.id);
      if (budgetStop && !acceptImprovedMetric(context, item))
        await parkItem(context, item, "failed", budgetStop.detail ?? budgetStop.reason);
      return budgetStop !== undefined;
    });
  }

  #startSession(item: Item, isParallel: boolean): void {
    const ended = runSession(this.run, item, isParallel).then((stop) => ({ item, stop }));
    // `#waitForSession` rethrows the error, but may be called only later.
    ended.catch(() => {});
    this.#sessions.set(item.id, ended);
  }

  async #waitForSession(): Promise<Stop> {
    const { item, stop } = await Promise.race(this.#sessions.values());
    this.#sessions.delete(item.id);
    const { work } = this.#context.state;
    const tree = stop.reason === "accepted" ? work.records.get(item.id)?.verifiedWork?.snapshot : undefined;
    if (tree) {
      this.#verified = { tree, plan: work.plan };
      this.#batch.add(this.#context.state, item.id);
    }
    return stop;
  }

  async #stopSessions(): Promise<void> {
    if (this.#sessions.size > 0) this.run.abort({ reason: "interrupted", detail: "Another item ended the run." });
    await Promise.allSettled(this.#sessions.values());
    this.#sessions.clear();
  }

  /** Accepts the metric items that have improved. Returns `stop` unless that completes the plan on a verified tree. */
  async #concludeAtBudget(stop: Stop): Promise<Stop | undefined> {
    const context = this.#context;
    const { work } = context.state;
    const acceptedItems = work
      .getReadyItems()
      .filter((item) => work.records.has(item.id) && acceptImprovedMetric(withScope(context, { item: item.id }), item));
    if (acceptedItems.length === 0) return stop;
    await commitAccepted(context, this.run.commitTarget);
    await context.tree.sync(context);
    return work.isComplete() && this.#isVerified() && this.#batch.checkpoints.length === 0 ? undefined : stop;
  }
}

/**
 * Returns the ready items in the order in which to run them. So that one hard item cannot use up the run's budget, an
 * item that has failed with no changes to keep, and has had more than an even share, goes after those that have had less.
 */
function sortByFairShare(state: RunState, budget: Budget): Item[] {
  const { work } = state;
  const getExcessShare = (item: Item): number => {
    const record = work.records.get(item.id);
    if (!record?.recoverySteps.length || !record.leftNoWork) return 0;
    const { usedShare } = findTightestLimit(state.getItemSpending(item.id).getTotal(), budget.run);
    return usedShare > 1 / work.plan.items.length ? usedShare : 0;
  };
  return work
    .getReadyItems()
    .map((item) => ({ item, excessShare: getExcessShare(item) }))
    .sort((left, right) => left.excessShare - right.excessShare)
    .map(({ item }) => item);
}
