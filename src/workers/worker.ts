import type { AgentHook } from "../agent/loop.ts";
import type { AgentContext } from "../agent/start.ts";
import type { CheckResult } from "../core/evidence.ts";
import type { Model } from "../core/model.ts";
import type { Item, Service } from "../core/plan.ts";
import type { Stop } from "../core/stop.ts";
import type { ToolResult } from "../core/tool.ts";
import type { Access, Sandbox } from "../sandbox/sandbox.ts";

export interface TaskPrompt {
  /** The goal, the rules and the project's instructions, which are the same in every session. */
  systemPrompt: string;
  /** The item and its current state. */
  task: string;
}

/** The item as data, for fault localization and for workers that write their own prompt. */
export interface ItemDescription {
  item: Item;
  /** The item's text or its current step, followed by any messages from the user. */
  instruction: string;
  rules: string[];
  lastFailure?: CheckResult;
}

export type BudgetHook = AgentHook & { beforeTurn(): Stop | undefined };

/** The task of one session, and the services that a worker may use for it. */
export interface SessionRequest {
  session: number;
  buildPrompt(window: number): TaskPrompt;
  describeItem(): ItemDescription;
  /** Runs the item's own checks on the current files. Records no evidence and does not count as a failed attempt. */
  screen(): Promise<CheckResult[]>;
  /** Runs `action`, whose shells must set `discardWrites`, and leaves the files as they were under any sandbox. */
  withDiscardedWrites<Result>(action: () => Promise<Result>): Promise<Result>;
  /** Whether `path` is a test or another file that the checks consist of. */
  isCheckFile(path: string): boolean;
  sandbox: Sandbox;
  access: Access;
  /** Returns the reason that `path` may not be written, or undefined if it may. */
  getWriteDenial(path: string): string | undefined;
  /** Called before a service starts. Returns the service to start. */
  admitService?(service: Service): Service;
  /**
   * Submits the current files for verification. The result's text is for the model, and its `stop` ends the session.
   */
  submit(summary: string, maxChars: number): Promise<ToolResult>;
  /** Returns a stop once the budget of the run or of the item is exhausted. */
  budget: BudgetHook;
  /** The runner's other hooks, such as stall detection and steering. */
  hooks: AgentHook[];
  agentContext: AgentContext;
}

export interface SessionResult {
  stop: Stop;
  /** Sends one more prompt in the session's conversation, and returns the reply. */
  requestSummary?(prompt: string): Promise<string>;
}

/** Produces candidates for an item. Only `SessionRequest.submit` can accept one. */
export interface Worker {
  readonly name: string;
  /** Absent for an external agent, whose individual calls Pawl does not see. */
  readonly model?: Model;
  /** May throw `ModelFailure`, or the signal's reason. */
  work(request: SessionRequest): Promise<SessionResult>;
}
