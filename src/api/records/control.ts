import { existsSync, statSync, utimesSync } from "node:fs";
import { createUsageError } from "../../core/errors.ts";
import type { ApprovalRequest } from "../../core/evidence.ts";
import type { Item } from "../../core/plan.ts";
import { type Question, resolveChoice } from "../../core/question.ts";
import { formatList } from "../../core/text.ts";
import { readInbox } from "../../runner/user-input.ts";
import { createWorkspaceRedactor } from "../../sandbox/secrets.ts";
import { type ControlMessage, enqueueControlMessage } from "../../state/inbox.ts";
import { acquireLock, getLockOwner } from "../../state/lock.ts";
import type { Place } from "../run-locator.ts";
import { resolveWorkspacePaths } from "../run-locator.ts";
import { openRunLog, readState } from "../run-log.ts";
import { findRun, isLocked, listRuns, requireRun, type StoredRun } from "./runs.ts";

export interface Delivery {
  /** True if a process is working on the run and will act on the message; otherwise the next start does. */
  live: boolean;
}

/** Answers the question with the id `question`, by default the oldest. A number selects one of its choices. */
export function reply(text: string, locator: Place & { question?: string } = {}): Delivery & { question: Question } {
  const stored = findRecipient(locator);
  const waiting = readState(stored.run).listWaitingQuestions();
  const pending = waiting.find(({ id }) => id === (locator.question ?? id));
  if (!pending && waiting.length > 0)
    throw createUsageError(
      `No question "${locator.question}" is waiting. Name one of: ${formatList(waiting.map(({ id }) => id))}.`,
    );
  if (!pending) throw createUsageError('No such question is waiting. To give the run guidance, use "pawl steer TEXT".');
  return {
    ...deliver(stored, {
      kind: "reply",
      question: pending.id,
      text: resolveChoice(pending.question, requireText(text)),
    }),
    question: pending.question,
  };
}

/**
 * Approves the pending change of `item`. The run then verifies and commits it, with no model request. With
 * `changeHash`, fails if the pending change is not the one that the caller reviewed.
 */
export function approve(
  item: string,
  locator: Place & { changeHash?: string } = {},
): Delivery & { request: ApprovalRequest } {
  const stored = findRecipient(locator);
  const { records } = readState(stored.run).work;
  const request = records.get(item)?.pendingApproval;
  if (request && request.changeHash !== (locator.changeHash ?? request.changeHash))
    throw createUsageError(`The pending change of item "${item}" has been replaced. Review the new one.`);
  if (request) return { ...deliver(stored, { kind: "approve", item, changeHash: request.changeHash }), request };
  const pendingIds = [...records].flatMap(([id, { pendingApproval }]) => (pendingApproval ? id : []));
  const alternatives = pendingIds.length > 0 ? `Pending: ${formatList(pendingIds)}.` : "No item has one.";
  throw createUsageError(`Item "${item}" has no change that waits for approval. ${alternatives}`);
}

/**
 * Reopens the accepted or pending `item`, or every such value of a `foreach` item. The run then redoes it with `reason`
 * in the prompt, and keeps the other items whose checks still pass.
 */
export function reject(item: string, reason: string, locator: Place = {}): Delivery {
  const stored = findRecipient(locator);
  const { work } = readState(stored.run);
  const isReviewable = ({ id }: Item): boolean => work.isAccepted(id) || !!work.records.get(id)?.pendingApproval;
  const reviewable = work.plan.items.filter(isReviewable);
  const targets = reviewable.filter(({ id, parent }) => id === item || parent === item);
  if (targets.length === 0) {
    const ids = reviewable.map(({ id }) => id);
    const alternatives = ids.length > 0 ? `These have: ${formatList(ids)}.` : "No item has any.";
    throw createUsageError(`Item "${item}" has no accepted or pending work to reject. ${alternatives}`);
  }
  return deliver(
    stored,
    ...targets.map(({ id }) => ({ kind: "reject", item: id, reason: requireText(reason) }) as const),
  );
}

/** Gives guidance to every later session. In a finished run of one item, it reopens that item as `reject` does. */
export function steer(text: string, locator: Place = {}): Delivery {
  const stored = findRecipient(locator);
  const { work, ended } = readState(stored.run);
  const { items } = work.plan;
  if (!ended || !items[0] || !items.every(({ id }) => work.isAccepted(id)))
    return deliver(stored, { kind: "steer", text: requireText(text) });
  if (items.length === 1) return deliver(stored, { kind: "reject", item: items[0].id, reason: requireText(text) });
  throw createUsageError(
    `Every item is accepted, so no session would read this. Reopen one with "pawl reject ITEM REASON" (${formatList(items.map(({ id }) => id))}), or add an item to the plan.`,
  );
}

/** Stops the live run, or `pawl init`, which owns the lock but has no run yet. */
export function stop(locator: Place = {}): Delivery {
  const { locks, planning } = resolveWorkspacePaths(locator);
  const hasLockOwner = getLockOwner(locks) !== undefined;
  if (hasLockOwner) enqueueControlMessage(planning.inbox, { kind: "stop" });
  const stored = findRun(locator);
  const isDelivered = stored !== undefined && deliver(stored, { kind: "stop" }).live;
  return { live: hasLockOwner || isDelivered };
}

/** Returns the named run, or else the latest, skipping chats that have ended with no open question. */
function findRecipient(locator: Place): StoredRun {
  const acceptsMessages = (stored: StoredRun): boolean =>
    stored.started.source.kind !== "chat" ||
    isLocked(stored) ||
    readState(stored.run).listWaitingQuestions().length > 0;
  return (locator.run === undefined && listRuns(locator).findLast(acceptsMessages)) || requireRun(locator);
}

function requireText(text: string): string {
  if (!text.trim()) throw createUsageError("The message is empty. Provide the text to send to the model.");
  return text.trim();
}

/** Enqueues `messages`. If no process owns the lock, also applies them, so that the status shows them at once. */
function deliver(stored: StoredRun, ...messages: ControlMessage[]): Delivery {
  const { paths, run } = stored;
  for (const message of messages) enqueueControlMessage(run.inbox, message);
  if (getLockOwner(paths.locks)) return { live: isLocked(stored) };
  if (existsSync(run.receipt)) return { live: false };
  const release = acquireLock(paths.locks);
  const { atime, mtimeMs } = statSync(run.ledger);
  try {
    const runLog = openRunLog(run, createWorkspaceRedactor(paths.workspace));
    readInbox(runLog);
    runLog.store.close();
  } finally {
    // The ledger's modification time is when the run was last worked on, which orders the runs. A message is not work.
    utimesSync(run.ledger, atime, mtimeMs / 1000);
    release();
  }
  return { live: false };
}
