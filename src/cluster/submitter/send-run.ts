import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { withCleanup } from "../../api/cleanup.ts";
import { type RunOptions, resolveSettings } from "../../api/options.ts";
import { loadPlan } from "../../api/plans.ts";
import { chooseRun } from "../../api/run/choose-run.ts";
import { LockedWorkspace } from "../../api/workspace.ts";
import { createUsageError } from "../../core/errors.ts";
import { computeHash } from "../../core/hash.ts";
import { isWithin } from "../../core/paths.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import { formatList } from "../../core/text.ts";
import { convertToPlanInput } from "../../lab/suite/task.ts";
import { validate } from "../../plan/validation.ts";
import { readInbox } from "../../runner/user-input.ts";
import { openRepository } from "../../snapshot/repository.ts";
import { Store } from "../../snapshot/store.ts";
import { writeJsonAtomically } from "../../state/atomic.ts";
import { readEvents } from "../../state/log.ts";
import type { RunPaths, WorkspacePaths } from "../../state/paths.ts";
import type { Cluster } from "../cluster.ts";
import { JobDirectory, type JobOf, jobSettingsSchema } from "../job.ts";
import { CLUSTER_VERSION, versionSchema } from "../log-segment.ts";
import { ReplicationLog } from "../replication-log.ts";
import { copySnapshots, getReplicaRun, getReplicaSnapshots, pushRun } from "../run-files.ts";

/** The reference to a submitted run's job, with which a later process can fetch the result. */
export interface Receipt {
  job: string;
  planHash: string;
  /** The snapshot that was submitted. */
  sent: SnapshotId;
}

export function readReceipt(run: RunPaths): Receipt {
  const { v, ...receipt } = JSON.parse(readFileSync(run.receipt, "utf8"));
  validate(v, versionSchema, `receipt ${run.receipt}`);
  return receipt;
}

export const getReplicaDirectory = ({ directory }: RunPaths): string => join(directory, "replica");

export const createWorkerFlagError = (names: string[]): Error =>
  createUsageError(
    `With --queue, the model, the tools and the sandbox are the worker's own. Give ${formatList(names.map(formatFlag))} to "pawl worker".`,
  );

const formatFlag = (name: string): string =>
  name === "sandbox" ? "--no-sandbox" : `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/**
 * Starts or resumes a run as `runPlan` does, records the user's changes, and copies the run to the shared directory.
 */
export function sendRun(
  paths: WorkspacePaths,
  cluster: Cluster,
  options: RunOptions,
  settings: JobOf<"run">["settings"],
): Promise<RunPaths> {
  return withCleanup(async (defer) => {
    if (isWithin(paths.workspace, cluster.shared))
      throw createUsageError(
        `The shared directory ${cluster.shared} is inside the workspace. Use a directory outside it.`,
      );
    const loadedPlan = loadPlan(options.plan, paths.workspace);
    const { planSource, source } = loadedPlan;
    const workspace = await LockedWorkspace.open(paths, defer);
    const run = chooseRun(paths, loadedPlan, options);
    await workspace.recoverUnless(run);

    const snapshot = await workspace.snapshots.capture();
    const baseCommit = (await openRepository(paths.workspace))?.baseCommit;
    const runLog = workspace.startRun(run, { source, snapshot, baseCommit }, options.onEvent);
    await workspace.recover(runLog);
    await workspace.tree(planSource, settings.editable ?? []).sync(runLog);
    readInbox(runLog);

    const { folders: directories, tooLarge, unreadable } = workspace.snapshots.getExcludedPaths();
    const excluded = [...(planSource.plan.setup ? [] : directories), ...tooLarge, ...unreadable];
    if (excluded.length > 0) {
      const text = `The worker will not have ${formatList(excluded)}. If the work needs that, have the plan's setup build it.`;
      runLog.record({ type: "notice", level: "warning", text });
    }
    const plan = planSource.pathInWorkspace ?? convertToPlanInput(planSource.plan);
    const job = JobDirectory.create(cluster.shared, { kind: "run", run: run.id, plan, settings });
    await uploadRun(paths, run, new ReplicationLog(job.path, getReplicaDirectory(run)));
    const receipt: Receipt = { job: job.id, planHash: computeHash(planSource.plan), sent: runLog.state.work.tree };
    writeJsonAtomically(run.receipt, { v: CLUSTER_VERSION, ...receipt });
    return run;
  });
}

async function uploadRun(paths: WorkspacePaths, run: RunPaths, log: ReplicationLog): Promise<void> {
  rmSync(log.replica, { recursive: true, force: true });
  await copySnapshots(readEvents(run.ledger), paths.snapshots, new Store(getReplicaSnapshots(log), false));
  for (const part of ["ledger", "journal", "evidence"] as const) {
    if (existsSync(run[part])) cpSync(run[part], getReplicaRun(log, run.id)[part], { recursive: true });
  }
  pushRun(log, run.id);
}

/**
 * Rejects a flag that only a worker can apply. Such keys in the settings file are ignored, because it also serves local
 * runs.
 */
export function resolveJobSettings(options: RunOptions): JobOf<"run">["settings"] {
  const { workspace = process.cwd() } = options;
  const isJobSetting = (name: string): boolean => name in jobSettingsSchema.shape;
  const excluded = Object.keys(options.settings ?? {}).filter((name) => !isJobSetting(name) && name !== "branch");
  if (excluded.length > 0) throw createWorkerFlagError(excluded);
  const { maxTime, maxItemTime, editable, ...others } = resolveSettings(options);
  const settings = {
    ...Object.fromEntries(Object.entries(others).filter(([name]) => isJobSetting(name))),
    maxTime: maxTime && maxTime / 1000,
    maxItemTime: maxItemTime && maxItemTime / 1000,
    editable: editable?.map((path) => relative(workspace, resolve(workspace, path)) || "."),
  };
  return validate(settings, jobSettingsSchema, "set of options");
}
