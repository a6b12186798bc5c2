import { setMaxListeners } from "node:events";
import { rmSync } from "node:fs";
import { basename } from "node:path";
import { createUsageError, type Outcome, PawlError } from "../../core/errors.ts";
import type { Plan } from "../../core/plan.ts";
import { createMapTool } from "../../map/tool.ts";
import { drainInbox } from "../../state/inbox.ts";
import { readGoal } from "../../workers/planner/goal.ts";
import { PLAN_FILE, PlanDraft } from "../../workers/planner/plan-draft.ts";
import { inspectProject } from "../../workers/planner/project.ts";
import { onAbort } from "../abort.ts";
import { awaitAll, type Defer, withCleanup } from "../cleanup.ts";
import { listHiddenFiles } from "../hidden-files.ts";
import { openModel } from "../models.ts";
import { resolveSettings, type WorkOptions } from "../options.ts";
import { findDefaultPlanFile } from "../plans.ts";
import { resolveWorkspacePaths } from "../run-locator.ts";
import { HEARTBEAT_MS } from "../run-log.ts";
import type { Settings } from "../settings.ts";
import { LockedWorkspace } from "../workspace.ts";
import { installPlan } from "./install.ts";
import { generatePlan } from "./planning.ts";
import { PlanningWorkspace } from "./planning-workspace.ts";

export interface InitOptions extends WorkOptions {
  /** The text of the goal, or the path of a spec or a task list. */
  goal: string;
  /** Replaces an existing plan. */
  force?: boolean;
}

export interface InitResult {
  plan: Plan;
  /** The content of pawl.yaml. */
  text: string;
  /** The paths that were written, relative to the workspace. */
  files: string[];
  /** The id of the run that contains the checkpoint `baseline`. */
  run: string;
  turns: number;
}

/** Generates a plan and its checks. If no plan is valid, writes nothing and throws `PawlError`. */
export function initPlan(options: InitOptions): Promise<InitResult> {
  return withCleanup(async (defer) => {
    const settings = resolveSettings(options);
    const paths = resolveWorkspacePaths(options);
    const goal = readGoal(options.goal, paths.workspace);
    const existing = findDefaultPlanFile(paths.workspace);
    if (existing && !options.force)
      throw createUsageError(
        `There is already a ${basename(existing)} here. Run it with "pawl run", or replace it with "pawl init --force".`,
      );

    const workspace = await LockedWorkspace.open(paths, defer);
    const runPaths = paths.planning;
    rmSync(runPaths.directory, { recursive: true, force: true });
    const signal = createPlanningSignal(options.signal, settings, runPaths.inbox, defer);
    await workspace.recoverUnless();
    const [model, planning] = await awaitAll([
      openModel(options.model, settings, { ...options, signal }, defer, settings.plannerModel),
      PlanningWorkspace.open(workspace, settings, Boolean(options.person)),
    ]);
    const runLog = workspace.runLog(runPaths, options.onEvent);
    const { sandbox } = planning.workingCopy;
    const workerWindow = settings.contextWindow ?? model.info.window;
    const { person, onEvent } = options;

    const draft = new PlanDraft(goal, sandbox.options);
    const project = inspectProject(paths.workspace, [...planning.inputPaths]);
    const context = { planning, draft, project, goal, sandbox, settings, workerWindow, signal, person, onEvent };
    const hidden = await listHiddenFiles(paths);
    const mapTool = createMapTool({ workspace: paths.workspace, directory: paths.map, hidden });
    // In the planning workspace, the plan file is the draft.
    const hiddenPaths = hidden.filter((path) => path !== PLAN_FILE);
    const validPlan = await generatePlan(model, { mapTool, hidden: hiddenPaths }, runLog, context);
    const run = await installPlan(workspace, validPlan, options);
    const text = String(validPlan.files.get(PLAN_FILE));
    return runLog.store.redactValue({
      plan: validPlan.plan,
      text,
      files: [...validPlan.files.keys()],
      run,
      turns: runLog.state.spending.turns,
    });
  });
}

/** Returns a signal that aborts on `callerSignal`, on `pawl stop`, and after `maxTime`. */
function createPlanningSignal(
  callerSignal: AbortSignal | undefined,
  { maxTime }: Settings,
  inbox: string,
  defer: Defer,
): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const abort = (outcome: Outcome, reason: string): void =>
    controller.abort(new PawlError(outcome, `${reason} No plan was written.`));
  const interrupt = (): void => abort("interrupted", "Interrupted.");
  onAbort(callerSignal, interrupt, defer);

  const deadline = Date.now() + (maxTime ?? Infinity);
  const timer = setInterval(() => {
    drainInbox(inbox, interrupt);
    if (Date.now() >= deadline) abort("unfinished", "The time limit was reached: raise --max-time.");
  }, HEARTBEAT_MS);
  defer(() => clearInterval(timer));
  return controller.signal;
}
