import { existsSync, statSync } from "node:fs";
import type { Spend } from "../../core/budget.ts";
import { ignoreErrors, type Outcome } from "../../core/errors.ts";
import type { Delivery, RunSettings } from "../../core/events.ts";
import { computeHash } from "../../core/hash.ts";
import type { Usage } from "../../core/model.ts";
import { isWithin } from "../../core/paths.ts";
import type { Question } from "../../core/question.ts";
import type { ExcludedPaths, FileChange, SnapshotId } from "../../core/snapshot.ts";
import { computeRunOutcome, type RunOutcome } from "../../runner/outcome.ts";
import { createWorkspaceRedactor } from "../../sandbox/secrets.ts";
import type { Snapshots } from "../../snapshot/snapshots.ts";
import type { RunPaths, WorkspacePaths } from "../../state/paths.ts";
import { type ForeachProgress, listForeachProgress } from "../../state/progress.ts";
import { RunState } from "../../state/run-state.ts";
import { getFileVersions } from "../../workspace/file-operations.ts";
import { type Place, resolveWorkspacePaths } from "../run-locator.ts";
import { AWAY, readState } from "../run-log.ts";
import { captureWorkInProgress, openWorkspaceSnapshots } from "../snapshots.ts";
import { getItemStatus, type ItemStatus, STALE_REASON } from "./item-status.ts";
import { getRaisedBudgetFlag, getResumeArguments, getVerifyArguments } from "./resume.ts";
import { createNoRunError, findRun, isLocked, listWorkspaceRuns, type StoredRun } from "./runs.ts";

export type { ItemStatus };

/** The part of a run's status that changes while it works, and needs only the ledger. */
export interface RunProgress {
  items: ItemStatus[];
  /** One entry for each `foreach` item whose values are in `items`. */
  foreach: ForeachProgress[];
  spent: Spend;
  settings?: RunSettings;
}

export interface RunStatus extends RunProgress {
  /** Absent before the plan's first run. */
  run?: string;
  workspace: string;
  goal: string;
  live: boolean;
  /** A later run exists in the workspace. This one is reported as it ended, whatever the files contain now. */
  superseded?: boolean;
  /** In milliseconds since 1970. */
  startedAt?: number;
  endedAt?: number;
  outcome?: Outcome;
  reason?: string;
  /** Present while a live run waits for an unavailable model server. */
  outage?: { reason: string; since: number };
  /** In a run's result: the validation error of the plan as last saved. */
  planFault?: string;
  delivery?: Delivery;
  /** The files that the run changed. */
  changes: FileChange[];
  /** The snapshot after those changes. */
  snapshot?: SnapshotId;
  /** Files that have changed since the checks last ran. */
  staleFiles: string[];
  waiting: (Question & { id: string; item?: string })[];
  lessons: string[];
  sessions: number;
  usage: Usage;
  /** The paths that snapshots exclude; present if the workspace was scanned. */
  uncovered?: ExcludedPaths;
  /** The `pawl` arguments that resume the run. */
  resume?: string[];
  /** If a budget is exhausted: the flag and value that allow twice the usage so far. */
  raisedBudget?: [flag: string, value: string];
  /** The `pawl` arguments that rerun the checks. */
  verify?: string[];
}

const MAX_LESSONS = 20;
const KILLED: RunOutcome = { outcome: "interrupted", reason: "Pawl was killed. Run again to resume." };
const ON_CLUSTER: RunOutcome = { outcome: "unfinished", reason: AWAY };

/** Returns the redacted status of a run. Reads the ledger and the workspace, and writes nothing. */
export async function status(locator: Place = {}): Promise<RunStatus> {
  const stored = findRun(locator);
  const paths = stored?.paths ?? resolveWorkspacePaths(locator);
  const redact = createWorkspaceRedactor(paths.workspace);
  if (!stored) return redact(await getStatusBeforeFirstRun(paths));
  return redact(await computeStatus(stored, readState(stored.run), await openWorkspaceSnapshots(paths, true)));
}

/** Redacts the secrets that the workspace and the environment contain now. */
export const redactStatus = (runStatus: RunStatus): RunStatus =>
  createWorkspaceRedactor(runStatus.workspace)(runStatus);

/** Returns the unredacted status of the run `stored`, whose ledger has been read into `state`. */
export async function computeStatus(stored: StoredRun, state: RunState, snapshots: Snapshots): Promise<RunStatus> {
  if (state.opened && listWorkspaceRuns(stored.paths).at(-1)?.run.id !== stored.run.id)
    return { ...(await describeRun(stored.run, state, snapshots, { live: false })), superseded: true };
  const live = !state.ended && isLocked(stored);
  // The ledger records a session's changes only when it ends.
  if (state.openSessions.size > 0)
    return describeRun(stored.run, state, snapshots, {
      live,
      tree: await captureWorkInProgress(stored, state, snapshots),
    });
  const edited = !live && state.work.lastAudit ? await listEditedFiles(stored.paths.workspace, state, snapshots) : [];
  return describeRun(stored.run, state, snapshots, { live, edited });
}

/** Returns the files that changed after the last recorded snapshot, including a plan file outside the workspace. */
async function listEditedFiles(
  workspace: string,
  { started, work }: RunState,
  snapshots: Snapshots,
): Promise<string[]> {
  const edited = (await snapshots.changes(work.tree, await snapshots.capture())).map(({ path }) => path);
  const versions = getFileVersions(workspace, Object.keys(work.largeFiles));
  edited.push(...Object.keys(work.largeFiles).filter((path) => versions?.[path] !== work.largeFiles[path]));
  if (started?.source.kind !== "file" || isWithin(started.workspace, started.source.path)) return edited;
  const { path } = started.source;
  if ((ignoreErrors(() => statSync(path).mtimeMs) ?? 0) <= (work.lastAudit?.at ?? Infinity)) return edited;
  const { loadPlan } = await import("../plans.ts");
  const plan = ignoreErrors(() => loadPlan(path, started.workspace).planSource.plan);
  const isUnchanged =
    plan && computeHash(createWorkspaceRedactor(started.workspace)(plan)) === computeHash(work.declaredPlan);
  return isUnchanged ? edited : [...edited, path];
}

export function getRunProgress(state: RunState, filesChanged = false): RunProgress {
  return {
    items: state.work.plan.items.map((item) => getItemStatus(state, item, filesChanged)),
    foreach: listForeachProgress(state),
    spent: state.spending.getTotal(),
    settings: state.opened?.settings,
  };
}

export async function describeRun(
  run: RunPaths,
  state: RunState,
  snapshots: Snapshots,
  { live, edited = [], tree = state.work.tree }: { live: boolean; edited?: string[]; tree?: SnapshotId },
): Promise<RunStatus> {
  const { work } = state;
  const uncheckedEdits = [...work.userChanges]
    .filter(([, seq]) => seq > (work.lastAudit?.seq ?? Infinity))
    .map(([path]) => path);
  const staleFiles = live ? [] : [...new Set([...edited, ...uncheckedEdits])];
  const progress = getRunProgress(state, staleFiles.length > 0);
  const ended = live ? undefined : (state.ended ?? (state.opened && KILLED));
  return {
    run: run.id,
    workspace: state.started?.workspace ?? "",
    delivery: state.opened?.delivery,
    goal: work.plan.goal,
    live,
    startedAt: state.started?.at,
    endedAt: state.ended?.at,
    ...(ended && (existsSync(run.receipt) ? ON_CLUSTER : getCurrentOutcome(state, ended, progress.items))),
    outage: live ? state.outage : undefined,
    ...progress,
    spent: state.spending.getTotal(live ? Date.now() : undefined),
    changes: await snapshots.changes(work.originals, tree),
    snapshot: tree,
    staleFiles,
    waiting: state.listWaitingQuestions().map(({ id, item, question }) => ({ id, item, ...question })),
    lessons: state.notes.slice(-MAX_LESSONS).map(({ text }) => text),
    sessions: state.sessions,
    usage: state.spending.usage,
    uncovered: snapshots.getExcludedPaths(),
    resume: getResumeArguments(state),
    raisedBudget: getRaisedBudgetFlag(state, progress.items),
    verify: getVerifyArguments(state),
  };
}

/** Returns the recorded outcome, unless an edit, a rewind, a review or `pawl verify` has since changed item states. */
function getCurrentOutcome({ work }: RunState, { outcome, reason }: RunOutcome, items: ItemStatus[]): RunOutcome {
  const isReviewed = outcome === "needsPerson" && !items.some(({ state }) => state === "blocked");
  if (items.length === 0 || (outcome !== "verified" && outcome !== "unproven" && !isReviewed))
    return { outcome, reason };
  return items.some(({ stale }) => stale)
    ? { outcome: "unproven", reason: `The evidence is stale: ${STALE_REASON}.` }
    : computeRunOutcome(work);
}

async function getStatusBeforeFirstRun({ workspace }: WorkspacePaths): Promise<RunStatus> {
  const { loadPlan, findDefaultPlanFile: usualPlanFile } = await import("../plans.ts");
  if (!usualPlanFile(workspace)) throw createNoRunError();
  const state = new RunState();
  state.work.setPlan(loadPlan(undefined, workspace).planSource.plan);
  return {
    workspace,
    goal: state.work.plan.goal,
    live: false,
    resume: ["run"],
    ...getRunProgress(state),
    changes: [],
    staleFiles: [],
    waiting: [],
    lessons: [],
    sessions: 0,
    usage: state.spending.usage,
  };
}
