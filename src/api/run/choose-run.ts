import { computeHash } from "../../core/hash.ts";
import type { RunPaths, WorkspacePaths } from "../../state/paths.ts";
import type { RunOptions } from "../options.ts";
import type { LoadedPlan } from "../plans.ts";
import { listWorkspaceRuns, requireRun } from "../records/runs.ts";
import { readState } from "../run-log.ts";

/**
 * Returns the plan's last run, or a new one if that run shares no item with the plan or was a single task that ended
 * unproven.
 */
export function chooseRun(paths: WorkspacePaths, { source, planSource }: LoadedPlan, options: RunOptions): RunPaths {
  if (options.run) return requireRun(options).run;
  const last = options.fresh
    ? undefined
    : listWorkspaceRuns(paths).findLast(({ started }) => computeHash(started.source) === computeHash(source));
  if (!last) return paths.newRun();
  const { work, ended } = readState(last.run);
  const ids = new Set(planSource.plan.items.map(({ id }) => id));
  const { items } = work.declaredPlan;
  const isUnrelated = items.length > 0 && !items.some(({ id }) => ids.has(id));
  const endedUnproven = ended?.outcome === "unproven" && items.every(({ id }) => work.isAccepted(id));
  return isUnrelated || (source.kind === "inline" && endedUnproven) ? paths.newRun() : last.run;
}
