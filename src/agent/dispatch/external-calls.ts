import type { Operation } from "../../core/events.ts";
import type { Permission } from "../../core/tool.ts";
import type { ValidCall } from "./arguments.ts";
import { type CallResult, createWaitingResult } from "./call-result.ts";
import { isKeyValid, isUnresolved, newOperationId, type OperationContext, sendOperation } from "./operations.ts";
import { requestApproval } from "./permission.ts";
import { createOutcomeQuestion, determineOutcome } from "./reconcile.ts";

export interface ExternalCallRequest {
  call: ValidCall;
  permission: Exclude<Permission, "deny">;
  item?: string;
  maxChars: number;
}

/** Decides, for one conversation, whether a call is a new external operation or a duplicate of an earlier one. */
export class ExternalCalls {
  /**
   * The operations whose results the model has read in this conversation. Only then can a repeated call be deliberate.
   */
  readonly #reported = new Set<string>();
  #pendingReports: string[] = [];

  constructor(private readonly context: OperationContext) {}

  /** Marks the results of the previous turn as read by the model. */
  beginTurn(): void {
    for (const id of this.#pendingReports) this.#reported.add(id);
    this.#pendingReports = [];
  }

  async run(request: ExternalCallRequest): Promise<CallResult> {
    const { call } = request;
    const unresolved = this.#listOperations(call).filter(isUnresolved);
    const identical = unresolved.find(({ argsHash, at }) => argsHash === call.argsHash && isKeyValid(call.tool, at));
    // This operation was already approved, so the user is not asked again.
    if (identical) return this.#send(request, identical, true);

    for (const operation of unresolved) {
      const isResolved = await determineOutcome(this.context, call.tool, operation);
      if (!isResolved)
        return { ...createWaitingResult(createOutcomeQuestion(operation).text), operation: operation.operation };
    }
    const callResult = await this.#runNewOperation(request, unresolved);
    const failed = this.#listOperations(call).filter(
      (operation) =>
        includesOperation(unresolved, operation) &&
        operation.outcome === "failed" &&
        !hasSameArguments(operation, call),
    );
    const notes = failed.map(({ summary }) => `The earlier call ${summary} did not take effect.\n`);
    return { ...callResult, result: { ...callResult.result, text: notes.join("") + callResult.result.text } };
  }

  async #runNewOperation(request: ExternalCallRequest, justResolved: Operation[]): Promise<CallResult> {
    const { call, item, permission } = request;
    const history = this.#listOperations(call);
    const successes = history.filter(
      (operation) =>
        operation.outcome === "succeeded" &&
        (item === undefined || operation.item === item || includesOperation(justResolved, operation)),
    );
    const repeats = successes.filter((operation) => hasSameArguments(operation, call));
    // A success that was determined late may be the same operation as this call, with different arguments.
    const late = successes.filter(
      (operation) => operation.late && (operation === history.at(-1) || includesOperation(justResolved, operation)),
    );
    // If the user approves each call anyway, only an identical call is suppressed.
    const duplicates =
      permission === "allow" ? [...late, ...repeats] : late.filter((operation) => hasSameArguments(operation, call));
    const unreported = duplicates.filter(({ operation }) => !this.#reported.has(operation));
    if (unreported.length > 0) return this.#suppressDuplicate(call, unreported);

    if (permission === "ask") {
      const earlier = late.length > 0 ? ` The earlier call ${late.at(-1)?.summary} did take effect.` : "";
      const note = repeats.length > 0 ? " The same call has already succeeded." : earlier;
      const denial = await requestApproval(this.context.person, call, note);
      if (denial) return denial;
    }
    // A tool that reports a lost response as a failure would take effect twice under a new key, so the key is reused.
    const last = history.findLast((operation) => hasSameArguments(operation, call));
    return this.#send(request, last?.outcome === "failed" && isKeyValid(call.tool, last.at) ? last : undefined);
  }

  #suppressDuplicate(call: ValidCall, unreported: Operation[]): CallResult {
    this.#pendingReports.push(...unreported.map(({ operation }) => operation));
    const { operation, summary, result, argsHash } = unreported.at(-1) as Operation;
    const identical = argsHash === call.argsHash;
    const text = identical
      ? `Already done, so not sent again. Its result then:\n${result}\nOnly if you want it to run a second time, call it again.`
      : `Not sent, because the earlier call ${summary} did take effect:\n${result}\nOnly if you want this one as well, call it again.`;
    return { outcome: identical ? "succeeded" : "denied", operation, result: { text, failed: !identical } };
  }

  async #send(
    { call, maxChars }: ExternalCallRequest,
    earlier?: Operation,
    mayHaveExecuted = false,
  ): Promise<CallResult> {
    const id = earlier?.operation ?? newOperationId();
    const callResult = await sendOperation(this.context, call, {
      id,
      firstSentAt: earlier?.at ?? Date.now(),
      mayHaveExecuted,
      maxChars,
    });
    if (callResult.outcome === "succeeded") this.#pendingReports.push(id);
    return callResult;
  }

  #listOperations({ tool }: ValidCall): Operation[] {
    return [...this.context.operations()].filter((operation) => operation.tool === tool.name);
  }
}

const hasSameArguments = (operation: Operation, call: ValidCall): boolean => operation.argsHash === call.argsHash;
const includesOperation = (list: Operation[], { operation }: Operation): boolean =>
  list.some((other) => other.operation === operation);
