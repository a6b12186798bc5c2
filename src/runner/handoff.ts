// What one session leaves for the next: the model's own notes, and the `session.ended` event.
import { ignoreRejectedRequest } from "../agent/request.ts";
import type { Handoff, Recorder } from "../core/events.ts";
import { describeCheck } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import type { Stop } from "../core/stop.ts";
import { truncateMiddle, truncateToLine } from "../core/text.ts";
import { saveNote } from "../workers/control-tools.ts";
import type { MergeContext } from "./merge.ts";
import { saveCheckpoint } from "./tree.ts";

const LESSON_PLACEHOLDER = "what you found out, or what did not work";

const HANDOFF_PROMPT = `[Pawl] This session ends here, and a fresh one will go on without your memory. Reply in two lines:
LESSON: ${LESSON_PLACEHOLDER}
NEXT: the exact next step`;

const SPLIT_PROMPT = `[Pawl] This item has proved too hard in one go. Split it into 2 to 4 smaller steps.
Reply with a numbered list only, one line a step.`;

const MAX_STEPS = 4;
const CALL_OR_RESULT = /^\{\s*"|<tool_(call|response)/;

/** Sends one more prompt in the session's context. Undefined if the worker or the budget does not allow that. */
type AskModel = ((prompt: string) => Promise<string>) | undefined;

export interface SessionEnd {
  stop: Stop;
  /** The next step, in the model's words. */
  next?: string;
}

const requestReply = async (askModel: AskModel, prompt: string): Promise<string> =>
  (await askModel?.(prompt).catch(ignoreRejectedRequest)) ?? "";

/** Asks the model to split its item. Returns no steps unless the reply lists at least two. */
export async function requestSteps(askModel: AskModel): Promise<string[]> {
  const reply = await requestReply(askModel, SPLIT_PROMPT);
  const steps = [...reply.matchAll(/^\s*(?:\d+[.)]|[-*])\s+(.+)$/gm)].map(([, step = ""]) => truncateToLine(step, 300));
  return steps.length >= 2 ? steps.slice(0, MAX_STEPS) : [];
}

/** Asks the model for a lesson, which is saved as a note, and for the next step, which is returned. */
export async function requestHandoff(record: Recorder, askModel: AskModel): Promise<string | undefined> {
  const reply = await requestReply(askModel, HANDOFF_PROMPT);
  const getField = (name: string): string | undefined =>
    new RegExp(`^\\W*${name}\\W*:[\\s*]*([^]*?)(?=^\\W*(?:lessons?|next(?: step)?)\\W*:|$(?![^]))`, "im")
      .exec(reply)?.[1]
      ?.trim();
  const lesson = getField("lessons?");
  const next = getField("next(?: step)?") ?? (lesson ? undefined : reply);
  saveNote(record, dropEcho(lesson));
  return dropEcho(next && truncateMiddle(next, 600));
}

/** Returns undefined if `text` repeats the prompt or a tool call, which a weak model does instead of answering. */
function dropEcho(text: string | undefined): string | undefined {
  const firstLine = text?.split("\n")[0]?.replace(/\W+$/, "").toLowerCase();
  if (!firstLine || (firstLine.length > 12 && HANDOFF_PROMPT.toLowerCase().includes(firstLine))) return undefined;
  return firstLine.includes(LESSON_PLACEHOLDER) || CALL_OR_RESULT.test(firstLine) ? undefined : text;
}

/** Records the end of `session`, whose files are `snapshot`. Everything in the handoff but `next` comes from the ledger. */
export async function closeSession(
  context: MergeContext,
  snapshot: SnapshotId,
  session: number,
  { stop, next }: SessionEnd,
  branch?: string,
): Promise<void> {
  const { state, tree, record } = context;
  const started = state.openSessions.get(session);
  if (!started) return;
  const interruptedOperations = [...state.recentOperations.values()].filter(
    (operation) => operation.session === session && operation.outcome !== "succeeded" && operation.outcome !== "failed",
  );
  const itemRecord = state.work.records.get(started.item ?? "");
  const changes = await tree.snapshots.changes(started.snapshot, snapshot);
  const failure = itemRecord?.lastFailure;
  const check = failure?.check ?? state.work.item(started.item)?.checks[0];
  const handoff: Handoff = {
    branch,
    changed: changes.filter(({ path }) => itemRecord?.changed.has(path)),
    lastCheck: check && {
      check: truncateToLine(describeCheck(check), 200),
      result: failure ? (failure.reason ?? failure.outcome) : "passed",
    },
    interrupted: interruptedOperations.map(({ summary }) => summary),
    next: next ?? itemRecord?.lastSession?.handoff.next,
  };
  record({ type: "session.ended", session, stop, handoff, snapshot });
  if (stop.reason !== "accepted" && !itemRecord?.accepted && changes.length > 0)
    saveCheckpoint(context, "progress", `${started.item ?? "chat"}, session ${session}: ${stop.reason}`, snapshot);
}
