import type { EventOf } from "../../core/events.ts";
import type { ToolResult } from "../../core/tool.ts";

/** The result of a call, before redaction and truncation. */
export interface CallResult {
  outcome: EventOf<"tool.ended">["outcome"];
  result: ToolResult;
  operation?: string;
}

export const toCallResult = (result: ToolResult): CallResult => ({
  outcome: result.failed ? "failed" : "succeeded",
  result,
});

export const createRejection = (outcome: CallResult["outcome"], text: string): CallResult => ({
  outcome,
  result: { text, failed: true },
});

export const NOT_RUN = createRejection(
  "denied",
  "Not run: the session ended before this call. Make it again if it is still needed.",
);

export function createWaitingResult(question: string): CallResult {
  const text = "Not run: the user must answer first. When the run resumes, make the same call again.";
  return { outcome: "denied", result: { text, failed: true, stop: { reason: "waiting", detail: question } } };
}
