import { rmSync } from "node:fs";
import { createUsageError, EXIT } from "../core/errors.ts";
import type { Evidence } from "../core/evidence.ts";
import { computeHash } from "../core/hash.ts";
import type { RunOutcome } from "../runner/outcome.ts";
import { createFixedPlan } from "../runner/plan-source.ts";
import { runSetup } from "../runner/setup.ts";
import { verifyTree } from "../runner/verification.ts";
import { openRepository } from "../snapshot/repository.ts";
import { createRunAbort } from "./abort.ts";
import { withCleanup } from "./cleanup.ts";
import { addPlanProtection } from "./guarded-plan.ts";
import { type RunOptions, resolveSettings, type WorkOptions } from "./options.ts";
import { type LoadedPlan, loadPlan } from "./plans.ts";
import { findRun, listRuns, type StoredRun } from "./records/runs.ts";
import { resolveWorkspacePaths } from "./run-locator.ts";
import { readState } from "./run-log.ts";
import { LockedWorkspace } from "./workspace.ts";

export type VerifyOptions = WorkOptions & Pick<RunOptions, "plan">;

export interface VerifyResult extends RunOutcome {
  exitCode: number;
  evidence: Evidence;
}

/** Runs the checks with no model. If the plan has no run, as in a fresh clone, only their results count. */
export function verify(options: VerifyOptions = {}): Promise<VerifyResult> {
  return withCleanup(async (defer) => {
    const settings = resolveSettings(options);
    const { stored, plan } = selectPlan(options);
    const paths = stored?.paths ?? resolveWorkspacePaths(options);
    const workspace = await LockedWorkspace.open(paths, defer);
    const run = stored?.run ?? paths.newRun();
    if (!stored) defer(() => rmSync(run.directory, { recursive: true, force: true }));

    await workspace.recoverUnless(run);
    const snapshot = await workspace.snapshots.capture();
    const baseCommit = stored ? undefined : (await openRepository(paths.workspace))?.baseCommit;
    const runLog = workspace.startRun(run, { source: plan.source, snapshot, baseCommit }, options.onEvent);
    await workspace.recover(runLog);
    const previousSettings = runLog.state.opened?.settings;
    const grants = { network: previousSettings?.network, ...settings };
    const copySettings = workspace.getCopySettings(run, grants, { checks: options.checks, isUserPresent: false });
    // The run's main copy may hold unmerged packages, which must be neither checked nor lost.
    const workingCopy = await workspace.copies.acquire({ run: run.id, item: "pawl verify" }, copySettings);
    defer(() => workspace.copies.release(workingCopy, false));
    const { signal } = createRunAbort(options.signal, defer);
    const site = workspace.createVerificationContext(runLog, workingCopy, plan.planSource, {
      editable: previousSettings?.editable ?? [],
      signal,
      checks: options.checks,
    });
    if (!previousSettings && plan.planSource.plan.setup) {
      await site.tree.sync(site);
      await runSetup(site);
    }
    const result = runLog.store.redactValue(await verifyTree(site));
    return { ...result, exitCode: EXIT[result.outcome] };
  });
}

function selectPlan(options: VerifyOptions): { stored?: StoredRun; plan: LoadedPlan } {
  const origin = resolveWorkspacePaths(options).workspace;
  const latest = options.run
    ? findRun(options)
    : listRuns(options).findLast(({ started }) => started.source.kind !== "chat");
  if (options.plan !== undefined || !latest) {
    const { source } = loadPlan(options.plan, origin);
    const stored = listRuns(options).findLast(({ started }) => computeHash(started.source) === computeHash(source));
    return { stored, plan: loadPlan(options.plan, stored?.paths.workspace ?? origin, origin) };
  }
  const { source } = latest.started;
  if (source.kind === "chat")
    throw createUsageError(`${latest.run.id} is a conversation, and has no checks. Omit --run.`);
  if (source.kind === "file") return { stored: latest, plan: loadPlan(source.path, latest.paths.workspace) };
  const planSource = createFixedPlan(readState(latest.run).work.declaredPlan);
  return { stored: latest, plan: addPlanProtection(latest.paths, { source, planSource }).plan };
}
