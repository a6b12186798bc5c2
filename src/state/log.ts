import { appendFileSync, closeSync, existsSync, fdatasyncSync, fstatSync, ftruncateSync, openSync } from "node:fs";
import { createSystemError, createUsageError, getErrorMessage, ignoreErrors, PawlError } from "../core/errors.ts";
import { EVENT_VERSION, type Event } from "../core/events.ts";
import { readAt } from "./read-at.ts";

const NEWLINE = 10;
const BLOCK_BYTES = 1 << 18;

class DamagedLogError extends PawlError {
  constructor(file: string, offset: number) {
    const alternative = file.endsWith("journal.jsonl")
      ? "move it away: the run continues without its transcript"
      : "start a new run with --fresh";
    super("badInput", `${file} is damaged at byte ${offset}. Restore it from a backup, or ${alternative}.`);
  }
}

/** An append-only file with one event per line. Opening it removes an incomplete last line, as a crash leaves. */
export class EventLog {
  readonly #descriptor: number;
  /** The last event in the file when it was opened. */
  readonly last: Event | undefined;

  constructor(readonly file: string) {
    this.#descriptor = openSync(file, "a+", 0o600);
    const size = this.#truncateIncompleteLine();
    this.last = size === 0 ? undefined : new LogReader(file, this.#findLineStart(size - 1)).read().next().value;
  }

  append(line: string, { sync }: { sync: boolean }): void {
    try {
      appendFileSync(this.#descriptor, `${line}\n`);
      if (sync) fdatasyncSync(this.#descriptor);
    } catch (error) {
      // A partial line would corrupt the next one.
      this.#truncateIncompleteLine();
      throw createSystemError(
        `Cannot write ${this.file}: ${getErrorMessage(error)}. Free some space, then run again to resume.`,
      );
    }
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  /** Returns the new file size. */
  #truncateIncompleteLine(): number {
    const size = this.#findLineStart(fstatSync(this.#descriptor).size);
    ftruncateSync(this.#descriptor, size);
    return size;
  }

  /** Returns the offset that follows the last newline before `offset`, or 0. */
  #findLineStart(offset: number): number {
    for (let end = offset; end > 0; end -= BLOCK_BYTES) {
      const start = Math.max(0, end - BLOCK_BYTES);
      const newlineIndex = readAt(this.#descriptor, start, end - start).lastIndexOf(NEWLINE);
      if (newlineIndex >= 0) return start + newlineIndex + 1;
    }
    return 0;
  }
}

/** Reads complete lines in bounded memory. Each `read` continues from the previous one, so it can follow a live log. */
export class LogReader {
  constructor(
    readonly file: string,
    /** The byte offset of the next event. */
    public offset: number = 0,
  ) {}

  *read(): Generator<Event, undefined> {
    if (!existsSync(this.file)) return;
    const descriptor = openSync(this.file, "r");
    try {
      for (let block = this.#readLines(descriptor); block.length > 0; block = this.#readLines(descriptor)) {
        for (let start = 0; start < block.length; ) {
          const end = block.indexOf(NEWLINE, start) + 1;
          const event = this.#parseEvent(block.toString("utf8", start, end));
          this.offset += end - start;
          start = end;
          yield event;
        }
      }
    } finally {
      closeSync(descriptor);
    }
  }

  /** Returns a block of complete lines from `offset`; an empty one at the end of the file. */
  #readLines(descriptor: number): Buffer {
    for (let size = BLOCK_BYTES; ; size *= 4) {
      const block = readAt(descriptor, this.offset, size);
      const end = block.lastIndexOf(NEWLINE) + 1;
      if (end > 0 || block.length < size) return block.subarray(0, end);
    }
  }

  #parseEvent(line: string): Event {
    const event = ignoreErrors((): Event => JSON.parse(line));
    if (typeof event?.v !== "number") throw new DamagedLogError(this.file, this.offset);
    if (event.v !== EVENT_VERSION) {
      throw createUsageError(
        `${this.file} has format ${event.v}, and this Pawl reads format ${EVENT_VERSION}. Upgrade Pawl.`,
      );
    }
    return event;
  }
}

export const readEvents = (file: string): Iterable<Event> => new LogReader(file).read();

/**
 * Yields the events before the first damaged line, and returns whether there is none. For code that surveys many runs,
 * which one damaged log must not block.
 */
export function* readIntactEvents(file: string): Generator<Event, boolean> {
  try {
    yield* readEvents(file);
    return true;
  } catch (error) {
    if (error instanceof DamagedLogError) return false;
    throw error;
  }
}

export function readFirstEvent(file: string): Event | undefined {
  const [first] = readIntactEvents(file);
  return first;
}

export function isLogDamaged(file: string): boolean {
  const events = readIntactEvents(file);
  for (;;) {
    const { done, value } = events.next();
    if (done) return !value;
  }
}
