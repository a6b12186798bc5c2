import type { Entry, EventOf } from "../core/events.ts";
import type { ApprovalRequest, CheckResult, Evidence, Proof, RejectionRule } from "../core/evidence.ts";
import type { Item } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { sumBy } from "../core/sum.ts";
import type { RunState } from "../state/run-state.ts";
import type { RunStore } from "../state/run-store.ts";
import { computeChecksHash } from "../state/work-state.ts";
import type { WorkingCopy } from "../workspace/working-copy.ts";
import type { ChangeSet } from "./check-files/classifier.ts";
import { type CheckGroup, CheckRunner, type CheckRunnerOptions, hasPassed } from "./check-runner.ts";
import { DifferentialVerification, editsExistingLines, type Violation } from "./differential.ts";
import { suggestEditablePaths, suggestSandboxFlags, summarizeResult } from "./feedback.ts";
import type { Protection } from "./protection.ts";

interface VerificationResult {
  evidence: Evidence;
  /** The tree that was verified: the candidate, with the base's version of `denied` and `weakened`. */
  snapshot: SnapshotId;
  /** Changed paths that the item may not write. */
  denied: string[];
  /** Changed check files that pass without the work, and that the work does not need. */
  weakened: string[];
}

/** Every check passes. An acceptance without a `proof` is unproven, for `unprovenReason`. */
export interface Acceptance extends VerificationResult {
  status: "accepted";
  proof?: Proof;
  unprovenReason?: string;
  /** Existing check files in which the work changes or removes lines. */
  changedCheckFiles: string[];
}

export interface Rejection extends VerificationResult {
  status: "rejected";
  rule: RejectionRule;
  /** One line, which the model may see. */
  reason: string;
  /** The check that failed, on the candidate or on a variant of it. */
  failure?: CheckResult;
  /** Present if the user could approve the candidate as it is. */
  approval?: ApprovalRequest;
}

export type Verification = Acceptance | Rejection;

/** The checks that a candidate must pass. */
export interface CandidateChecks {
  own: CheckGroup;
  /** The guards, and the accepted items' checks that run before each acceptance. */
  others: CheckGroup[];
  /** Returns the checks of all accepted items and the guards. Called only if check files changed. */
  listAll(): CheckGroup[];
}

/** Runs checks on snapshots, and is the only writer of evidence. It leaves the working copy unchanged. */
export interface Verifier {
  /** Runs the differential procedure on `candidate`, the work for `item` since `base`, and records the evidence. */
  verifyCandidate(item: Item, base: SnapshotId, candidate: SnapshotId, checks: CandidateChecks): Promise<Verification>;
  /** Runs an item's own checks once, with a timeout derived from the baseline's duration, and records nothing. */
  screenCandidate(item: Item, candidate: SnapshotId, group: CheckGroup): Promise<Evidence>;
  /** Runs `groups` on `snapshot`, and records nothing. */
  runChecks(snapshot: SnapshotId, groups: CheckGroup[]): Promise<Evidence>;
  /** Records a result of `runChecks`. The purpose `entry` is a baseline, and `audit` a regression check. */
  recordEvidence(purpose: EventOf<"evidence.recorded">["purpose"], evidence: Evidence, item?: Item): void;
}

export interface VerifierOptions extends Pick<CheckRunnerOptions, "functions"> {
  workingCopy: WorkingCopy;
  state: RunState;
  store: RunStore;
  record(entry: Entry): void;
  getProtection(): Protection;
  signal: AbortSignal;
}

const SHORT_TIMEOUT = { minMs: 5000, durationFactor: 10, growthFactor: 1.5 };
/** Tools write these when they run, so a change to one is no effect of the work. */
const CACHE_PATH = /(^|\/)(__pycache__|\.[\w-]*cache|\.vite(st)?|\.turbo)\//;

export class DifferentialVerifier implements Verifier {
  readonly #checkRunner: CheckRunner;
  readonly #screeningTimeouts = new Map<string, number>();
  readonly #reportedSuggestions = new Set<string>();

  constructor(private readonly options: VerifierOptions) {
    const { workingCopy, functions, state, record } = options;
    this.#checkRunner = new CheckRunner({
      workingCopy,
      functions,
      onCheck: (check) => record({ type: "check.started", check }),
      getEnvironmentKey: async () => [
        state.environmentVersion,
        state.work.plan.services.length > 0 && (await workingCopy.sandbox.services.status()),
      ],
    });
  }

  runChecks(snapshot: SnapshotId, groups: CheckGroup[]): Promise<Evidence> {
    const { getProtection, signal } = this.options;
    return this.#checkRunner.runChecks(snapshot, groups, { protection: getProtection(), signal });
  }

  async screenCandidate(item: Item, candidate: SnapshotId, group: CheckGroup): Promise<Evidence> {
    const { state, getProtection, signal } = this.options;
    const maxTimeoutMs =
      this.#screeningTimeouts.get(item.id) ?? deriveTimeoutMs(state.work.entryResults.get(item.id) ?? []);
    const evidence = await this.#checkRunner.runChecks(candidate, [group], {
      protection: getProtection(),
      signal,
      maxTimeoutMs,
    });
    // A baseline that fails early says little about how long a pass takes, so each timeout raises the next limit.
    if (evidence.results.some(({ outcome }) => outcome === "timeout"))
      this.#screeningTimeouts.set(item.id, Math.round(maxTimeoutMs * SHORT_TIMEOUT.growthFactor));
    return evidence;
  }

  recordEvidence(purpose: EventOf<"evidence.recorded">["purpose"], evidence: Evidence, item?: Item): void {
    const { state, store, record, workingCopy } = this.options;
    // Other items' passing checks are only counted, or each record would grow with the plan. The exception is an
    // approval, which resets all test counts.
    const keepsAll = purpose === "entry" || (item && state.work.getRecord(item).grantedApproval);
    const results = evidence.results.filter(
      (result) => keepsAll || !hasPassed(result) || result.item === undefined || result.item === item?.id,
    );
    const stored = { ...evidence, results, othersPassed: evidence.results.length - results.length };
    if (purpose !== "entry") store.saveEvidence(stored);
    record({ type: "evidence.recorded", purpose, item: item?.id, evidence: stored });
    const suggestions = results.flatMap((result) => suggestSandboxFlags(result, workingCopy.sandbox));
    if (purpose === "entry") suggestions.push(...suggestEditablePaths(results, this.options.getProtection()));
    for (const text of suggestions) {
      if (!this.#reportedSuggestions.has(text))
        record({ type: "notice", level: "warning", layer: "permissions", text });
      this.#reportedSuggestions.add(text);
    }
  }

  async verifyCandidate(
    item: Item,
    base: SnapshotId,
    candidate: SnapshotId,
    checks: CandidateChecks,
  ): Promise<Verification> {
    const { workingCopy, getProtection } = this.options;
    const { snapshot, reverted } = await getProtection().revertDeniedChanges(base, candidate, item);
    const verification = await workingCopy.withSnapshot(snapshot, () => this.#verify(item, base, snapshot, checks));
    this.recordEvidence("finish", verification.evidence, item);
    return { ...verification, denied: reverted.map(({ path }) => path) };
  }

  async #verify(item: Item, base: SnapshotId, candidate: SnapshotId, checks: CandidateChecks): Promise<Verification> {
    const { state, getProtection, workingCopy, signal } = this.options;
    const protection = getProtection();
    const changeSet = { base, candidate, changes: await workingCopy.snapshots.changes(base, candidate) };
    const checkChanges = await protection.selectCheckFileChanges(changeSet, item);
    const isApproved = await this.#isApproved(item, changeSet);
    const groups = [checks.own, ...checks.others];
    const ignoreCounts = (selected: CheckGroup[]): CheckGroup[] =>
      selected.map((group) => ({ ...group, testsBefore: group.testsBefore?.map((counts) => counts && NO_TESTS) }));

    // Step 1. The item's own checks run first, so that an ordinary failure is found without running the others.
    const mayDropTests = checkChanges.length > 0;
    let evidence = await this.runChecks(candidate, mayDropTests ? ignoreCounts([checks.own]) : [checks.own]);
    if (evidence.passed) evidence = await this.runChecks(candidate, mayDropTests ? ignoreCounts(groups) : groups);
    const passesIgnoringCounts = evidence.passed;
    if (passesIgnoringCounts && mayDropTests && !isApproved) evidence = await this.runChecks(candidate, groups);
    const result = { evidence, snapshot: candidate, denied: [], weakened: [] };
    const rejectFailure = (failure: CheckResult): Rejection => {
      const rule = failure.item === item.id ? "check" : failure.item === undefined ? "guard" : "regression";
      return {
        ...result,
        status: "rejected",
        rule,
        failure,
        reason: describeOwner(failure, item) + summarizeResult(failure),
      };
    };
    const rejectViolation = ({ failure, ...violation }: Violation): Rejection => {
      const { rule, reason } = violation;
      return {
        ...result,
        evidence: { ...evidence, passed: false },
        status: "rejected",
        rule,
        reason,
        failure,
        approval: { ...violation, base, candidate },
      };
    };
    const failure = evidence.results.find((each) => !hasPassed(each));
    if (failure && !passesIgnoringCounts) return rejectFailure(failure);

    // If the code without the work never ends, the baseline has already waited for the full timeout.
    const hasTimedOut = state.work.entryResults.get(item.id)?.some(({ outcome }) => outcome === "timeout");
    const controlTimeoutMs = hasTimedOut ? deriveTimeoutMs(evidence.results) : undefined;
    const differential = new DifferentialVerification({
      item,
      changeSet,
      protection,
      evidence,
      group: checks.own,
      failingTrees: this.#listFailingTrees(item, base, checks.own),
      hasExternalEffects:
        !state.work.getRecord(item).baseline.passed && (await this.#hasExternalEffects(item, changeSet)),
      isApproved,
      allowsNewTests: state.work.plan.newTests !== false,
      runChecks: (snapshot, selected, isControl) =>
        this.#checkRunner.runChecks(snapshot, selected, {
          protection,
          signal,
          isControl,
          maxTimeoutMs: isControl ? controlTimeoutMs : undefined,
        }),
    });
    const allGroups = checkChanges.length > 0 ? [checks.own, ...checks.listAll()] : [];
    const violation = isApproved ? undefined : await differential.runOriginalCheckFiles(allGroups);
    if (violation) return rejectViolation(violation);
    if (failure) return rejectFailure(failure);

    const conclusion = await differential.runWithoutWork();
    if ("weakened" in conclusion) {
      const restored = await this.#verify(item, base, await differential.revertCheckFiles(conclusion.weakened), checks);
      return { ...restored, weakened: [...restored.weakened, ...conclusion.weakened.map(({ path }) => path)] };
    }
    const changedCheckFiles = checkChanges.filter(editsExistingLines).map(({ path }) => path);
    let lateViolation = conclusion.violation;
    if (!isApproved) lateViolation ??= await differential.runWithoutSuppressions(groups);
    if (!isApproved && changedCheckFiles.length > 0)
      lateViolation ??= await differential.runLaterCheckFiles(this.#listLaterItems(item));
    if (lateViolation) return rejectViolation(lateViolation);
    // Amending work that the user rejected does not take away the proof that it had.
    const proof =
      conclusion.proof ?? (changeSet.changes.length > 0 ? state.work.getRecord(item).rework?.proof : undefined);
    return {
      ...result,
      status: "accepted",
      proof: proof && isApproved ? "approval" : proof,
      unprovenReason: proof ? undefined : conclusion.unprovenReason,
      changedCheckFiles,
    };
  }

  /** An approval covers exactly the approved change, merged with whatever has reached the base since. */
  async #isApproved(item: Item, { base, candidate }: ChangeSet): Promise<boolean> {
    const { state, workingCopy } = this.options;
    const approval = state.work.getRecord(item).grantedApproval;
    const merge = approval && (await workingCopy.snapshots.merge(approval.base, base, approval.candidate));
    return !!merge && "merged" in merge && (await workingCopy.snapshots.changes(merge.merged, candidate)).length === 0;
  }

  /** Returns the items that are not accepted yet, and have other checks than `item`. */
  #listLaterItems(item: Item): Item[] {
    const { work } = this.options.state;
    return work.plan.items.filter(
      (other) => !work.isAccepted(other.id) && computeChecksHash(other) !== computeChecksHash(item),
    );
  }

  /** Returns the trees without the item's work on which its checks were seen to fail. */
  #listFailingTrees(item: Item, base: SnapshotId, { checks }: CheckGroup): SnapshotId[] {
    const { work } = this.options.state;
    const { baseline, firstBaseline, reopened } = work.getRecord(item);
    const failedAtStart = !baseline.passed || reopened || checks.some((check) => "run" in check && check.metric);
    const trees = failedAtStart ? [base] : [];
    if (firstBaseline.passed || trees.includes(firstBaseline.snapshot)) return trees;
    // An earlier item may have done this item's work. If it has the same checks, they cannot tell the two apart.
    const isShared = work.plan.items.some(
      (other) =>
        other.id !== item.id &&
        work.records.get(other.id)?.verifiedWork &&
        computeChecksHash(other) === computeChecksHash(item),
    );
    return isShared ? trees : [...trees, firstBaseline.snapshot];
  }

  /** Whether the item may have changed something that no snapshot contains, so that reverting files cannot undo its work. */
  async #hasExternalEffects(item: Item, { changes }: ChangeSet): Promise<boolean> {
    const { state, workingCopy } = this.options;
    const { kind, options } = workingCopy.sandbox;
    if ([...state.externalOperations.values()].some((operation) => operation.item === item.id)) return true;
    const hasServices = state.work.plan.services.length + state.modelServices.size > 0;
    // A service keeps running the candidate's code while the files are reverted.
    if (hasServices && changes.length > 0) return true;
    const canReachOutside =
      hasServices || kind === "none" || options.network || options.writable.length > 0 || !!options.ports?.length;
    if (canReachOutside && state.work.getRecord(item).hasRunCommand) return true;
    const excluded = (await workingCopy.listExcludedChanges()).filter(({ path }) => !CACHE_PATH.test(path));
    // A change to build output counts only if it is new or its sources changed too. Package changes are validated.
    return excluded.some(
      ({ path, kind: change }) =>
        changes.length > 0 ||
        change === "added" ||
        this.options.getProtection().isEditable(path) ||
        /(^|\/)(node_modules|site-packages|vendor)\//.test(path),
    );
  }
}

/** Earlier counts that any number of tests and skips satisfies. */
const NO_TESTS = { passed: 0, failed: 0, skipped: Number.POSITIVE_INFINITY };

/** Returns a timeout well above the duration of `results`, ignoring those that timed out. */
function deriveTimeoutMs(results: CheckResult[]): number {
  const durationMs = sumBy(results, ({ outcome, ms }) => (outcome === "timeout" ? 0 : ms));
  return Math.max(SHORT_TIMEOUT.minMs, SHORT_TIMEOUT.durationFactor * durationMs);
}

/** Returns a sentence that names the owner of a failed check, or "" if that is `item`. */
export function describeOwner({ item: owner }: CheckResult, item: Item): string {
  if (owner === item.id) return "";
  return `${owner === undefined ? "A guard fails" : `The earlier item "${owner}" now fails`}, and it must pass too. `;
}
