import { existsSync } from "node:fs";
import { PawlError } from "../core/errors.ts";
import type { Plan } from "../core/plan.ts";
import { resolveRealLocation } from "../sandbox/locations.ts";
import { readIntactEvents } from "../state/log.ts";
import type { WorkspacePaths } from "../state/paths.ts";
import { RunState } from "../state/run-state.ts";
import { findDefaultPlanFile, type LoadedPlan, loadPlan } from "./plans.ts";
import { listWorkspaceRuns } from "./records/runs.ts";

const EMPTY_PLAN: Plan = { goal: "", rules: [], guards: [], protect: [], services: [], items: [] };

const CHAT_PLAN: LoadedPlan = { source: { kind: "chat" }, planSource: { plan: EMPTY_PLAN, refresh: async () => {} } };

/**
 * Adds the protection of the workspace's plan to a chat or a single task, because that plan's next run would treat
 * their edits as the user's. If the plan is invalid, its last run version applies and the file itself stays writable.
 */
export function addPlanProtection(
  paths: WorkspacePaths,
  work: LoadedPlan = CHAT_PLAN,
): { plan: LoadedPlan; fault?: string } {
  const file =
    work.source.kind === "file" ? undefined : (findDefaultPlanFile(paths.workspace) ?? findLastPlanFile(paths));
  if (!file) return { plan: work };
  try {
    const { plan: guarding, pathInWorkspace } = loadPlan(file, paths.workspace).planSource;
    return { plan: { ...work, planSource: { ...work.planSource, guarding, pathInWorkspace } } };
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    const guarding = readLastRunPlan(paths, file);
    return guarding
      ? { plan: { ...work, planSource: { ...work.planSource, guarding } } }
      : { plan: work, fault: error.message };
  }
}

function readLastRunPlan(paths: WorkspacePaths, file: string): Plan | undefined {
  const path = resolveRealLocation(file);
  const last = listWorkspaceRuns(paths).findLast(
    ({ started: { source } }) => source.kind === "file" && source.path === path,
  );
  return last && new RunState(readIntactEvents(last.run.ledger)).work.plan;
}

/** Returns the file last passed with `--plan`, if it still exists. */
const findLastPlanFile = (paths: WorkspacePaths): string | undefined =>
  listWorkspaceRuns(paths)
    .flatMap(({ started: { source } }) => (source.kind === "file" ? source.path : []))
    .findLast((path) => existsSync(path));
