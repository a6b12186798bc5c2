// The services that a run consists of. A function takes only the groups that it uses.
import type { Budget } from "../core/budget.ts";
import type { Recorder, Scope } from "../core/events.ts";
import type { Item } from "../core/plan.ts";
import type { Person } from "../core/question.ts";
import type { Queue } from "../core/queue.ts";
import type { Stop } from "../core/stop.ts";
import type { Tool } from "../core/tool.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Repository } from "../snapshot/repository.ts";
import type { RunState } from "../state/run-state.ts";
import type { RunStore } from "../state/run-store.ts";
import type { Verifier } from "../verify/verifier.ts";
import type { Worker } from "../workers/worker.ts";
import type { CopyPool } from "../workspace/copy-pool.ts";
import type { WorkingCopy } from "../workspace/working-copy.ts";
import type { WorkspaceTracker } from "./tree.ts";

/** The event log of a run that this process has locked. Recording an event also updates `state`. */
export interface RunLog {
  /** The item that its events are attributed to. */
  item?: string;
  state: RunState;
  store: RunStore;
  record: Recorder;
}

/** Returns `runLog` with every event attributed to the item or session in `scope`. */
export function withScope<Log extends RunLog>(runLog: Log, scope: Scope): Log {
  return { ...runLog, item: scope.item ?? runLog.item, record: (entry) => runLog.record({ ...scope, ...entry }) };
}

/** A working copy, and the services that are bound to it. */
export interface CopyContext {
  workingCopy: WorkingCopy;
  /** The sandbox of `workingCopy`. */
  sandbox: Sandbox;
  verifier: Verifier;
}

/** What it takes to verify and merge work, without a model. */
export interface VerificationContext extends RunLog, CopyContext {
  tree: WorkspaceTracker;
  /** Opens a sandbox on the user's directory itself, for the user's own commands. */
  openUserSandbox(): Promise<Sandbox>;
  signal: AbortSignal;
}

export interface Workers {
  primary: Worker;
  /** Returns the worker on the escalation model, which connects on first use. */
  getEscalation?(): Promise<Worker>;
}

/** Applies the rubric of an item whose checks have passed. It can veto the work, but cannot override a failed check. */
export type Evaluator = (
  item: Item,
  context: VerificationContext,
  run: Pick<Run, "budget" | "toolPolicy">,
) => Promise<Evaluation>;

/** With a `stop`, the evaluator reached no decision: the session ends, and the work is neither accepted nor rejected. */
export interface Evaluation {
  veto?: string;
  stop?: Stop;
}

/** How tool calls are approved and retried. */
export interface ToolPolicy {
  /** The tools that can act outside the workspace. */
  externalTools: Tool[];
  /** The names of the tools that need no approval. */
  allow: string[];
  /** Asks the user. A question that it leaves unanswered waits for `pawl reply`. */
  askUser?: Person;
  retry: boolean;
}

/** What a task prompt contains besides the plan and the ledger. */
export interface PromptSources {
  /** Returns the system prompt text for the project's instruction files and skills. Loads them on the first call. */
  getInstructions(): string;
  /** The notes that earlier runs in this workspace saved. */
  earlierLessons: string[];
  /** False disables handoffs between sessions. */
  handoff: boolean;
}

export interface CommitTarget {
  repository?: Repository;
  /** Returns the values that must stay out of commits. */
  getSecrets(): string[];
}

export interface Concurrency {
  /** The number of items that may be worked on at once. */
  limit: number;
  /** Serializes everything that reads or changes the user's directory. */
  queue: Queue;
  copies: CopyPool;
  /** Acquires a copy for an item that runs in parallel. Release it through `copies`. */
  acquireCopy(item: Item): Promise<CopyContext>;
}

export interface Run {
  /** Bound to the main working copy. */
  context: VerificationContext;
  /** Aborts `context.signal`. */
  abort(stop: Stop): void;
  budget: Budget;
  workers: Workers;
  evaluator?: Evaluator;
  toolPolicy: ToolPolicy;
  promptSources: PromptSources;
  commitTarget: CommitTarget;
  concurrency: Concurrency;
}
