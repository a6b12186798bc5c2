import { setTimeout as sleep } from "node:timers/promises";
import { getErrorMessage, PawlError } from "../../core/errors.ts";
import { ModelFailure } from "../../core/model.ts";
import { RunAbortedError, type Stop } from "../../core/stop.ts";
import { type Tool, type ToolContext, ToolError, type ToolResult } from "../../core/tool.ts";

const DEFAULT_TIMEOUT_MS = 60_000;
const DEFAULT_RETRIES = 2;
const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 5_000;
/** The time that a tool has after its signal aborts to stop and report its progress. */
const GRACE_MS = 1_000;

/** `mayHaveExecuted`: an earlier attempt was interrupted, so it may have taken effect regardless of this result. */
export type ExecutionResult<Value> = ({ value: Value } | { error: string; stop?: Stop }) & {
  mayHaveExecuted?: boolean;
};

export interface ExecutionContext extends ToolContext {
  /** Called before each retry. */
  mayRetry(): boolean;
}

const getMaxRetries = ({ effect, retries }: Tool): number =>
  effect === "read" || effect === "idempotent" ? (retries ?? DEFAULT_RETRIES) : 0;

/** Runs a tool under its timeout and retry policy. Never throws. */
export function executeTool(
  tool: Tool,
  args: Record<string, unknown>,
  execution: ExecutionContext,
): Promise<ExecutionResult<ToolResult>> {
  return withRetries(tool, getMaxRetries(tool), execution, async (context) => {
    try {
      const result = normalizeResult(await tool.run(args, context));
      // An external call that fails because it was aborted may still have taken effect.
      if (result.failed && hasExternalEffect(tool)) context.signal.throwIfAborted();
      return result;
    } catch (error) {
      if (error instanceof ToolError && !context.signal.aborted)
        return { text: error.message, failed: true, errorKind: error.options?.kind };
      throw error;
    }
  });
}

/** A tool written in JavaScript can return any value, which is passed to the model as JSON. */
function normalizeResult(output: ToolResult | string): ToolResult {
  if (typeof output === "string") return { text: output };
  return typeof output?.text === "string"
    ? output
    : { text: JSON.stringify(output) ?? "", failed: output?.failed === true };
}

export const hasExternalEffect = ({ effect }: Pick<Tool, "effect">): boolean =>
  effect === "idempotent" || effect === "unsafe";

export async function withRetries<Value>(
  tool: Tool,
  retries: number,
  execution: ExecutionContext,
  action: (context: ToolContext) => Promise<Value>,
): Promise<ExecutionResult<Value>> {
  let attempt = await executeOnce(tool, execution, action);
  for (let retry = 0; retry < retries && "error" in attempt && !attempt.stop && execution.mayRetry(); retry += 1) {
    const backoffMs = Math.min(FIRST_BACKOFF_MS * 3 ** retry, MAX_BACKOFF_MS);
    const waited = await sleep(backoffMs, true, { signal: execution.signal }).catch(() => false);
    if (!waited || !execution.mayRetry()) break;
    attempt = { ...(await executeOnce(tool, execution, action)), mayHaveExecuted: true };
  }
  return attempt;
}

async function executeOnce<Value>(
  tool: Tool,
  { signal, operationId, maxChars }: ExecutionContext,
  action: (context: ToolContext) => Promise<Value>,
): Promise<ExecutionResult<Value>> {
  const deadline = new Deadline(tool, signal);
  try {
    deadline.signal.throwIfAborted();
    return {
      value: await Promise.race([action({ signal: deadline.signal, operationId, maxChars }), deadline.abandoned]),
    };
  } catch (error) {
    if (deadline.signal.aborted) return { error: getErrorMessage(deadline.signal.reason) };
    return { error: getErrorMessage(error), stop: getStopForError(error, tool) };
  } finally {
    deadline.release();
  }
}

/** Model and system errors inside a tool end the session, as they do elsewhere. */
function getStopForError(error: unknown, { name, effect }: Tool): Stop | undefined {
  if (error instanceof RunAbortedError) return error.stop;
  const detail = getErrorMessage(error);
  if (error instanceof ModelFailure) {
    return error.kind === "policy" || error.kind === "unavailable" ? { reason: error.kind, detail } : undefined;
  }
  if (error instanceof PawlError)
    return error.outcome === "machineFailed" ? { reason: "unavailable", detail } : undefined;
  // A control tool is part of Pawl, so the model cannot work around its failure.
  return effect === "control" ? { reason: "unavailable", detail: `Pawl failed in ${name}: ${detail}` } : undefined;
}

/**
 * Aborts `signal` on a timeout or an interruption, and rejects `abandoned` if the tool then exceeds the grace period.
 */
class Deadline {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  #timer?: NodeJS.Timeout;
  #abandon?: (reason: unknown) => void;
  readonly abandoned = new Promise<never>((_resolve, reject) => {
    this.#abandon = reject;
  });

  constructor(
    private readonly tool: Tool,
    private readonly outer: AbortSignal,
  ) {
    const ms = tool.timeoutMs ?? (tool.effect === "control" ? Number.POSITIVE_INFINITY : DEFAULT_TIMEOUT_MS);
    if (ms < 2 ** 31) this.#timer = setTimeout(() => this.#abort(`no answer within ${ms / 1000} s`), ms);
    if (outer.aborted) this.#interrupt();
    else outer.addEventListener("abort", this.#interrupt);
  }

  release(): void {
    clearTimeout(this.#timer);
    this.outer.removeEventListener("abort", this.#interrupt);
  }

  readonly #interrupt = (): void => this.#abort("the run was interrupted");

  #abort(reason: string): void {
    this.release();
    this.#controller.abort(new Error(reason));
    // A control tool modifies the run's state, so it must always run to completion.
    if (this.tool.effect !== "control") this.#timer = setTimeout(() => this.#abandon?.(this.signal.reason), GRACE_MS);
  }
}
