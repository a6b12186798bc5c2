import type { CallOutcome } from "../agent/dispatch/dispatcher.ts";
import type { AgentHook, HookResult, Turn } from "../agent/loop.ts";
import { computeHash } from "../core/hash.ts";
import type { Item } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import type { Stop } from "../core/stop.ts";
import type { ToolResult } from "../core/tool.ts";
import type { ItemRecord } from "../state/item-record.ts";
import { MAX_IDLE_TURNS } from "./recovery.ts";
import type { VerificationContext } from "./run.ts";

/** The number of consecutive turns with nothing new at which each action is taken. */
const STALE_TURNS = { scanTree: 2, warn: 3, stop: 7 };
/** The same for consecutive turns that make identical calls. */
const IDENTICAL_TURNS = { scanTree: 2, warn: 3 };
const WARNING =
  "You are repeating yourself: these calls bring no progress. Try a different approach, or call finish if the item is done.";
/** The number of consecutive failed commands whose output still counts as new information. */
const MAX_INFORMATIVE_FAILURES = 4;
/** How many repeats of one call count as polling. A call that takes time may repeat more often. */
const MAX_POLLS = { fast: 40, slow: 200 };
const SLOW_CALL_MS = 400;
/** Timestamps and durations change the output without adding information. */
const TIME_VALUE = /\d\d:\d\d:\d\d(?:[.,]\d+)?|\b\d+\.\d+ ?(?:m?s|sec|seconds)\b|\b\d+ ?ms\b/g;

interface ProgressOptions {
  canEscalate: boolean;
  verifyUnsubmittedWork(): Promise<ToolResult | undefined>;
}

/**
 * Detects a stalled session by hashing trees and tool results. A hash that is new to the session keeps it running,
 * because a fresh context must read files again. Only one that is new to the item is recorded as progress.
 */
export class ProgressMonitor implements AgentHook {
  readonly #startTree: SnapshotId;
  readonly #sessionHashes = new Set<string>();
  readonly #callCounts = new Map<string, number>();
  #staleTurns = 0;
  #hasWarned = false;
  #identical = { callsHash: "", turns: 0 };
  #consecutiveFailures = 0;
  #hasUnscannedWrites = false;
  #pendingScan?: Promise<void>;
  #hasRecordedProgress = false;

  constructor(
    private readonly context: Pick<VerificationContext, "state" | "record" | "workingCopy">,
    private readonly item: Item,
    private readonly options: ProgressOptions,
  ) {
    this.#startTree = context.state.work.getItemTree(item);
    this.#sessionHashes.add(this.#startTree);
  }

  get #record(): ItemRecord {
    return this.context.state.work.getRecord(this.item);
  }

  beforeTurn(): Stop | undefined {
    const { turnsSinceProgress, escalated } = this.#record;
    const canEscalate = this.options.canEscalate && !escalated;
    const maxIdleTurns = canEscalate ? MAX_IDLE_TURNS.beforeEscalation : MAX_IDLE_TURNS.beforeParking;
    if (turnsSinceProgress < maxIdleTurns || this.#hasUnscannedWrites) return undefined;
    return { reason: "stalled", detail: `no progress in ${turnsSinceProgress} turns` };
  }

  beforeCalls(): Promise<void> | undefined {
    return this.#pendingScan;
  }

  async afterTurn(turn: Turn): Promise<HookResult | undefined> {
    // The recovery policy handles `finish`, and another hook handles replies with no call.
    const outcomes = turn.outcomes.filter(({ call }) => call.name !== "finish");
    if (outcomes.length === 0) return undefined;
    this.#staleTurns += 1;
    for (const outcome of outcomes) this.#observeCall(outcome);

    const callsHash = computeHash(outcomes.map(({ call }) => [call.name, call.args]));
    this.#identical = { callsHash, turns: callsHash === this.#identical.callsHash ? this.#identical.turns + 1 : 1 };
    await this.#scanTreeIfIdle();

    if (this.#staleTurns >= STALE_TURNS.stop) {
      const detail = `${this.#staleTurns} turns in a row brought nothing new, the last being ${outcomes.at(-1)?.call.name}`;
      return { stop: { reason: "stalled", detail } };
    }
    if (this.#staleTurns === 0) this.#hasWarned = false;
    if (this.#hasWarned || !this.#isStuck()) return undefined;
    this.#hasWarned = true;
    const result = await this.options.verifyUnsubmittedWork();
    if (result?.stop) return { stop: result.stop };
    return { say: result ? `${result.text}\n${WARNING}` : WARNING };
  }

  /** Whether the session has produced a tree or a result that is new to the item. */
  async hasMadeProgress(): Promise<boolean> {
    await this.#scanTree();
    return this.#hasRecordedProgress;
  }

  #isStuck(): boolean {
    return (
      this.#staleTurns >= STALE_TURNS.warn || (this.#staleTurns > 0 && this.#identical.turns >= IDENTICAL_TURNS.warn)
    );
  }

  /** A scan can be slow, so it overlaps the next model request unless a warning depends on it. */
  async #scanTreeIfIdle(): Promise<void> {
    const idleTurns = Math.max(this.#staleTurns, this.#record.turnsSinceProgress);
    const isIdle = idleTurns >= STALE_TURNS.scanTree || this.#identical.turns >= IDENTICAL_TURNS.scanTree;
    if (!isIdle || !this.#hasUnscannedWrites) return;
    this.#pendingScan = this.#scanTree();
    this.#pendingScan.catch(() => {});
    if (this.#isStuck()) await this.#pendingScan;
  }

  async #scanTree(): Promise<void> {
    this.#hasUnscannedWrites = false;
    const tree = await this.context.workingCopy.captureSnapshot();
    this.#addSessionHash(tree);
    if (tree !== this.#startTree) this.#recordProgress(tree);
  }

  #observeCall({ call, effect, outcome, result, ms }: CallOutcome): void {
    const hasSucceeded = outcome === "succeeded";
    this.#consecutiveFailures = hasSucceeded ? 0 : this.#consecutiveFailures + 1;
    if (effect === "workspace") this.#hasUnscannedWrites = true;
    if (call.name === "note") return;
    const isCommand = result.details?.exitCode !== undefined;
    const isSlow = (isCommand && /\bsleep\b/.test(String(call.args.command))) || (ms >= SLOW_CALL_MS && hasSucceeded);
    const maxPolls = isSlow ? MAX_POLLS.slow : MAX_POLLS.fast;
    const callHash = computeHash([call.name, call.args]);
    const callCount = (this.#callCounts.get(callHash) ?? 0) + 1;
    this.#callCounts.set(callHash, callCount);
    if (callCount > maxPolls) return;
    if (isSlow && callCount > 1 && callCount <= MAX_POLLS.fast) this.#staleTurns = 0;
    if (!hasSucceeded && (!isCommand || this.#consecutiveFailures > MAX_INFORMATIVE_FAILURES)) return;

    // Only the output of a command or a search counts, so that varying the arguments alone is no progress.
    const source = isCommand || call.name === "grep" || call.name === "glob" ? "" : callHash;
    const hash = computeHash([source, isCommand ? result.text.replace(TIME_VALUE, "") : result.text]);
    this.#addSessionHash(hash);
    if ((this.#record.progressCountByCall.get(callHash) ?? 0) < maxPolls) this.#recordProgress(hash, callHash);
  }

  #addSessionHash(hash: string): void {
    if (!this.#sessionHashes.has(hash)) this.#staleTurns = 0;
    this.#sessionHashes.add(hash);
  }

  #recordProgress(hash: string, callHash?: string): void {
    if (this.#record.progressHashes.has(hash)) return;
    this.#hasRecordedProgress = true;
    this.context.record({ type: "progress.made", hash, call: callHash });
  }
}
