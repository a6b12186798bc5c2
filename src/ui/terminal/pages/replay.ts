import { readJournal } from "../../../api/records/history.ts";
import { isLocked, type StoredRun } from "../../../api/records/runs.ts";
import type { Event } from "../../../core/events.ts";
import { EventFormatter, VERBOSITY } from "../events/event-formatter.ts";
import { isCtrl, readKeyPresses } from "../keys.ts";
import { isInteractive } from "../prompts.ts";
import { isTerminal, openTerminalWriter, type TerminalWriter } from "../writer.ts";

type Breakpoint = "turn.started" | "session.started";

const KEY_BINDINGS: Record<string, Breakpoint | "end" | "quit"> = {
  return: "turn.started",
  enter: "turn.started",
  space: "turn.started",
  s: "session.started",
  e: "end",
  q: "quit",
  escape: "quit",
};

const HINT = "space: next turn · s: next session · e: to the end · q: quit";

/** Replays a run from its journal: one turn per key press on a terminal, and all at once otherwise. */
export async function replay(stored: StoredRun, item?: string): Promise<void> {
  const writer = await openTerminalWriter();
  const playback = new Playback(stored, new EventFormatter(writer, VERBOSITY.replay), item);
  if (!isInteractive() || !isTerminal(writer.stream)) return void (await writer.writeAll(playback.playTo("end")));
  await writer.writeAll(playback.playTo("turn.started"));
  if (!playback.isFinished) await stepInteractively(playback, writer);
}

async function stepInteractively(playback: Playback, writer: TerminalWriter): Promise<void> {
  const showHint = (): boolean => writer.stream.write(writer.colors.inverse(writer.truncateLine(HINT)));
  showHint();
  for await (const key of readKeyPresses()) {
    const command = isCtrl(key, "c") || isCtrl(key, "d") ? "quit" : KEY_BINDINGS[key.name ?? ""];
    if (!command) continue;
    writer.stream.cursorTo(0);
    writer.stream.clearLine(0);
    if (command === "quit") return;
    await writer.writeAll(playback.playTo(command));
    if (playback.isFinished) return;
    showHint();
  }
}

class Playback {
  readonly #events: Iterator<Event>;
  #next: IteratorResult<Event>;

  constructor(
    private readonly stored: StoredRun,
    private readonly formatter: EventFormatter,
    private readonly item?: string,
  ) {
    this.#events = readJournal(stored)[Symbol.iterator]();
    this.#next = this.#events.next();
  }

  get isFinished(): boolean {
    return Boolean(this.#next.done);
  }

  /** Formats at least one event, and stops before the next event of the type `breakpoint`. */
  *playTo(breakpoint: Breakpoint | "end"): Generator<string> {
    for (let playedCount = 0; !this.#next.done; this.#next = this.#events.next()) {
      const event = this.#next.value;
      const isSelected = this.item === undefined || event.item === this.item;
      if (isSelected && playedCount++ > 0 && event.type === breakpoint) return;
      const lines = this.formatter.formatEvent(event);
      if (isSelected) yield* lines;
    }
    yield* this.formatter.formatTrailer(isLocked(this.stored), this.item);
  }
}
