// Control messages, questions to the user, and changes that the user makes during a session.
import { once } from "node:events";
import type { AgentHook } from "../agent/loop.ts";
import { computeHash } from "../core/hash.ts";
import type { Person, Question } from "../core/question.ts";
import { drainInbox } from "../state/inbox.ts";
import type { Run, RunLog } from "./run.ts";

const REPLY_POLL_MS = 200;

/** Records the control messages in the run's inbox. Without `abort`, a request to stop is dropped. */
export function readInbox({ store, state, record }: RunLog, abort?: Run["abort"]): void {
  drainInbox(store.paths.inbox, (message) => {
    switch (message.kind) {
      case "stop":
        return abort?.({ reason: "interrupted", detail: "Stopped by the user. Run again to resume." });
      case "steer":
        return record({ type: "steer.received", text: message.text });
      case "approve":
        return record({ type: "approval.granted", item: message.item, changeHash: message.changeHash });
      case "reject":
        return record({ type: "review.rejected", item: message.item, reason: message.reason });
      case "reply": {
        const { question: id, text: answer } = message;
        return record({ type: "question.answered", id, answer, item: state.questions.get(id)?.item });
      }
    }
  });
}

export function recordQuestion({ state, record }: RunLog, question: Question): string {
  const id = `q${state.questionsAsked + 1}`;
  record({ type: "question.asked", id, question });
  return id;
}

/** Returns a handler that uses a stored answer to the item's identical question, or else records it and calls `askUser`. */
export function createQuestionHandler(runLog: RunLog, signal: AbortSignal, askUser: Person | undefined): Person {
  const { state, store, record } = runLog;
  return async (question) => {
    const hash = computeHash(store.redactValue(question));
    const existing = [...state.questions.values()].find(
      (asked) => !asked.used && asked.item === runLog.item && computeHash(asked.question) === hash,
    );
    const id = existing?.id ?? recordQuestion(runLog, question);
    const getReply = (): string | undefined => state.questions.get(id)?.answer;
    const answer = existing?.answer ?? (await waitForAnswer(question, getReply, signal, askUser));
    if (answer === undefined) return undefined;
    if (getReply() === undefined) record({ type: "question.answered", id, answer });
    record({ type: "answer.used", id });
    return answer;
  };
}

/** Calls `askUser`, and cancels it when `signal` aborts or `getReply` returns an answer from `pawl reply`. */
async function waitForAnswer(
  question: Question,
  getReply: () => string | undefined,
  signal: AbortSignal,
  askUser: Person | undefined,
): Promise<string | undefined> {
  const controller = new AbortController();
  const timer = setInterval(() => getReply() !== undefined && controller.abort(), REPLY_POLL_MS);
  try {
    const cancellation = AbortSignal.any([signal, controller.signal]);
    const answer = cancellation.aborted
      ? undefined
      : await Promise.race([once(cancellation, "abort").then(() => undefined), askUser?.(question, cancellation)]);
    return getReply() ?? answer;
  } finally {
    clearInterval(timer);
  }
}

/** Returns a function that drains the guidance, task changes and new rules that arrive from now on. */
export function subscribeToUserUpdates(runLog: RunLog, abort: Run["abort"]): () => string | undefined {
  const { state } = runLog;
  const listInstructions = (): string[] => {
    const item = state.work.item(runLog.item);
    return item ? [`The task is now: ${item.do}`, ...state.work.plan.rules.map((rule) => `A new rule: ${rule}`)] : [];
  };
  let delivered = { steerCount: state.steers.length, instructions: listInstructions() };
  return () => {
    readInbox(runLog, abort);
    const previous = delivered;
    delivered = { steerCount: state.steers.length, instructions: listInstructions() };
    const changes = delivered.instructions.filter((instruction) => !previous.instructions.includes(instruction));
    return [...changes, ...state.steers.slice(previous.steerCount).map(({ text }) => text)].join("\n") || undefined;
  };
}

export const createSteeringHook = (drainUserUpdates: () => string | undefined): AgentHook => ({
  afterTurn: () => ({ userMessage: drainUserUpdates() }),
});
