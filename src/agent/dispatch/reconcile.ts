// Determines the outcome of external operations that got no response.
import type { Operation } from "../../core/events.ts";
import { toCanonicalJson } from "../../core/hash.ts";
import { isYes, type Question } from "../../core/question.ts";
import type { Tool } from "../../core/tool.ts";
import {
  isKeyValid,
  isUnresolved,
  lookUpStatus,
  type OperationContext,
  resolveOperation,
  restoreCall,
  sendOperation,
  whileRunning,
} from "./operations.ts";

const MAX_UNCLEAR_ANSWERS = 3;

/** Resolves the operations whose outcome is unknown, and returns those that remain unresolved. */
export async function reconcileOperations(options: OperationContext & { tools: Tool[] }): Promise<Operation[]> {
  const listUnresolved = (): Operation[] => [...options.operations()].filter(isUnresolved);
  for (const { operation: id } of listUnresolved()) {
    // A parallel item may have resolved it in the meantime.
    const operation = listUnresolved().find((other) => other.operation === id);
    if (!operation || options.signal.aborted) continue;
    const tool = options.tools.find(({ name }) => name === operation.tool);
    await whileRunning(id, () => reconcileOperation(options, tool, operation));
  }
  return listUnresolved();
}

async function reconcileOperation(
  context: OperationContext,
  tool: Tool | undefined,
  operation: Operation,
): Promise<void> {
  const call = tool && restoreCall(tool, operation);
  const status = await lookUpStatus(context, tool, operation.operation, call?.args);
  if (status.state === "done") return resolveOperation(context, operation, "succeeded", status.result.text);
  if (call && (status.state === "absent" || isKeyValid(call.tool, operation.at))) {
    const sendOptions = {
      id: operation.operation,
      firstSentAt: operation.at,
      mayHaveExecuted: status.state !== "absent",
      late: true,
    };
    const { outcome } = await sendOperation(context, call, sendOptions, operation);
    if (outcome === "failed") {
      const text = `${operation.summary} was interrupted, and failed when it was sent again.`;
      context.record({ type: "notice", level: "warning", layer: "tool", text });
    }
    if (outcome !== "unknown") return;
  }
  await askOutcome(context, operation);
}

/** Determines the outcome of `operation` without resending it. Returns false if neither the lookup nor the user can. */
export function determineOutcome(context: OperationContext, tool: Tool, operation: Operation): Promise<boolean> {
  return whileRunning(operation.operation, async () => {
    const status = await lookUpStatus(context, tool, operation.operation, restoreCall(tool, operation)?.args);
    if (status.state === "unknown") return askOutcome(context, operation);
    if (status.state === "done") resolveOperation(context, operation, "succeeded", status.result.text);
    else resolveOperation(context, operation, "failed", "The status lookup shows that it did not take effect.");
    return true;
  });
}

export function createOutcomeQuestion({ tool, args = {}, operation }: Operation): Question {
  const text = `Did ${tool} ${toCanonicalJson(args)} take effect? Its reply never came (operation ${operation}). Look at the other side, then answer yes or no.`;
  return { kind: "outcome", text, choices: ["yes", "no"], call: { tool, args } };
}

async function askOutcome(context: OperationContext, operation: Operation): Promise<boolean> {
  for (let askCount = 0; askCount < MAX_UNCLEAR_ANSWERS && !context.signal.aborted; askCount += 1) {
    const answer = await context.person(createOutcomeQuestion(operation));
    if (answer === undefined) return false;
    const tookEffect = parseOutcome(answer);
    if (tookEffect === undefined) continue;
    const text = `Asked whether it took effect, the user said: ${answer}`;
    resolveOperation(context, operation, tookEffect ? "succeeded" : "failed", text);
    return true;
  }
  return false;
}

/** Accepts "yes" or "no" only as the complete first clause, so that "no idea" is not read as "no". */
function parseOutcome(answer: string): boolean | undefined {
  const [word = ""] = answer.trim().split(/\s*[,.;:!]| - /);
  if (/^(n|no)$/i.test(word)) return false;
  return isYes(word) ? true : undefined;
}
