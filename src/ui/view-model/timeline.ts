import type { Event, EventOf } from "../../core/events.ts";
import type { Stop } from "../../core/stop.ts";
import { truncateToLine } from "../../core/text.ts";

export interface SessionSummary {
  session: number;
  item?: string;
  /** The `foreach` item that `item` is a value of. */
  parent?: string;
  recordsCalls: boolean;
  startedAt: number;
  /** Start and end in milliseconds of the run's working time, which excludes the gaps between its processes. */
  from: number;
  to: number;
  turns: number;
  stop?: Stop;
  /** What it is doing; present until it ends. */
  activity?: string;
  /** The byte offset of its first event in the journal, and the `seq` of its last. */
  offset: number;
  seq: number;
}

const MAX_SESSIONS = 1000;

/** Summarizes the latest `MAX_SESSIONS` sessions. Their steps are read from the journal on demand. */
export class Timeline {
  readonly sessions = new Map<number, SessionSummary>();
  readonly #foreachIds = new Set<string>();
  #workingMs = 0;
  /** The time of the previous event, if a process was working on the run then. */
  #previousAt?: number;

  apply(event: Event, offset: number): void {
    this.#advanceClock(event);
    if (event.type === "item.expanded") this.#foreachIds.add(event.item);
    if (event.type === "session.started") this.#addSession(event, offset);
    const session = this.sessions.get(event.session ?? 0);
    if (!session) return;
    session.seq = event.seq;
    if (session.stop) return;
    session.to = this.#workingMs;
    if (event.type === "turn.started") session.activity = "Waiting for the model";
    if (event.type === "turn.ended") session.turns += 1;
    if (event.type === "tool.started") session.activity = `${event.call.name} ${event.summary}`;
    if (event.type === "session.ended") {
      session.stop = { reason: event.stop.reason, detail: event.stop.detail && truncateToLine(event.stop.detail, 300) };
      session.activity = undefined;
    }
  }

  #advanceClock({ type, at }: Event): void {
    if (type === "run.crashed") this.#previousAt = undefined;
    const isWorking = this.#previousAt !== undefined || type === "run.opened";
    this.#workingMs += Math.max(0, at - (this.#previousAt ?? at));
    this.#previousAt = isWorking && type !== "run.ended" ? at : undefined;
  }

  #addSession({ session, item, recordsCalls, seq, at }: EventOf<"session.started">, offset: number): void {
    const parent = [...this.#foreachIds].find((id) => item?.startsWith(`${id}:`));
    const [from, to] = [this.#workingMs, this.#workingMs];
    this.sessions.set(session, { session, item, parent, recordsCalls, startedAt: at, from, to, turns: 0, offset, seq });
    if (this.sessions.get(session - MAX_SESSIONS)?.stop) this.sessions.delete(session - MAX_SESSIONS);
  }
}
