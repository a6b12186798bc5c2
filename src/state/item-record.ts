import type { Event, EventOf } from "../core/events.ts";
import type { CheckResult, Proof } from "../core/evidence.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { MetricHistory } from "./metric-history.ts";
import { computeScore } from "./score.ts";

/** This many progress events reset the recovery policy. */
const PROGRESS_COUNT_TO_RESET_RECOVERY = 20;

/** Whether an operation can change more than the one file that it names. */
export const isCommand = ({ tool }: EventOf<"operation.started">): boolean => tool !== "write" && tool !== "edit";

/** A run of an item's checks without its work. */
export interface Baseline {
  snapshot: SnapshotId;
  passed: boolean;
  grants?: string;
}

/** The state of one item, folded from its events. */
export class ItemRecord {
  accepted?: EventOf<"item.accepted"> & { snapshot: SnapshotId };
  /** Its last acceptance, or the last kept attempt at its metric. This is what is committed. */
  verifiedWork?: { seq: number; snapshot: SnapshotId; evidence?: string; summary?: string };
  committed?: EventOf<"item.committed">;
  reopened?: EventOf<"item.reopened">;
  parked?: EventOf<"item.parked">;
  /** A change that waits for `pawl approve`. */
  pendingApproval?: EventOf<"approval.requested">;
  /** A change that the user approved, until the item is accepted. */
  grantedApproval?: EventOf<"approval.requested">;
  /** Every reason for which the user rejected its work, oldest first. */
  readonly reviewComments: string[] = [];
  /** Set from `pawl reject` of accepted work until the next acceptance. `proof` is that of the rejected work. */
  rework?: { proof?: Proof };
  readonly metric = new MetricHistory();
  lastSession?: EventOf<"session.ended">;
  lastFailure?: CheckResult;
  /** The baseline from when the item entered the run, and the latest one. */
  readonly firstBaseline: Baseline;
  baseline: Baseline;
  hasRunCommand = false;
  /** The files in which its unfinished work was merged into the workspace, each with the tree before that merge. */
  readonly unverifiedPaths = new Map<string, { before: SnapshotId; seq: number }>();
  /** The conclusion of its last acceptance, which also applies when it is accepted again after a regression. */
  #conclusion?: Pick<EventOf<"item.accepted">, "proof" | "unprovenReason">;
  /** The latest results of its own checks. */
  lastResults: CheckResult[];
  /** Its work has failed a check, so a single pass may be chance. */
  hasFailed = false;
  /** Its work in a working copy, from its first session until it is accepted. */
  lane?: EventOf<"lane.changed">;
  /** The tree before its first session, the tree before its current attempt, and the target of a rollback. */
  firstTree?: SnapshotId;
  start?: SnapshotId;
  best?: SnapshotId;
  bestScore: number;
  /** `best` is a candidate that beat the baseline's score, and not merely the tree at the end of a session. */
  hasRankedBest = false;
  /** The candidates that were verified since the item last started from scratch. */
  readonly checkedTrees = new Set<SnapshotId>();
  /** The `seq` at which its current attempt started, and at which it was last resumed. */
  startedAt = 0;
  resumedAt = 0;
  /** The paths that the run changed for it since its last commit. */
  readonly changed = new Set<string>();
  /** The paths that its accepted work changed, and the tree on which it was accepted, until its next session. */
  readonly acceptedPaths = new Set<string>();
  acceptedTree?: SnapshotId;
  /** Protected files that it changed, and that were restored. */
  readonly undone = new Set<string>();
  rejections: EventOf<"item.rejected">[] = [];
  /** The recovery strategies used since its score last improved. */
  recoverySteps: EventOf<"ladder.climbed">[] = [];
  /** Once it is split: the remaining steps. */
  steps?: string[];
  escalated = false;
  sessions = 0;
  turnsSinceProgress = 0;
  /**
   * The hashes of the trees and tool results that its sessions have seen, and the number of new ones from each call.
   */
  readonly progressHashes = new Set<string>();
  readonly progressCountByCall = new Map<string, number>();
  #progressSinceRecovery = 0;
  #lastCommit?: string;
  #lastTree?: SnapshotId;

  constructor(
    readonly entered: EventOf<"item.entered">,
    entryResults: CheckResult[],
    baseline: Omit<Baseline, "passed">,
  ) {
    this.baseline = this.firstBaseline = { ...baseline, passed: entered.passedBefore };
    this.lastFailure = entryResults.find(({ outcome }) => outcome !== "passed");
    this.lastResults = entryResults;
    this.bestScore = computeScore(entryResults);
  }

  /** Whether its current attempt has left no changes, so that other items can go first. */
  get leftNoWork(): boolean {
    const hasUnmergedWork = this.lane && !(this.lane.serial && this.lane.changes.length === 0);
    return !hasUnmergedWork && this.start !== undefined && this.start === this.best && this.start === this.#lastTree;
  }

  /** `workspace` is the snapshot of the user's directory at `event`. */
  apply(event: Event, workspace: SnapshotId): void {
    const tree = this.lane && this.lane.stage !== "joining" ? this.lane.snapshot : workspace;
    switch (event.type) {
      case "session.started":
        this.sessions += 1;
        this.hasRunCommand ||= !event.recordsCalls;
        this.acceptedTree = undefined;
        // Other items may have run meanwhile, and a rollback must not undo their work.
        if (this.leftNoWork) this.start = this.best = undefined;
        if (!this.start) this.startedAt = event.seq;
        this.firstTree ??= tree;
        this.start ??= tree;
        this.best ??= tree;
        break;
      case "session.ended":
        this.lastSession = event;
        this.#lastTree = event.snapshot;
        if (this.recoverySteps.length === 0 && !this.hasRankedBest) this.best = tree;
        break;
      case "lane.changed":
        this.#applyLaneChange(event);
        break;
      case "tree.changed":
        this.#lastTree = event.snapshot;
        for (const { path } of this.lane ? event.changes : [])
          this.unverifiedPaths.set(path, {
            before: this.unverifiedPaths.get(path)?.before ?? this.lane?.base ?? tree,
            seq: event.seq,
          });
        if (this.lane && event.merged)
          this.lane = { ...this.lane, base: event.snapshot, snapshot: event.snapshot, changes: [] };
        for (const { path } of event.changes) this.changed.add(path);
        break;
      case "protection.restored":
        for (const { path } of event.changes) this.undone.add(path);
        break;
      case "evidence.recorded":
        this.lastFailure = event.evidence.results.find(({ outcome }) => outcome !== "passed");
        this.lastResults = event.evidence.results.filter(({ item }) => item === event.item);
        if (event.purpose === "entry") {
          const { snapshot, passed, environment, results } = event.evidence;
          this.baseline = { snapshot, passed, grants: environment.grants };
          this.bestScore = computeScore(results);
          break;
        }
        this.hasFailed ||= this.lastFailure !== undefined;
        this.checkedTrees.add(event.evidence.snapshot);
        break;
      case "operation.started":
        this.hasRunCommand ||= isCommand(event);
        break;
      case "turn.ended":
        if (!event.wasted) this.turnsSinceProgress += 1;
        break;
      case "progress.made":
        this.progressHashes.add(event.hash);
        if (event.call) this.progressCountByCall.set(event.call, (this.progressCountByCall.get(event.call) ?? 0) + 1);
        this.turnsSinceProgress = 0;
        this.#progressSinceRecovery += 1;
        if (this.#progressSinceRecovery >= PROGRESS_COUNT_TO_RESET_RECOVERY) this.recoverySteps = [];
        break;
      case "ladder.climbed":
        this.#applyRecoveryStep(event);
        break;
      case "step.finished":
        this.steps = this.steps?.slice(1);
        break;
      default:
        this.#applyTransition(event, tree, workspace);
    }
  }

  #applyTransition(event: Event, tree: SnapshotId, workspace: SnapshotId): void {
    switch (event.type) {
      case "item.rejected":
        this.rejections.push(event);
        this.grantedApproval = undefined;
        if (event.score <= this.bestScore) break;
        this.best = tree;
        this.hasRankedBest = true;
        this.bestScore = event.score;
        this.recoverySteps = [];
        break;
      case "approval.requested":
        this.pendingApproval = event;
        break;
      case "approval.granted":
        if (this.pendingApproval?.changeHash !== event.changeHash) break;
        this.grantedApproval = this.pendingApproval;
        this.pendingApproval = this.parked = undefined;
        break;
      case "review.rejected":
        this.#applyReviewRejection(event.reason);
        break;
      case "metric.measured":
        this.#applyMeasurement(event);
        break;
      case "item.accepted":
        this.pendingApproval = this.grantedApproval = this.rework = undefined;
        if (event.proof ?? event.unprovenReason)
          this.#conclusion = { proof: event.proof, unprovenReason: event.unprovenReason };
        this.accepted = this.verifiedWork = { ...event, ...this.#conclusion, snapshot: workspace };
        this.unverifiedPaths.clear();
        this.acceptedTree = workspace;
        for (const path of this.changed) this.acceptedPaths.add(path);
        this.reopened = this.parked = this.committed = this.start = this.best = this.steps = this.lane = undefined;
        this.bestScore = 0;
        this.#resetRecovery();
        break;
      case "item.committed":
        // An item that ends at a plateau has nothing left to commit.
        this.#lastCommit = event.commit ?? (this.metric.lastKept && this.#lastCommit);
        this.committed = { ...event, commit: event.problem ? event.commit : this.#lastCommit };
        if (!event.problem) this.changed.clear();
        break;
      case "item.reopened":
        this.accepted = undefined;
        this.reopened = event;
        this.metric.plateauLength = 0;
        this.lastFailure = event.failure;
        break;
      case "item.parked":
        this.parked = event;
        break;
      case "item.resumed":
        this.parked = this.start = this.best = this.pendingApproval = undefined;
        this.resumedAt = event.seq;
        this.metric.plateauLength = 0;
        this.#resetRecovery();
        break;
    }
  }

  /** Each attempt at a metric starts from the best tree, with no recovery state. */
  #applyMeasurement(event: EventOf<"metric.measured">): void {
    this.metric.add(event, this.lastResults.at(-1));
    if (event.outcome === "baseline") return;
    if (event.outcome === "kept") {
      this.verifiedWork = event;
      this.committed = this.grantedApproval = undefined;
      for (const path of this.changed) this.acceptedPaths.add(path);
    }
    this.lastFailure = this.metric.getOpenFailure();
    this.unverifiedPaths.clear();
    this.firstTree = this.start = this.best = this.steps = this.lane = undefined;
    this.#resetRecovery();
  }

  /** Accepted work stays in the workspace, to be amended. Work that was pending approval is discarded. */
  #applyReviewRejection(reason: string): void {
    const { accepted } = this;
    this.reviewComments.push(reason);
    if (accepted) {
      const isProven = !accepted.unprovenReason && !this.entered.passedBefore;
      this.rework = { proof: accepted.proof ?? (isProven ? "check" : undefined) };
    } else if (this.pendingApproval) {
      this.start = this.best = this.lane = undefined;
    }
    this.accepted = this.parked = this.pendingApproval = this.grantedApproval = this.lastFailure = undefined;
    this.metric.plateauLength = 0;
    this.#resetRecovery();
  }

  #applyLaneChange(event: EventOf<"lane.changed">): void {
    // A rollback to a tree from before the merge would undo other items' work.
    if (!event.serial && event.base !== this.lane?.base) {
      this.firstTree = this.start = event.base;
      this.best = this.hasRankedBest ? event.snapshot : event.base;
    }
    this.lane = event;
    for (const { path } of event.changes) this.changed.add(path);
  }

  #applyRecoveryStep(event: EventOf<"ladder.climbed">): void {
    this.recoverySteps.push(event);
    this.#progressSinceRecovery = 0;
    if (event.rung === "split") this.steps = event.steps ?? [];
    if (event.rung !== "escalate") return;
    this.escalated = true;
    this.metric.plateauLength = 0;
  }

  #resetRecovery(): void {
    this.hasRankedBest = false;
    this.checkedTrees.clear();
    this.progressHashes.clear();
    this.progressCountByCall.clear();
    this.rejections = [];
    this.hasFailed = false;
    this.recoverySteps = [];
    this.turnsSinceProgress = 0;
  }
}
