import type { Entry } from "../../core/events.ts";
import { toCanonicalJson } from "../../core/hash.ts";
import type { ToolCall, ToolSpec } from "../../core/model.ts";
import { sumBy } from "../../core/sum.ts";
import { getByteLength } from "../../core/text.ts";
import type { Effect, Tool, ToolResult } from "../../core/tool.ts";
import { containsRedaction } from "../../sandbox/secrets.ts";
import { formatIgnoredArguments, type ValidCall } from "./arguments.ts";
import { type CallResult, createRejection, NOT_RUN, toCallResult } from "./call-result.ts";
import { executeTool, hasExternalEffect } from "./execute.ts";
import { ExternalCalls } from "./external-calls.ts";
import { newOperationId, type OperationContext } from "./operations.ts";
import { requestApproval } from "./permission.ts";
import { type ResolvedCall, ToolRegistry } from "./registry.ts";
import { createToolSpec } from "./specs.ts";
import { redactAndTruncate, redactToLine } from "./truncate.ts";

export interface DispatcherOptions extends OperationContext {
  tools: Tool[];
  /** Names or globs of the tools that need no approval. */
  allow: string[];
  maxChars(): number;
  /** Once a turn's results exceed this length, its remaining reads are skipped. */
  turnChars?(): number;
  retry: boolean;
}

export interface CallOutcome {
  call: ToolCall;
  effect?: Effect;
  outcome: CallResult["outcome"];
  /** Redacted and truncated. */
  result: ToolResult;
  ms: number;
}

export interface ToolDispatcher {
  specs: ToolSpec[];
  /**
   * Returns one outcome per call, in order. Throws only if an event cannot be recorded, and then runs no further call.
   */
  dispatch(calls: ToolCall[]): Promise<CallOutcome[]>;
}

const MAX_CONCURRENT_READS = 8;
const SUMMARY_CHARS = 200;
const CONTAINS_PLACEHOLDER =
  "Not run: the arguments contain the placeholder of a redacted secret, which would replace the real value. Leave that part out.";

/** Results that fill the context window would end the session before the model could use any of them. */
const READ_SKIPPED = toCallResult({
  text: "Not run: this turn's results fill much of your context. Use them before you read on.",
  failed: true,
  errorKind: "skipped",
});

/** Creates the dispatcher for one conversation. It validates, authorizes, records and executes every tool call. */
export const createToolDispatcher = (options: DispatcherOptions): ToolDispatcher => new Dispatcher(options);

interface PendingCall {
  requested: ToolCall;
  resolved: ResolvedCall;
}

class Dispatcher implements ToolDispatcher {
  readonly specs: ToolSpec[];
  readonly #registry: ToolRegistry;
  readonly #externalCalls: ExternalCalls;

  constructor(private readonly options: DispatcherOptions) {
    this.#registry = new ToolRegistry(options.tools, options.allow);
    this.#externalCalls = new ExternalCalls(options);
    this.specs = this.#registry.listed.map(createToolSpec);
  }

  readonly dispatch = async (calls: ToolCall[]): Promise<CallOutcome[]> => {
    this.#externalCalls.beginTurn();
    const outcomes: CallOutcome[] = [];
    const pendingCalls = calls.map((requested) => ({ requested, resolved: this.#registry.resolve(requested) }));
    const { maxChars, turnChars } = this.options;
    let remainingChars: number = turnChars?.() ?? Infinity;
    let stopped = false;
    while (outcomes.length < pendingCalls.length) {
      const group = selectNextGroup(pendingCalls.slice(outcomes.length), Math.ceil(remainingChars / maxChars()));
      const skipped = remainingChars <= 0 && group.every(isAllowedRead) ? READ_SKIPPED : undefined;
      const override = stopped ? NOT_RUN : skipped;
      const groupOutcomes: CallOutcome[] = await Promise.all(
        group.map((pending) => this.#dispatchCall(pending, override)),
      );
      stopped ||= groupOutcomes.some(({ result }) => result.stop);
      remainingChars -= sumBy(groupOutcomes, ({ result }) => getByteLength(result.text));
      outcomes.push(...groupOutcomes);
    }
    return outcomes;
  };

  async #dispatchCall({ requested, resolved }: PendingCall, override?: CallResult): Promise<CallOutcome> {
    const { record, signal, maxChars } = this.options;
    const { call, tool } = resolved;
    const startedAt = performance.now();
    const summary = redactToLine(record, summarizeCall(resolved), SUMMARY_CHARS);
    const { item } = record<Entry>({ type: "tool.started", call, summary });
    const { outcome, result, operation } = signal.aborted
      ? NOT_RUN
      : (override ?? (await this.#authorizeAndRun(resolved, summary, item)));
    const note = "valid" in resolved ? formatIgnoredArguments(resolved.valid) : "";
    const ms = Math.round(performance.now() - startedAt);
    const { text, details } = record({
      type: "tool.ended",
      callId: call.id,
      tool: call.name,
      summary,
      outcome,
      text: redactAndTruncate(record, result.text, maxChars()) + note,
      errorKind: outcome === "succeeded" ? undefined : (result.errorKind ?? "other"),
      details: result.details,
      operation,
      ms,
    });
    if (result.notice) record({ type: "notice", level: "info", text: result.notice });
    return { call: requested, effect: tool?.effect, outcome, result: { ...result, text, details }, ms };
  }

  async #authorizeAndRun(resolved: ResolvedCall, summary: string, item?: string): Promise<CallResult> {
    if ("problem" in resolved) return createRejection("invalid", resolved.problem);
    const { valid: call, permission } = resolved;
    if (permission === "deny") {
      return createRejection("denied", `Not run: the rules forbid this use of ${call.tool.name}. Find another way.`);
    }
    if (hasExternalEffect(call.tool)) {
      if (containsRedaction(JSON.stringify(call.input))) return createRejection("invalid", CONTAINS_PLACEHOLDER);
      return this.#externalCalls.run({ call, permission, item, maxChars: this.options.maxChars() });
    }
    const denial = permission === "ask" ? await requestApproval(this.options.person, call) : undefined;
    return denial ?? (this.options.signal.aborted ? NOT_RUN : this.#runLocal(call, `${call.tool.name} ${summary}`));
  }

  async #runLocal({ tool, args, argsHash }: ValidCall, summary: string): Promise<CallResult> {
    const { record, signal, retry, maxChars } = this.options;
    const operation = newOperationId();
    const writes = tool.effect === "workspace";
    if (writes)
      record({ type: "operation.started", operation, tool: tool.name, effect: tool.effect, summary, argsHash });
    const execution = { signal, operationId: operation, maxChars: maxChars(), mayRetry: () => retry };
    const attempt = await executeTool(tool, args, execution);
    const callResult = "value" in attempt ? toCallResult(attempt.value) : describeFailure(tool, attempt);
    if (!writes) return callResult;
    const outcome = signal.aborted ? "unknown" : callResult.result.failed ? "failed" : "succeeded";
    record({ type: "operation.ended", operation, outcome });
    return { ...callResult, operation };
  }
}

function describeFailure(tool: Tool, { error, stop }: { error: string; stop?: ToolResult["stop"] }): CallResult {
  const advice =
    tool.effect === "workspace"
      ? "It may have partly run: look before you repeat it."
      : "Try again, or try another way.";
  return { outcome: "failed", result: { text: `${tool.name} failed: ${error}\n${advice}`, failed: true, stop } };
}

const isAllowedRead = ({ resolved }: PendingCall): boolean =>
  "valid" in resolved && resolved.permission === "allow" && resolved.valid.tool.effect === "read";

/** Returns up to `maxCount` consecutive reads that need no approval, or otherwise the next call by itself. */
function selectNextGroup(pendingCalls: PendingCall[], maxCount: number): PendingCall[] {
  const boundaryIndex = pendingCalls.findIndex((pending) => !isAllowedRead(pending));
  return pendingCalls.slice(
    0,
    Math.max(1, Math.min(boundaryIndex < 0 ? pendingCalls.length : boundaryIndex, maxCount, MAX_CONCURRENT_READS)),
  );
}

/** Identifies a call for the user: by its first string argument, or by all arguments if it has an external effect. */
function summarizeCall(resolved: ResolvedCall): string {
  const args = "valid" in resolved ? resolved.valid.args : resolved.call.args;
  const isLocal = !resolved.tool || !hasExternalEffect(resolved.tool);
  const text = isLocal && Object.values(args ?? {}).find((value) => typeof value === "string");
  return text || (Object.keys(args ?? {}).length > 0 ? toCanonicalJson(args) : "");
}
