// One fresh context on one item. The worker produces candidates; each is verified, and kept or answered with a recovery action.
import { getErrorMessage, PawlError, PromptTooLargeError } from "../core/errors.ts";
import type { Item } from "../core/plan.ts";
import type { Stop } from "../core/stop.ts";
import type { ToolResult } from "../core/tool.ts";
import type { ItemRecord } from "../state/item-record.ts";
import type { SessionRequest, SessionResult, Worker } from "../workers/worker.ts";
import { createBudgetHook, getItemBudgetStop, getRunBudgetStop } from "./budget.ts";
import { refreshBaseline } from "./checks.ts";
import { createAgentContext, resolveUnknownOutcomes, sendApprovedCalls } from "./external-effects.ts";
import { closeSession, requestHandoff, requestSteps, type SessionEnd } from "./handoff.ts";
import { createCandidateGroup, discardMetricAttempt, isOptimizing } from "./metric.ts";
import { convertErrorToStop } from "./outcome.ts";
import { ProgressMonitor } from "./progress.ts";
import {
  handleRejection,
  isFailedAttempt,
  type RecoveryOptions,
  recoverFromStop,
  scoreRejection,
  selectStrategy,
} from "./recovery.ts";
import { type Run, type VerificationContext, type Workers, withScope } from "./run.ts";
import { admitService, ensureServices } from "./services.ts";
import { type RejectedWork, type Submission, verifySubmission } from "./submission.ts";
import { buildTaskPrompt, describeItem, inspectWorkspace } from "./task-prompt.ts";
import { createSteeringHook, subscribeToUserUpdates } from "./user-input.ts";
import { describeConflicts, openWork, saveWork } from "./working-copies.ts";

/** The size of the feedback on work that Pawl submits on the worker's behalf. */
const DEFAULT_FEEDBACK_BYTES = 1200;
const UNSUBMITTED_SUMMARY = "The model did not call finish, but its work passes the checks.";

/** Runs one session of `item`, in a working copy of its own if `isParallel`, and otherwise in the main copy. */
export async function runSession(run: Run, item: Item, isParallel: boolean): Promise<Stop> {
  const { concurrency } = run;
  const copy = isParallel ? await concurrency.acquireCopy(item) : undefined;
  const context = withScope({ ...run.context, ...copy }, { item: item.id });
  try {
    const worker = await selectWorker(context, item, run.workers);
    const { conflicts } = await concurrency.queue(async () => {
      await refreshBaseline(context, item);
      return openWork(context, item, !isParallel);
    });
    return await new Session(run, context, item, worker).execute(conflicts);
  } finally {
    if (copy) await concurrency.copies.release(copy.workingCopy, !context.state.work.isAccepted(item.id));
  }
}

/** Falls back to the primary worker, because an unreachable escalation model must not end the run. */
async function selectWorker({ state, record }: VerificationContext, item: Item, workers: Workers): Promise<Worker> {
  if (!workers.getEscalation || !state.work.getRecord(item).escalated) return workers.primary;
  return workers.getEscalation().catch((error: unknown) => {
    if (!(error instanceof PawlError)) throw error;
    const text = `${error.message} Continuing with ${workers.primary.name}.`;
    record({ type: "notice", level: "warning", layer: "runtime", text });
    return workers.primary;
  });
}

class Session {
  readonly #number: number;
  readonly #context: VerificationContext;
  readonly #drainUserUpdates: () => string | undefined;
  readonly #recoveryOptions: RecoveryOptions;
  #lastRejection?: RejectedWork & Submission;

  constructor(
    private readonly run: Run,
    itemContext: VerificationContext,
    private readonly item: Item,
    private readonly worker: Worker,
  ) {
    const { primary, getEscalation } = run.workers;
    this.#number = itemContext.state.sessions + 1;
    this.#context = withScope(itemContext, { session: this.#number });
    this.#drainUserUpdates = subscribeToUserUpdates(this.#context, run.abort);
    this.#recoveryOptions = { canSplit: primary.model !== undefined, canEscalate: getEscalation !== undefined };
  }

  get #record(): ItemRecord {
    return this.#context.state.work.getRecord(this.item);
  }

  /** The user may have edited the item since the session started. */
  get #currentItem(): Item {
    return this.#context.state.work.item(this.item.id) ?? this.item;
  }

  /** `conflicts` are the files in which the item's earlier work was replaced by a newer version. */
  async execute(conflicts: string[]): Promise<Stop> {
    const { item, worker } = this;
    const context = this.#context;
    const { work } = context.state;
    const recordsCalls = worker.model !== undefined;
    const snapshot = work.getItemTree(item);
    context.record({ type: "session.started", session: this.#number, worker: worker.name, recordsCalls, snapshot });
    const end = await this.#work(conflicts).catch((error: unknown) => this.#handleError(error));
    await this.#close(end);
    if (!work.item(item.id)) return end.stop;
    await this.run.concurrency.queue(() =>
      isOptimizing(work, item)
        ? discardMetricAttempt(context, item, end.stop, this.#lastRejection)
        : recoverFromStop(context, item, end.stop),
    );
    return end.stop;
  }

  async #work(conflicts: string[]): Promise<SessionEnd> {
    const context = this.#context;
    await sendApprovedCalls(context, this.run.toolPolicy);
    const { grantedApproval } = this.#record;
    if (grantedApproval && conflicts.length === 0) {
      const { stop } = await this.#submit({ summary: grantedApproval.summary ?? "", maxBytes: DEFAULT_FEEDBACK_BYTES });
      if (stop) return { stop };
    }
    const progress = new ProgressMonitor(context, this.item, {
      canEscalate: this.#recoveryOptions.canEscalate,
      verifyUnsubmittedWork: () => this.#verifyUnsubmittedWork(),
    });
    const result = await this.worker.work(await this.#createRequest(progress, conflicts));
    let { stop } = result;
    if (stop.reason !== "accepted") context.signal.throwIfAborted();
    if (isOutOfContext(stop) && !(await progress.hasMadeProgress()))
      stop = { reason: "stalled", detail: "a whole session brought nothing new" };
    if (stop.reason === "stalled") stop = (await this.#verifyUnsubmittedWork())?.stop ?? stop;
    return { stop, next: await this.#prepareNextSession({ ...result, stop }) };
  }

  async #createRequest(progress: ProgressMonitor, conflicts: string[]): Promise<SessionRequest> {
    const { run, item } = this;
    const context = this.#context;
    const { state, tree, sandbox, verifier, workingCopy } = context;
    await ensureServices(context, state.work.getItemTree(item));
    const conflictNote = conflicts.length > 0 ? `\n\n${describeConflicts(conflicts)}` : "";
    const workspace = await inspectWorkspace(context, item);
    return {
      session: this.#number,
      buildPrompt: (window) => {
        const prompt = buildTaskPrompt(state, run.promptSources, this.#currentItem, workspace, window);
        return context.store.redactValue({ ...prompt, task: prompt.task + conflictNote });
      },
      describeItem: () => describeItem(state, this.#currentItem),
      screen: async () => {
        const candidate = await saveWork(context, item);
        return (await verifier.screenCandidate(item, candidate, createCandidateGroup(state.work, item))).results;
      },
      withDiscardedWrites: async (action) =>
        sandbox.kind === "bubblewrap"
          ? action()
          : workingCopy.withSnapshot(await workingCopy.captureSnapshot(), action),
      submit: (summary, maxBytes) => this.#submit({ summary, maxBytes }),
      sandbox,
      access: tree.protection.access,
      isCheckFile: (path) => tree.protection.isCheckFile(path) || tree.protection.getWriteDenial(path) !== undefined,
      getWriteDenial: (path) => tree.protection.getWriteDenial(path, item),
      admitService: (service) => admitService(context, service),
      budget: createBudgetHook(state, run.budget, item.id),
      hooks: [progress, createSteeringHook(this.#drainUserUpdates)],
      agentContext: createAgentContext(context, run.toolPolicy),
    };
  }

  /** Verifies the working copy as the worker's candidate. A rejection advances the recovery policy. */
  async #submit(submission: Submission): Promise<ToolResult> {
    const outcome = await this.#verify(submission);
    if ("result" in outcome) return outcome.result;
    return handleRejection(this.#context, this.item, outcome, this.#recoveryOptions);
  }

  /**
   * Verifies changes that the worker has not submitted, because a small model often does the work and omits `finish`.
   * A failure is recorded only if it is the best so far, so it does not advance the recovery policy. Returns undefined if there is nothing to verify.
   */
  async #verifyUnsubmittedWork(): Promise<ToolResult | undefined> {
    const { state, workingCopy, record } = this.#context;
    const item = state.work.item(this.item.id);
    if (!item || state.work.getUnprovenReason(item)) return undefined;
    const candidate = await workingCopy.captureSnapshot();
    if (candidate === this.#record.start || this.#record.checkedTrees.has(candidate)) return undefined;
    const outcome = await this.#verify({ summary: UNSUBMITTED_SUMMARY, maxBytes: DEFAULT_FEEDBACK_BYTES });
    if ("result" in outcome) return outcome.result;
    if (scoreRejection(item, outcome) > this.#record.bestScore)
      return handleRejection(this.#context, item, outcome, this.#recoveryOptions);
    record({ type: "notice", level: "info", text: `Not done yet: ${outcome.reason}` });
    return { text: outcome.feedback, failed: true };
  }

  async #verify(submission: Submission): Promise<RejectedWork | { result: ToolResult }> {
    const { run } = this;
    const context = this.#context;
    const unknown = await resolveUnknownOutcomes(context, run.toolPolicy);
    if (unknown) return { result: { text: unknown, failed: true, stop: { reason: "waiting", detail: unknown } } };
    const outcome = await run.concurrency.queue(() =>
      verifySubmission(context, this.item.id, submission, {
        drainUserUpdates: this.#drainUserUpdates,
        evaluate: async (item) => (await run.evaluator?.(item, context, run)) ?? {},
      }),
    );
    if (!("result" in outcome)) this.#lastRejection = { ...outcome, ...submission };
    return outcome;
  }

  /** Records the recovery strategy after a failed attempt, and returns the model's next step if it gives one. */
  async #prepareNextSession({ stop, requestSummary }: SessionResult): Promise<string | undefined> {
    const { item, run } = this;
    const { state, record } = this.#context;
    const canAsk = !getRunBudgetStop(state, run.budget) && !getItemBudgetStop(state, run.budget, item.id);
    const askModel = canAsk ? requestSummary : undefined;
    if (isFailedAttempt(stop)) {
      if (isOptimizing(state.work, item)) return undefined;
      const strategy = selectStrategy(this.#record, this.#recoveryOptions);
      const steps = strategy === "split" ? await requestSteps(askModel) : undefined;
      record({ type: "ladder.climbed", item: item.id, rung: strategy, cause: stop.detail ?? stop.reason, steps });
      if (strategy === "split" || strategy === "person") return undefined;
    } else if (!isOutOfContext(stop)) return undefined;
    return run.promptSources.handoff ? requestHandoff(record, askModel) : undefined;
  }

  /** Converts an expected `error` to a stop. Any other error closes the session and ends the run. */
  async #handleError(error: unknown): Promise<SessionEnd> {
    const stop = convertErrorToStop(error);
    if (stop) return { stop };
    const { items } = this.#context.state.work.plan;
    // If a shorter task would fit, the error concerns this item alone.
    if (error instanceof PromptTooLargeError && items.length > 1 && error.excessTokens < this.item.do.length / 4)
      return { stop: { reason: "blocked", detail: error.message } };
    await this.#close({ stop: { reason: "crashed", detail: getErrorMessage(error) } });
    throw error;
  }

  async #close(end: SessionEnd): Promise<void> {
    const snapshot = await saveWork(this.#context, this.item);
    await closeSession(this.#context, snapshot, this.#number, end, await this.run.commitTarget.repository?.branch());
  }
}

const isOutOfContext = ({ reason }: Stop): boolean => reason === "context" || reason === "turns";
