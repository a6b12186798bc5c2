import type { ZodType } from "zod";
import type { JsonSchema } from "./model.ts";
import type { Stop } from "./stop.ts";

/**
 * - `read`: changes nothing; may run concurrently with other reads, and be retried.
 * - `workspace`: changes only what a snapshot can restore.
 * - `idempotent`: has an external effect, at most once for each operation id.
 * - `unsafe`: has an external effect, which a retry would repeat.
 * - `control`: signals the harness, as `finish` does.
 */
export type Effect = "read" | "workspace" | "idempotent" | "unsafe" | "control";

export type Permission = "allow" | "ask" | "deny";

export interface ToolContext {
  /** Aborted on the tool's timeout, and when the run is interrupted. */
  signal: AbortSignal;
  /** The id of this operation, which is the same on every retry. Send it as the idempotency key. */
  operationId: string;
  /** The size, in UTF-8 bytes, at which the result is truncated for the model. */
  maxChars: number;
}

/**
 * Why a call failed, for error attribution in reports.
 * - `permission`: the sandbox or file protection denied it.
 * - `timeout`: it exceeded its time limit.
 * - `skipped`: it was not executed, through no error of the tool.
 * - `invalid`: its arguments cannot be used.
 * - `missing`: the path does not exist.
 * - `mismatch`: the text to replace does not occur exactly once.
 * - `unread`: it would overwrite text that the model has not seen.
 */
export type ToolErrorKind =
  "permission" | "timeout" | "skipped" | "invalid" | "missing" | "mismatch" | "unread" | "other";

export interface ToolResult {
  /** The text that the model reads. For a failure, give the cause and a suggested action. */
  text: string;
  /** The call failed, and is known to have had no effect. */
  failed?: boolean;
  /** Default: `other`. */
  errorKind?: ToolErrorKind;
  /** Shown in the terminal and in reports, but not to the model. */
  details?: { path?: string; diff?: string; exitCode?: number; data?: unknown };
  /** Ends the session. */
  stop?: Stop;
  /** A message for the user, recorded as a `notice` event. */
  notice?: string;
}

/** The result of a status lookup for an operation whose outcome was unknown. */
export type Lookup = { state: "done"; result: ToolResult } | { state: "absent" } | { state: "unknown" };

export interface Tool<Args = Record<string, unknown>> {
  name: string;
  /** Tells the model when to use the tool. */
  description: string;
  schema: ZodType<Args>;
  /** Sent to the model instead of the JSON Schema of `schema`. */
  parameters?: JsonSchema;
  effect: Effect;
  /** Default: 60 s; none for `control`. */
  timeoutMs?: number;
  /**
   * The number of retries after `run` throws. Default: 2 for `read` and `idempotent`; other effects are never retried.
   */
  retries?: number;
  /** Default: `ask` for external effects, otherwise `allow`. */
  permission?: Permission | ((args: Args) => Permission);
  /** How long the remote service retains an idempotency key. Default: 24 hours. */
  dedupeWindowMs?: number;
  /** The tool can be called, but is omitted from requests to save tokens. */
  unlisted?: boolean;
  /** Returns the call that this call delegates to, which is validated, authorized and run instead. */
  forward?(args: Args): { name: string; args: Record<string, unknown> };
  lookup?(args: Args, context: ToolContext): Promise<Lookup>;
  /** Throw `ToolError` for a known failure. Any other error leaves the outcome of an external effect unknown. */
  run(args: Args, context: ToolContext): Promise<ToolResult | string> | ToolResult | string;
}

/** A failure that had no effect and that a retry would not fix. The model reads the message. */
export class ToolError extends Error {
  constructor(
    message?: string,
    readonly options?: ErrorOptions & { kind?: ToolErrorKind },
  ) {
    super(message, options);
  }
}

/** Infers the argument type from `tool.schema`, and erases it so that tools can share a list. */
export const defineTool = <Args>(tool: Tool<Args>): Tool => tool as unknown as Tool;
