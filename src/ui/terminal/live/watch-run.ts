import type { RunOptions, WorkOptions } from "../../../api/options.ts";
import { redactStatus } from "../../../api/records/status.ts";
import { type RunResult, runPlan } from "../../../api/run/run-plan.ts";
import { formatStatus } from "../pages/status.ts";
import { createTerminalQuestionHandler, readOneLine } from "../prompts.ts";
import { openTerminalWriter } from "../writer.ts";
import { type EventViewOptions, hideViewDuringQuestions, jsonView, openEventView } from "./view.ts";

/** After this long without a key press, the question is left for `pawl reply`, and the other items continue. */
const ANSWER_TIMEOUT_MS = 5 * 60_000;

type Listeners = Pick<WorkOptions, "onEvent" | "onProgress" | "person">;

/** Runs a plan with `perform`, shows its events, and prints the summary. */
export async function watchRun(
  options: RunOptions & { signal: AbortSignal },
  { json, perform = runPlan }: { json?: boolean; perform?(options: RunOptions): Promise<RunResult> },
): Promise<RunResult> {
  const start = (listeners: Listeners): Promise<RunResult> => perform({ ...options, ...listeners });
  if (json) return start({ onEvent: jsonView.onEvent, onProgress: jsonView.onProgress });
  const result = await withEventView(options.signal, { locator: options }, start);
  const writer = await openTerminalWriter();
  writer.write(["", ...formatStatus(redactStatus(result), writer)]);
  return result;
}

/** Shows the events of `work` while it runs, and prompts at the terminal for its questions. */
export async function withEventView<Result>(
  signal: AbortSignal,
  options: EventViewOptions,
  work: (listeners: Listeners) => Promise<Result>,
): Promise<Result> {
  const view = openEventView(await openTerminalWriter(), options);
  const person = createTerminalQuestionHandler(signal, (prompt, readSignal) =>
    readOneLine(prompt, readSignal, ANSWER_TIMEOUT_MS),
  );
  try {
    return await work({
      onEvent: view.onEvent,
      onProgress: view.onProgress,
      person: person && hideViewDuringQuestions(view, person),
    });
  } finally {
    view.close();
  }
}
