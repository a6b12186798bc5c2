import { existsSync } from "node:fs";
import { loadInstructions } from "../../agent/context/instructions.ts";
import type { Delivery, Event, RunSettings } from "../../core/events.ts";
import { createQueue } from "../../core/queue.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import type { CopyContext, Run } from "../../runner/run.ts";
import { findSecrets } from "../../sandbox/secrets.ts";
import { listGitExecutedPaths } from "../../snapshot/git/hooks.ts";
import { checkOutBranch, describeDelivery, openRepository } from "../../snapshot/repository.ts";
import { createRunAbort } from "../abort.ts";
import { awaitAll, type Defer } from "../cleanup.ts";
import { addPlanProtection } from "../guarded-plan.ts";
import { openLessons } from "../lessons.ts";
import { createBudget, type RunInternals, type RunOptions } from "../options.ts";
import { type LoadedPlan, loadPlan } from "../plans.ts";
import { resolveWorkspacePaths } from "../run-locator.ts";
import type { Settings } from "../settings.ts";
import { connectMcpTools } from "../tools.ts";
import { startTracing } from "../tracing/tracing.ts";
import { LockedWorkspace } from "../workspace.ts";
import { chooseRun } from "./choose-run.ts";
import { createEvaluator } from "./evaluation.ts";
import { assembleWorkers, obtainAgentOrModel } from "./workers.ts";
import { bringUsersChecks, openWorktree, worktreeBranch } from "./worktree.ts";

export interface OpenedRun extends Run {
  /** The snapshot of the workspace when the run was opened. */
  captured: SnapshotId;
  delivery?: Delivery;
}

/** Locks the workspace and creates the services of a run. `loadedPlan` replaces the plan that `options` name. */
export async function openRun(
  options: RunOptions,
  settings: Settings,
  internals: RunInternals,
  defer: Defer,
  loadedPlan?: LoadedPlan,
): Promise<OpenedRun> {
  const origin = resolveWorkspacePaths(options);
  const branch = settings.branch ?? worktreeBranch(origin);
  const paths = options.worktree ? await openWorktree(origin, branch) : origin;
  const plan = loadedPlan ?? addPlanProtection(paths, loadPlan(options.plan, paths.workspace, origin.workspace)).plan;
  const { signal, halt } = createRunAbort(options.signal, defer);
  const notify = await loadNotifier(plan, options, settings, defer);

  const workspace = await LockedWorkspace.open(paths, defer);
  const runPaths = chooseRun(paths, plan, options);
  const editable = settings.editable ?? [];
  if (options.worktree && !existsSync(runPaths.ledger))
    await bringUsersChecks(origin, paths.workspace, branch, plan.planSource.plan, editable);
  await workspace.recoverUnless(runPaths);
  const usesBranch = (options.worktree || settings.branch) && plan.source.kind !== "chat";
  const delivery = usesBranch ? await describeDelivery(origin.workspace, branch) : undefined;
  if (delivery) await checkOutBranch(paths.workspace, branch);
  // The branch's files, and the ignored files copied into a worktree, arrive after the first search for secrets.
  if (delivery || options.worktree) workspace.addSecrets(findSecrets(origin.workspace, {}));
  const copySettings = workspace.getCopySettings(runPaths, settings, {
    ...options,
    isUserPresent: Boolean(options.person),
  });
  const connecting = { ...options, signal, learntWindowsFile: runPaths.learntWindows };
  const [{ agentOrModel, parallel }, captured, workingCopy, repository] = await awaitAll([
    obtainAgentOrModel(connecting, settings, defer),
    workspace.snapshots.capture(),
    workspace.copies.acquire({ run: runPaths.id }, copySettings),
    internals.withoutRepository ? undefined : openRepository(paths.workspace),
  ]);
  defer(() => repository?.refreshIndex());
  const evaluator = await createEvaluator(plan.planSource.plan, agentOrModel, connecting, settings, defer);

  // An error before this point leaves no run directory behind.
  const lessons = openLessons(options);
  const listeners = [options.onEvent, lessons.onEvent, notify, startTracing(runPaths.id, defer)];
  const start = { source: plan.source, snapshot: captured, baseCommit: repository?.baseCommit };
  const runLog = workspace.startRun(runPaths, start, (event) => {
    for (const listener of listeners) listener?.(event);
  });

  // An external agent has its own tools.
  const window = "work" in agentOrModel ? undefined : agentOrModel.info.window;
  const mcp = await connectMcpTools(
    workspace,
    settings,
    { ...runLog, window, signal, directory: internals.mcpDirectory, planSource: plan.planSource },
    defer,
  );
  const { tools = [], checks, without = [] } = options;
  const protect = [...mcp.protect, ...listGitExecutedPaths(paths.workspace, editable)];
  const wrapVerifier = <Context extends CopyContext>(bound: Context): Context =>
    internals.wrapVerifier ? { ...bound, verifier: internals.wrapVerifier(bound.verifier) } : bound;
  const context = wrapVerifier(
    workspace.createVerificationContext(runLog, workingCopy, plan.planSource, { protect, editable, signal, checks }),
  );
  const externalTools = [...tools, ...mcp.tools];
  let instructions: string | undefined;
  return {
    context,
    abort: halt,
    captured,
    delivery,
    budget: createBudget(settings),
    workers: await assembleWorkers(context, agentOrModel, { ...options, tools: externalTools }, settings, defer),
    evaluator,
    toolPolicy: {
      externalTools,
      allow: settings.allow ?? [],
      askUser: options.person,
      retry: !without.includes("retry"),
    },
    promptSources: {
      getInstructions() {
        const { hidden } = context.tree.protection.access;
        const userOptions = { ...context.sandbox.options, workspace: paths.workspace, origin: undefined };
        instructions ??= loadInstructions(userOptions, hidden, window ?? Infinity, runLog.record);
        return instructions;
      },
      earlierLessons: lessons.earlier,
      handoff: !without.includes("handoff"),
    },
    commitTarget: { repository, getSecrets: workspace.secrets },
    concurrency: {
      limit: parallel,
      queue: createQueue(),
      copies: workspace.copies,
      async acquireCopy({ id }) {
        const copy = await workspace.copies.acquire({ run: runPaths.id, item: id }, copySettings);
        return wrapVerifier(workspace.bindCopy(context, copy, checks));
      },
    },
  };
}

/** A chat needs no notifier, because the user is present. */
async function loadNotifier(
  { source }: LoadedPlan,
  options: RunOptions,
  { notify }: Settings,
  defer: Defer,
): Promise<((event: Event) => void) | undefined> {
  return notify && source.kind !== "chat"
    ? (await import("./notify.ts")).createNotifier(notify, options, defer)
    : undefined;
}

export function getEffectiveSettings(run: Run, options: RunOptions, settings: Settings): RunSettings {
  return {
    worker: run.workers.primary.name,
    model: run.workers.primary.model && { ...run.workers.primary.model.info },
    escalateTo: options.strongerModel?.info.name ?? settings.escalateTo,
    sandbox: run.context.sandbox.kind,
    ports: settings.allowPort,
    network: run.context.sandbox.options.network,
    budget: run.budget,
    parallel: run.concurrency.limit,
    editable: settings.editable ?? [],
    allow: run.toolPolicy.allow,
    without: options.without ?? [],
    worktree: options.worktree
      ? {
          folder: run.context.tree.directory,
          branch: settings.branch ?? worktreeBranch(resolveWorkspacePaths(options)),
        }
      : undefined,
  };
}
