import { join } from "node:path";
import { truncateToLine } from "../core/text.ts";
import type { WorkspacePaths } from "./paths.ts";
import { readVersioned, writeVersioned } from "./versioned.ts";

const MAX_LESSONS = 40;
const MAX_LESSON_CHARS = 500;

const isValid = ({ lessons }: { lessons: string[] }): boolean => lessons.every((text) => typeof text === "string");

/** The notes kept between the runs of one workspace, oldest first, in one file of bounded size. */
export class LessonStore {
  readonly #file: string;

  constructor({ directory }: WorkspacePaths) {
    this.#file = join(directory, "lessons.json");
  }

  read(): string[] {
    return readVersioned(this.#file, isValid)?.lessons ?? [];
  }

  /** Appends a lesson. A duplicate moves to the end, and the oldest ones beyond the limit are dropped. */
  add(text: string): void {
    const lesson = truncateToLine(text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, " "), MAX_LESSON_CHARS);
    const others = this.read().filter((stored) => stored.toLowerCase() !== lesson.toLowerCase());
    if (lesson) this.#write([...others, lesson].slice(-MAX_LESSONS));
  }

  remove(lessons: readonly string[]): void {
    this.#write(this.read().filter((stored) => !lessons.includes(stored)));
  }

  #write(lessons: string[]): void {
    writeVersioned(this.#file, { lessons });
  }
}
