import { normalize } from "node:path";
import type { Service } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { RunState } from "../state/run-state.ts";
import { createPathMatcher } from "../verify/tree.ts";
import type { RunLog, VerificationContext } from "./run.ts";

/** For each sandbox, the tree on which each of the plan's services was started. */
const startingTrees = new WeakMap<Sandbox, Map<string, SnapshotId>>();

/**
 * Starts each of the plan's services that is not running. Restarts one that was started on other files, so that checks
 * do not test outdated code.
 */
export async function ensureServices(
  { state, sandbox, workingCopy, tree, record }: VerificationContext,
  now: SnapshotId = state.work.tree,
): Promise<void> {
  const { plan } = state.work;
  workingCopy.isLiveData = createServiceDataMatcher(state);
  if (plan.services.length === 0) return;
  const startedOn = startingTrees.get(sandbox) ?? new Map<string, SnapshotId>();
  startingTrees.set(sandbox, startedOn);
  const statuses = await sandbox.services.status();
  for (const service of plan.services) {
    const changes = service.keep ? [] : await tree.snapshots.changes(startedOn.get(service.name) ?? now, now);
    const isServiceData = createPathMatcher(service.writes ?? []);
    const isCurrent = changes.every(({ path }) => isServiceData(path));
    if (isCurrent && statuses.some(({ name, up }) => name === service.name && up)) continue;
    const { up, logFile } = await workingCopy.withSnapshot(now, () =>
      sandbox.services.start(service, tree.protection.access),
    );
    startedOn.set(service.name, now);
    const text = up
      ? `Started the service ${service.name}.`
      : `The service ${service.name} did not come up; see ${logFile}.`;
    record({ type: "notice", level: up ? "info" : "warning", layer: up ? undefined : "runtime", text });
  }
}

/** Matches the files that the plan's services write. A service that may write everywhere has no data of its own. */
export function createServiceDataMatcher({ work }: RunState): (path: string) => boolean {
  const paths = work.plan.services.flatMap(({ writes = [] }) => writes);
  return createPathMatcher(paths.filter((path) => normalize(`${path}/`) !== "./"));
}

/**
 * Returns the service to start for the model's request. The model may restart one of the plan's services, but not
 * replace it.
 */
export function admitService({ state, record }: RunLog, requested: Service): Service {
  const declared = state.work.plan.services.find(({ name }) => name === requested.name);
  if (!declared) record({ type: "service.started", service: requested });
  return declared ?? requested;
}
