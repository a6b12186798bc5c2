import type { Budget } from "./budget.ts";
import type { CheckpointKind } from "./checkpoint.ts";
import type { Outcome } from "./errors.ts";
import type { ApprovalRequest, CheckResult, Evidence, ProblemChange, Proof, RejectionRule } from "./evidence.ts";
import type { Message, ModelInfo, ModelRequest, ToolCall, ToolSpec, Usage } from "./model.ts";
import type { Plan, Service } from "./plan.ts";
import type { Question } from "./question.ts";
import type { ExcludedPaths, FileChange, SnapshotId } from "./snapshot.ts";
import type { Stop } from "./stop.ts";
import type { Effect, ToolErrorKind, ToolResult } from "./tool.ts";

/** The version of the ledger and journal formats, on every line. */
export const EVENT_VERSION = 1;

/** The source of a run's plan: a file, the arguments of `pawl do` or of a program, or none for a chat. */
export type RunSource = { kind: "file"; path: string } | { kind: "inline"; key: string } | { kind: "chat" };

/** Flags of the command line, each with its value if it has one: `[["--model", "m"], ["--network"]]`. */
export type Flags = string[][];

export interface RunSettings {
  /** The model's name, or the external agent's command. */
  worker: string;
  model?: ModelInfo;
  escalateTo?: string;
  sandbox: string;
  network: boolean;
  /** The host's loopback ports that commands can reach. */
  ports?: number[];
  budget: Budget;
  parallel: number;
  editable: string[];
  allow: string[];
  /** The disabled optional components. */
  without: string[];
  worktree?: { folder: string; branch: string };
}

/** What a process records when it opens a run. */
export interface RunConfiguration {
  settings: RunSettings;
  flags?: Flags;
  delivery?: Delivery;
}

/** The branch that receives a run's commits, under `--branch` or `--worktree`. */
export interface Delivery {
  branch: string;
  /** The branch that the user was on, and that a pull request would target. */
  base?: string;
  /** The remote to push to. Absent if the repository has none. */
  remote?: string;
}

export type RecoveryStrategy = "error" | "hint" | "retry" | "split" | "escalate" | "person";

/** `working`: the copy holds the snapshot. `moving`: it is being reset to it. `joining`: in older ledgers, a merge. */
export type LaneStage = "working" | "joining" | "moving";

export interface Handoff {
  branch?: string;
  /** The run's own changes in the session. */
  changed: FileChange[];
  lastCheck?: { check: string; result: string };
  /** Calls that were interrupted, and may have partly run. */
  interrupted: string[];
  /** The next step, in the model's words. */
  next?: string;
}

/** The events that the run's state is folded from. They are written to the ledger and to the journal. */
export type LedgerEntry =
  | {
      type: "run.started";
      run: string;
      workspace: string;
      source: RunSource;
      snapshot: SnapshotId;
      baseCommit?: string;
      flags?: Flags;
    }
  /** A process opened the run. */
  | ({ type: "run.opened" } & RunConfiguration)
  /** Written by the next process, when the last one died without ending the run. */
  | { type: "run.crashed"; lastAlive: number }
  | { type: "run.ended"; outcome: Outcome; reason: string }
  | { type: "run.rewound"; target: string; from: SnapshotId; to: SnapshotId; toSeq: number }
  | { type: "plan.loaded"; plan: Plan }
  /**
   * The user changed `paths`. `originals` is the starting tree with all the user's changes. In `shared` files, the run
   * overwrote the user's change.
   */
  | { type: "user.changed"; paths: string[]; shared: string[]; originals: SnapshotId }
  /** The user's directory is now `snapshot`. `changes` are the run's own since the last such event. */
  | {
      type: "tree.changed";
      snapshot: SnapshotId;
      changes: FileChange[];
      /** A merge completed. */
      merged?: boolean;
      /** The size and modification time of each merged file that is too large for snapshots. */
      largeFiles?: Record<string, string>;
    }
  /** Written before Pawl changes the user's directory to `snapshot`. The next `tree.changed` ends the merge. */
  | { type: "merge.started"; snapshot: SnapshotId }
  /** An item's work in its own copy: `changes` lead from the workspace's tree `base` to `snapshot`. */
  | {
      type: "lane.changed";
      item: string;
      base: SnapshotId;
      snapshot: SnapshotId;
      changes: FileChange[];
      stage: LaneStage;
      /** The work is in the run's main copy, and no other item runs beside it. */
      serial?: boolean;
    }
  /** Stored by earlier versions, and ignored. */
  | { type: "runners.pinned"; digests: Record<string, string> }
  | { type: "protection.restored"; changes: FileChange[] }
  | { type: "checkpoint.saved"; checkpoint: string; snapshot: SnapshotId; kind?: CheckpointKind; label: string }
  | { type: "evidence.recorded"; purpose: "entry" | "finish" | "audit"; evidence: Evidence }
  /** The item is new to the run, or its checks changed. */
  | { type: "item.entered"; item: string; checksHash: string; passedBefore: boolean }
  /**
   * `fingerprint` identifies the failure, a higher `score` is closer to passing, and `broke` is another item whose
   * check failed.
   */
  | {
      type: "item.rejected";
      item: string;
      evidence: string;
      reason: string;
      fingerprint: string;
      score: number;
      broke?: string;
      /** What moved since the item's previous failure, such as 161 to 152 errors. */
      change?: ProblemChange;
      rule?: RejectionRule;
      /** Present if the user could approve the rejected candidate as it is. */
      approval?: ApprovalRequest;
    }
  /** The item is suspended until the user approves or rejects the change. Its work stays out of the workspace. */
  | ({ type: "approval.requested"; item: string } & ApprovalRequest)
  | { type: "approval.granted"; item: string; changeHash: string }
  /** The user rejected the item's accepted or pending work with `pawl reject`. */
  | { type: "review.rejected"; item: string; reason: string }
  /** The values of the `foreach` item are fixed. `foreachHash` identifies the definition that gave them. */
  | { type: "item.expanded"; item: string; values: string[]; foreachHash: string }
  /** The baseline of a metric, or the end of one attempt at it. The work of a `kept` attempt is committed. */
  | {
      type: "metric.measured";
      item: string;
      outcome: "baseline" | "kept" | "discarded";
      /** The mean of `samples`. Both are absent if the attempt gave no measurement. */
      value?: number;
      samples?: number[];
      /** The best value before this attempt. */
      previous?: number;
      /** What the worker tried. */
      summary?: string;
      /** Why the attempt was discarded. */
      reason?: string;
      snapshot: SnapshotId;
      evidence?: string;
    }
  /** `work` is a hash of the task, the rubric, the tree and the evaluator's model. */
  | { type: "item.vetoed"; item: string; work: string; reasons: string }
  | {
      type: "item.accepted";
      item: string;
      evidence: string;
      summary: string;
      /** With neither field, the item is verified by `check` unless its checks passed when it entered the run. */
      proof?: Proof;
      unprovenReason?: string;
      /** Existing check files in which the work changed or removed lines. */
      changedCheckFiles?: string[];
    }
  | { type: "item.committed"; item: string; commit?: string; leftOut: string[]; problem?: string }
  /** `brokenBy` is the first checkpoint at which the check fails, and `culprit` the item accepted there. */
  | { type: "item.reopened"; item: string; reason: string; brokenBy: string; culprit?: string; failure: CheckResult }
  | { type: "item.parked"; item: string; state: "blocked" | "failed"; reason: string }
  | { type: "item.resumed"; item: string }
  | { type: "ladder.climbed"; item: string; rung: RecoveryStrategy; cause: string; steps?: string[] }
  /** The current step of a split item has ended. */
  | { type: "step.finished"; item: string }
  | { type: "session.started"; session: number; worker: string; recordsCalls: boolean; snapshot: SnapshotId }
  | { type: "session.ended"; session: number; stop: Stop; handoff: Handoff; snapshot: SnapshotId }
  /** The model server failed a request with `reason` and Pawl is retrying, or without `reason`, it responds again. */
  | { type: "model.outage"; reason?: string }
  /** A `wasted` request gave no reply. It counts against budgets, but not as a turn without progress. */
  | { type: "turn.ended"; usage: Usage; ms: number; wasted?: boolean }
  /** The item produced a new tree or tool result. `call` is the hash of the call that returned it. */
  | { type: "progress.made"; hash: string; call?: string }
  /** The model started a service, which ends with the process. */
  | { type: "service.started"; service: Service }
  | { type: "note.saved"; text: string }
  | { type: "steer.received"; text: string }
  | { type: "question.asked"; id: string; question: Question }
  | { type: "question.answered"; id: string; answer: string }
  /** A stored answer was consumed, so that one approval serves one call. */
  | { type: "answer.used"; id: string }
  /** Written before every call that has an effect. `args` is stored for external effects. */
  | {
      type: "operation.started";
      operation: string;
      tool: string;
      effect: Effect;
      summary: string;
      argsHash: string;
      args?: Record<string, unknown>;
    }
  /** An `unknown` outcome may be followed by the actual one, which is `late`: the caller never received it. */
  | {
      type: "operation.ended";
      operation: string;
      outcome: "succeeded" | "failed" | "unknown";
      result?: string;
      late?: boolean;
    };

/** The component to which an error is attributed. */
export type Layer = "model" | "context" | "tool" | "permissions" | "runtime" | "acceptance";

/**
 * Events that are written only to the journal. `conversation` distinguishes a session's own context from a subagent's.
 */
export type JournalEntry =
  /** A context was created or compacted. Each request consists of this and the messages added since. */
  | { type: "context.set"; conversation: string; cause: string; system: string; tools: ToolSpec[]; messages: Message[] }
  | { type: "message.added"; conversation: string; message: Message }
  | {
      type: "turn.started";
      conversation: string;
      tokens: number;
      window: number;
      toolChoice?: ModelRequest["toolChoice"];
    }
  | { type: "tool.started"; call: ToolCall; summary: string }
  | {
      type: "tool.ended";
      callId: string;
      tool: string;
      summary: string;
      outcome: "succeeded" | "failed" | "invalid" | "denied" | "unknown";
      text: string;
      /** Set unless the call succeeded. Absent in journals of Pawl 0.1.0. */
      errorKind?: ToolErrorKind;
      details?: ToolResult["details"];
      operation?: string;
      ms: number;
    }
  | { type: "protection.set"; paths: string[]; uncovered?: ExcludedPaths }
  | { type: "notice"; level: "info" | "warning"; text: string; layer?: Layer };

/** Shown live and never stored. */
export type LiveEntry =
  | { type: "model.streamed"; kind: "text" | "reasoning"; text: string }
  | { type: "model.prefilling"; done: number; total: number }
  /**
   * The complete text that is about to be truncated. It is redacted first, so that truncation cannot split a secret.
   */
  | { type: "text.overflowed"; text: string }
  | { type: "check.started"; check: string };

/** Added to every event of an item or a session. */
export interface Scope {
  item?: string;
  session?: number;
}

export type Entry = (LedgerEntry | JournalEntry | LiveEntry) & Scope;

/** `seq` increases through a run, and `at` is in milliseconds since 1970. */
export type Event = Entry & { v: number; seq: number; at: number };

export type EventOf<Type extends Event["type"]> = Extract<Event, { type: Type }>;

/** Redacts secrets in an entry, stores it, notifies listeners, and returns the redacted entry. */
export type Recorder = <Input extends Entry>(entry: Input) => Input;

/** An operation as the ledger records it. With no `outcome`, it is running, or the process died during it. */
export type Operation = EventOf<"operation.started"> &
  Partial<Pick<EventOf<"operation.ended">, "outcome" | "result" | "late">>;
