import { setTimeout as sleep } from "node:timers/promises";
import type { Spend } from "../../core/budget.ts";
import { createUsageError, type Outcome } from "../../core/errors.ts";
import type { Event, EventOf } from "../../core/events.ts";
import type { Message, ModelRequest } from "../../core/model.ts";
import { formatCount, formatList, formatSuggestion } from "../../core/text.ts";
import { computeRunOutcome } from "../../runner/outcome.ts";
import { createWorkspaceRedactor } from "../../sandbox/secrets.ts";
import { LogReader, readEvents, readIntactEvents } from "../../state/log.ts";
import type { RunPaths } from "../../state/paths.ts";
import { RunState } from "../../state/run-state.ts";
import type { Place } from "../run-locator.ts";
import { createNoRunError, findQuestion, findRun, isLocked, listQuestions, listRuns, type StoredRun } from "./runs.ts";

export { isLiveOnly } from "../../state/run-store.ts";

const POLL_MS = 200;

export interface PastRun {
  id: string;
  kind: "run" | "do" | "chat" | "ask";
  /** The goal, or the user's first message. */
  title: string;
  startedAt: number;
  touchedAt: number;
  live: boolean;
  /** From the ledger alone. Only `status` checks whether files have changed since. */
  outcome?: Outcome;
  items: { verified: number; all: number };
  spent: Spend;
}

/** Returns a workspace's runs, chats and questions, the most recently active first. */
export function pastRuns(locator: Place = {}): PastRun[] {
  return [
    ...listRuns(locator).map((stored) => describePastRun(stored, KINDS[stored.started.source.kind])),
    ...listQuestions(locator).map((stored) => describePastRun(stored, "ask")),
  ].sort((a, b) => b.touchedAt - a.touchedAt);
}

const KINDS = { file: "run", inline: "do", chat: "chat" } as const;

function describePastRun(stored: StoredRun, kind: PastRun["kind"]): PastRun {
  const { run, started, touchedAt } = stored;
  const { work, opened, ended, spending } = new RunState(readIntactEvents(run.ledger));
  const { items, goal } = work.plan;
  const live = !ended && isLocked(stored);
  const succeeded = ended?.outcome === "verified" || ended?.outcome === "unproven";
  const outcome = succeeded && items.length > 0 ? computeRunOutcome(work).outcome : (ended?.outcome ?? "interrupted");
  return {
    id: run.id,
    kind,
    title: goal || (readFirstUserMessage(run) ?? ""),
    startedAt: started.at,
    touchedAt,
    live,
    outcome: live || !opened ? undefined : outcome,
    items: { verified: items.filter((item) => work.getItemState(item) === "verified").length, all: items.length },
    spent: spending.getTotal(),
  };
}

export function readFirstUserMessage({ journal }: RunPaths): string | undefined {
  for (const event of readIntactEvents(journal)) {
    if (event.type === "message.added" && event.message.role === "user") return event.message.text;
  }
  return undefined;
}

/** Returns the named run or question, or else the latest run, or else the latest question. Validates `item`. */
export function requireLog(locator: Place & { item?: string }): StoredRun {
  const stored = findQuestion(locator) ?? findRun(locator) ?? listQuestions(locator).at(-1);
  if (!stored) throw createNoRunError();
  if (locator.item === undefined) return stored;
  const { work } = new RunState(readEvents(stored.run.ledger));
  const ids = [...new Set([...work.plan.items.map(({ id }) => id), ...work.records.keys()])];
  if (ids.includes(locator.item)) return stored;
  throw createUsageError(
    `This run has no item "${locator.item}".${formatSuggestion(locator.item, ids) || ` It has: ${formatList(ids) || "none"}.`}`,
  );
}

/** Yields the journal's redacted events in batches. With `follow`, polls until no process is working on the run. */
export async function* streamJournal(stored: StoredRun, follow: boolean): AsyncGenerator<Iterable<Event>> {
  const reader = new LogReader(stored.run.journal);
  for (;;) {
    // Checked before the read, so that the last events of a run that ends in between are not lost.
    const isLive = follow && isLocked(stored);
    yield redactEvents(reader.read(), stored);
    if (!isLive) return;
    await sleep(POLL_MS);
  }
}

/** Returns all events of the journal, redacted. */
export const readJournal = (stored: StoredRun): Iterable<Event> => redactEvents(readEvents(stored.run.journal), stored);

function* redactEvents(events: Iterable<Event>, { paths }: StoredRun): Generator<Event> {
  let redact: ((event: Event) => Event) | undefined;
  for (const event of events) {
    redact ??= createWorkspaceRedactor(paths.workspace);
    yield redact(event);
  }
}

export type RecordedRequest = ModelRequest & Pick<EventOf<"turn.started">, "item" | "session" | "tokens" | "window">;

/** Reconstructs request number `turn`. Reads the journal twice, so that only one context is in memory. */
export function readRequest({ run: { journal }, paths }: StoredRun, turn: number): RecordedRequest {
  const { conversation, seq, item, session, tokens, window, toolChoice } = findTurn(journal, turn);
  let context: Pick<ModelRequest, "system" | "tools"> & { messages: Message[] } = {
    system: "",
    tools: [],
    messages: [],
  };
  for (const event of readEvents(journal)) {
    if (event.seq >= seq) break;
    if (event.type === "context.set" && event.conversation === conversation) context = event;
    if (event.type === "message.added" && event.conversation === conversation) context.messages.push(event.message);
  }
  const { system, tools, messages } = context;
  return createWorkspaceRedactor(paths.workspace)({
    item,
    session,
    tokens,
    window,
    system,
    tools,
    messages,
    toolChoice,
  });
}

function findTurn(journal: string, turn: number): EventOf<"turn.started"> {
  let turnCount = 0;
  for (const event of readEvents(journal)) {
    if (event.type === "turn.started" && ++turnCount === turn) return event;
  }
  throw createUsageError(
    `There is no turn ${turn}: this run has made ${formatCount(turnCount, "request")}. "pawl log" numbers them.`,
  );
}
