import type { PlanSource } from "../runner/plan-source.ts";
import type { WorkspacePaths } from "../state/paths.ts";
import { deriveProtection } from "../verify/protection.ts";
import { addPlanProtection } from "./guarded-plan.ts";
import { openWorkspaceSnapshots } from "./snapshots.ts";

/** Returns the files of the hidden checks in the given plan, by default the workspace's, without an open run. */
export async function listHiddenFiles(
  paths: WorkspacePaths,
  { plan, guarding, pathInWorkspace }: PlanSource = addPlanProtection(paths).plan.planSource,
): Promise<string[]> {
  const plans = guarding ? [plan, guarding] : [plan];
  const allChecks = plans.flatMap(({ guards, items }) => [...guards, ...items.flatMap(({ checks }) => checks)]);
  if (!allChecks.some(({ hidden }) => hidden)) return [];
  const snapshots = await openWorkspaceSnapshots(paths, true);
  const originals = await snapshots.capture();
  const { workspace } = paths;
  const { access } = await deriveProtection({
    workspace,
    plan,
    alongside: guarding,
    planFile: pathInWorkspace,
    editable: [],
    snapshots,
    originals,
  });
  return access.hidden;
}
