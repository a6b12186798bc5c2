import { computeHash } from "../core/hash.ts";
import type { LineRange } from "./lines.ts";
import type { ResolvedPath } from "./workspace.ts";

/** An edit that started on `line` added `addedLineCount` lines, which may be negative. */
export interface LineShift {
  line: number;
  addedLineCount: number;
}

interface ReadState {
  hash: string;
  unreadRanges: LineRange[];
  isAuthored: boolean;
}

const isNonEmpty = ([first, last]: LineRange): boolean => first <= last;

/** Tracks which lines of each file the model has seen, so that `write` never destroys unread text. */
export class FileReadTracker {
  readonly #states = new Map<string, ReadState>();

  recordRead(path: ResolvedPath, text: string, lineCount: number, [first, last]: LineRange): void {
    const hash = computeHash(text);
    const state = this.#states.get(path.absolute);
    const previous: Omit<ReadState, "hash"> =
      state?.hash === hash ? state : { unreadRanges: [[1, lineCount]], isAuthored: false };
    const unreadRanges = previous.unreadRanges.flatMap(([from, to]): LineRange[] => [
      [from, Math.min(to, first - 1)],
      [Math.max(from, last + 1), to],
    ]);
    this.#states.set(path.absolute, { ...previous, hash, unreadRanges: unreadRanges.filter(isNonEmpty) });
  }

  recordWrite(path: ResolvedPath, text: string): void {
    this.#states.set(path.absolute, { hash: computeHash(text), unreadRanges: [], isAuthored: true });
  }

  recordEdit(path: ResolvedPath, text: string, shifts: LineShift[]): void {
    const state = this.#states.get(path.absolute);
    if (!state) return;
    const shiftLine = (line: number): number =>
      shifts.reduce((sum, shift) => (shift.line < line ? sum + shift.addedLineCount : sum), line);
    const ranges = state.unreadRanges.map(([from, to]): LineRange => [Math.max(1, shiftLine(from)), shiftLine(to)]);
    this.#states.set(path.absolute, { ...state, hash: computeHash(text), unreadRanges: ranges.filter(isNonEmpty) });
  }

  /** Whether the model wrote the entire file, and therefore knows its redacted parts too. */
  isAuthored(path: ResolvedPath): boolean {
    return this.#states.get(path.absolute)?.isAuthored ?? false;
  }

  /** Whether the model has seen a version of the file other than `text`. */
  isStale(path: ResolvedPath, text: string): boolean {
    const state = this.#states.get(path.absolute);
    return state !== undefined && state.hash !== computeHash(text);
  }

  /** Returns undefined if the model has not seen any part of the file. */
  getUnreadRanges(path: ResolvedPath): LineRange[] | undefined {
    return this.#states.get(path.absolute)?.unreadRanges;
  }
}
