import { EXIT, getErrorMessage, type Outcome, PawlError } from "../../core/errors.ts";
import type { RunConfiguration, RunSettings } from "../../core/events.ts";
import { computeHash } from "../../core/hash.ts";
import { closeCrashedSessions } from "../../runner/crash.ts";
import { computeRunOutcome, convertErrorToStop, type RunOutcome } from "../../runner/outcome.ts";
import { resumeParkedItems } from "../../runner/recovery.ts";
import { runScheduler } from "../../runner/scheduler.ts";
import { runSetup } from "../../runner/setup.ts";
import { readInbox } from "../../runner/user-input.ts";
import { leaveUnfinishedWork } from "../../runner/working-copies.ts";
import type { WorkState } from "../../state/work-state.ts";
import { startHeartbeat } from "../abort.ts";
import { type Defer, withCleanup } from "../cleanup.ts";
import { type RunInternals, type RunOptions, resolveSettings } from "../options.ts";
import { pruneAfterRun } from "../records/prune.ts";
import { describeRun, type RunStatus } from "../records/status.ts";
import { getEffectiveSettings, type OpenedRun, openRun } from "./assemble.ts";

export interface RunResult extends RunStatus {
  outcome: Outcome;
  reason: string;
  exitCode: number;
}

/** Starts or resumes a run, and works until it ends. Throws `PawlError` only if the run could not be started. */
export function runPlan(options: RunOptions, internals: RunInternals = {}): Promise<RunResult> {
  return withCleanup(async (defer) => {
    const settings = resolveSettings(options);
    const run = await openRun(options, settings, internals, defer);
    const { state, store, tree, record } = run.context;
    const configuration = { settings: getEffectiveSettings(run, options, settings), flags: options.flags };
    const planOutcome = await executeRun(run, configuration, defer).catch((error) =>
      getErrorOutcome(state.work, error),
    );
    const { planFault } = tree;
    const outcome = planFault ? applyPlanError(planOutcome) : planOutcome;
    record({ type: "run.ended", ...outcome });
    const status = await describeRun(store.paths, state, tree.snapshots, { live: false });
    await pruneAfterRun(options, run.context);
    return store.redactValue({ ...status, ...outcome, planFault, exitCode: EXIT[outcome.outcome] });
  });
}

async function executeRun(run: OpenedRun, { settings, flags }: RunConfiguration, defer: Defer): Promise<RunOutcome> {
  const { context, concurrency } = run;
  const { state, store, tree, record } = context;
  const previous = state.opened;
  // A resumed run is already on its branch, so the base is the one that was first recorded.
  const delivery = run.delivery && { ...run.delivery, base: run.delivery.base ?? previous?.delivery?.base };
  record({ type: "run.opened", settings, flags, delivery });
  // A stop request that is still in the inbox was meant for an earlier process.
  readInbox(context);
  startHeartbeat(run, defer);
  await closeCrashedSessions(context, concurrency.copies, run.commitTarget.repository);
  // A new run reuses its first snapshot. The scheduler finds any edit made since.
  await tree.sync(context, previous ? undefined : run.captured);
  await runSetup(context);
  const hasNewSettings = !previous || hashSettings(previous.settings) !== hashSettings(store.redactValue(settings));
  resumeParkedItems(context, { hasNewSettings });
  const stop = await runScheduler(run).finally(() => leaveUnfinishedWork(context, concurrency.copies));
  return computeRunOutcome(state.work, stop);
}

/** Omits an estimated context window, which changes without any action by the user. */
const hashSettings = ({ model, ...others }: RunSettings): string =>
  computeHash([others, model?.windowIsGuessed ? { ...model, window: undefined } : model]);

function getErrorOutcome(work: WorkState, error: unknown): RunOutcome {
  const stop = convertErrorToStop(error);
  if (stop) return computeRunOutcome(work, stop);
  return { outcome: error instanceof PawlError ? error.outcome : "machineFailed", reason: getErrorMessage(error) };
}

/** The saved plan is invalid and may have items that never ran, so the run cannot have succeeded. */
function applyPlanError({ outcome, reason }: RunOutcome): RunOutcome {
  return {
    outcome: outcome === "verified" || outcome === "unproven" ? "badInput" : outcome,
    reason: `The plan file is invalid: fix it, and run again. For the last valid plan: ${reason}`,
  };
}
