import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { PawlError } from "../core/errors.ts";
import { computeHash } from "../core/hash.ts";
import { isWithin } from "../core/paths.ts";
import type { Plan } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { readBounded } from "../plan/document.ts";
import { decodePlan } from "../plan/schema.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import type { RunLog } from "./run.ts";

/** Keeps a run's plan up to date with the user's last saved version. */
export interface PlanSource {
  readonly plan: Plan;
  readonly pathInWorkspace?: string;
  /** For a chat or a single task: the workspace's own plan, whose protected paths still apply. */
  readonly guarding?: Plan;
  /** The validation error of the last saved version, if it is invalid. */
  readonly validationError?: string;
  refresh(runLog: RunLog, snapshots: Snapshots): Promise<void>;
}

/**
 * Sets the unredacted `plan`, because a check that contains a secret must run as written. The ledger's copy is
 * redacted.
 */
function applyPlan({ state, store, record }: RunLog, plan: Plan): void {
  if (plan === state.work.declaredPlan) return;
  if (computeHash(store.redactValue(plan)) !== computeHash(store.redactValue(state.work.declaredPlan)))
    record({ type: "plan.loaded", plan });
  state.work.setPlan(plan);
}

export function getRelativePathWithin(directory: string, file: string): string | undefined {
  const path = relative(directory, file);
  return isWithin(".", path) ? path : undefined;
}

export function createFixedPlan(plan: Plan, pathInWorkspace?: string): PlanSource {
  return { plan, pathInWorkspace, refresh: async (runLog) => applyPlan(runLog, plan) };
}

/** The constructor throws if the plan is invalid, before anything starts. */
export class PlanFile implements PlanSource {
  plan: Plan;
  readonly path: string;
  readonly pathInWorkspace?: string;
  validationError?: string;
  #bytes: Buffer;
  #loadedFor?: { bytes: Buffer; originals: SnapshotId };

  constructor(
    private readonly name: string,
    workspace: string,
  ) {
    this.#bytes = readBounded(name, "plan");
    this.plan = decodePlan(this.#bytes, relative(workspace, name));
    this.path = realpathSync(name);
    this.pathInWorkspace = getRelativePathWithin(workspace, this.path);
  }

  async refresh(runLog: RunLog, snapshots: Snapshots): Promise<void> {
    const { originals } = runLog.state.work;
    if (this.pathInWorkspace && this.#loadedFor?.originals === originals) return;
    try {
      const bytes = await this.#readUserVersion(snapshots, originals);
      if (!bytes.equals(this.#bytes)) this.plan = decodePlan(bytes, this.name);
      this.#bytes = bytes;
      this.validationError = undefined;
    } catch (error) {
      if (!(error instanceof PawlError) || error.outcome !== "badInput") throw error;
      if (error.message !== this.validationError)
        runLog.record({
          type: "notice",
          level: "warning",
          text: `${error.message}\nContinuing with the last valid plan.`,
        });
      this.validationError = error.message;
    }
    if (this.#loadedFor?.bytes.equals(this.#bytes) !== true) applyPlan(runLog, this.plan);
    this.#loadedFor = { bytes: this.#bytes, originals };
  }

  /** Reads a plan inside the workspace from `originals`, which contains only the user's changes. */
  async #readUserVersion(snapshots: Snapshots, originals: SnapshotId): Promise<Buffer> {
    const original = this.pathInWorkspace && (await snapshots.read(originals, this.pathInWorkspace));
    return original || readBounded(this.path, "plan");
  }
}
