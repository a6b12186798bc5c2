import { randomUUID } from "node:crypto";
import type { Operation, Recorder } from "../../core/events.ts";
import { toCanonicalJson } from "../../core/hash.ts";
import type { Person } from "../../core/question.ts";
import type { Lookup, Tool, ToolResult } from "../../core/tool.ts";
import { type ValidCall, validateCall } from "./arguments.ts";
import { type CallResult, NOT_RUN, toCallResult } from "./call-result.ts";
import { type ExecutionContext, executeTool, withRetries } from "./execute.ts";
import { redactAndTruncate, redactToLine } from "./truncate.ts";

export interface OperationContext {
  record: Recorder;
  person: Person;
  /** Returns the run's external operations from the state log, oldest first. */
  operations(): Iterable<Operation>;
  signal: AbortSignal;
  /** False disables all retries. */
  retry?: boolean;
}

interface SendOptions {
  id: string;
  /** When the idempotency key `id` was first sent. */
  firstSentAt: number;
  /** An earlier attempt may have taken effect. */
  mayHaveExecuted?: boolean;
  /** No tool call is waiting for the result. */
  late?: boolean;
  maxChars?: number;
}

const DEFAULT_DEDUPE_WINDOW_MS = 24 * 3_600_000;
const LOOKUP_RETRIES = 2;
const MAX_STORED_RESULT_CHARS = 2_000;
const SUMMARY_CHARS = 200;

/** The ids in progress in this process. In the state log they look the same as operations that a crash interrupted. */
const runningOperations = new Set<string>();

export const newOperationId = (): string => randomUUID();

export const isUnresolved = ({ operation, outcome }: Operation): boolean =>
  (outcome === undefined || outcome === "unknown") && !runningOperations.has(operation);

/** Whether the remote service still deduplicates an idempotency key that was first sent at `firstSentAt`. */
export const isKeyValid = (tool: Tool, firstSentAt: number): boolean =>
  tool.effect === "idempotent" && Date.now() - firstSentAt < (tool.dedupeWindowMs ?? DEFAULT_DEDUPE_WINDOW_MS);

/**
 * Durably records the intent, executes the tool and records the outcome. `owner` is the original of a resent operation,
 * whose item the events are attributed to.
 */
export function sendOperation(
  context: OperationContext,
  call: ValidCall,
  options: SendOptions,
  owner?: Operation,
): Promise<CallResult> {
  const { record } = context;
  const { tool, input, argsHash } = call;
  const { id: operation, late } = options;
  const run = async (): Promise<CallResult> => {
    const summary = `${tool.name} ${redactToLine(record, toCanonicalJson(call.args), SUMMARY_CHARS)}`;
    const intent = { operation, tool: tool.name, effect: tool.effect, summary, argsHash, args: input };
    record({ type: "operation.started", ...intent, ...getScope(owner) });
    const response = await executeOperation(context, call, options);
    const outcome = "error" in response ? "unknown" : response.failed ? "failed" : "succeeded";
    const result = redactAndTruncate(
      record,
      "error" in response ? response.error : response.text,
      MAX_STORED_RESULT_CHARS,
    );
    record({ type: "operation.ended", operation, outcome, result, late, ...getScope(owner) });
    if (!("error" in response)) return { ...toCallResult(response), operation };
    return { outcome, operation, result: { text: describeUnknown(tool, response.error), stop: response.stop } };
  };
  // The run may have been interrupted while the call waited for approval.
  return whileRunning(operation, async () => (context.signal.aborted ? NOT_RUN : run()));
}

async function executeOperation(
  context: OperationContext,
  { tool, args }: ValidCall,
  { id, firstSentAt, mayHaveExecuted, maxChars }: SendOptions,
): Promise<ToolResult | { error: string; stop?: ToolResult["stop"] }> {
  const execution = createExecutionContext(context, id, maxChars);
  const attempt = await executeTool(tool, args, {
    ...execution,
    mayRetry: () => execution.mayRetry() && isKeyValid(tool, firstSentAt),
  });
  // The failure of a later attempt does not show that an earlier, interrupted one had no effect.
  if ("value" in attempt && !(attempt.value.failed && (mayHaveExecuted || attempt.mayHaveExecuted)))
    return attempt.value;
  const status = await lookUpStatus(context, tool, id, args);
  if (status.state === "done") return status.result;
  // `absent` is not reliable right after an interrupted attempt, whose request may still be in flight.
  if ("error" in attempt) return attempt;
  return status.state === "absent"
    ? attempt.value
    : { error: `an attempt was interrupted, and the next returned: ${attempt.value.text}` };
}

function describeUnknown(tool: Tool, error: string): string {
  const advice =
    tool.effect === "idempotent"
      ? "Calling it again with exactly the same arguments is safe: it will happen only once."
      : "If you call it again, Pawl first finds out what became of this call.";
  return `The outcome of ${tool.name} is unknown (${error}): it may or may not have taken effect. ${advice}`;
}

const createExecutionContext = (
  { signal, retry }: OperationContext,
  id: string,
  maxChars = MAX_STORED_RESULT_CHARS,
): ExecutionContext => ({
  signal,
  operationId: id,
  maxChars,
  mayRetry: () => retry !== false,
});

/** Calls the tool's status lookup. Returns `unknown` if the tool has none, `args` is undefined, or the lookup fails. */
export async function lookUpStatus(
  context: OperationContext,
  tool: Tool | undefined,
  id: string,
  args: ValidCall["args"] | undefined,
): Promise<Lookup> {
  const lookup = tool?.lookup?.bind(tool);
  if (!tool || !lookup || !args) return { state: "unknown" };
  const execution = createExecutionContext(context, id);
  const attempt = await withRetries(tool, LOOKUP_RETRIES, execution, (toolContext) => lookup(args, toolContext));
  return "value" in attempt ? attempt.value : { state: "unknown" };
}

/**
 * Rebuilds the approved call from the log. Returns undefined if a secret in it was redacted or the tool's schema has
 * changed.
 */
export function restoreCall(tool: Tool, { args = {}, argsHash }: Operation): ValidCall | undefined {
  const call = validateCall(tool, args);
  return "problem" in call || call.argsHash !== argsHash ? undefined : call;
}

/** Records an outcome that was determined after the call returned. */
export function resolveOperation(
  { record }: OperationContext,
  operation: Operation,
  outcome: "succeeded" | "failed",
  text: string,
): void {
  const result = redactAndTruncate(record, text, MAX_STORED_RESULT_CHARS);
  record({
    type: "operation.ended",
    operation: operation.operation,
    outcome,
    result,
    late: true,
    ...getScope(operation),
  });
}

const getScope = (operation?: Operation): { item?: string } => (operation?.item ? { item: operation.item } : {});

export async function whileRunning<Value>(id: string, action: () => Promise<Value>): Promise<Value> {
  if (runningOperations.has(id)) return action();
  runningOperations.add(id);
  try {
    return await action();
  } finally {
    runningOperations.delete(id);
  }
}
