import { appendFileSync, existsSync } from "node:fs";
import { join, relative } from "node:path";
import { createUsageError, getErrorMessage } from "../core/errors.ts";
import type { Event } from "../core/events.ts";
import { isWithin } from "../core/paths.ts";
import { decodeText, readBounded } from "../plan/document.ts";
import { resolveRealLocation } from "../sandbox/locations.ts";
import { LessonStore } from "../state/lessons.ts";
import type { WorkOptions } from "./options.ts";
import type { Place } from "./run-locator.ts";
import { resolveWorkspacePaths } from "./run-locator.ts";

const HEADING = "## Lessons from earlier runs";
const CLAUDE_FILES = ["CLAUDE.md", ".claude/CLAUDE.md"];

const openStore = (locator: Place): LessonStore => new LessonStore(resolveWorkspacePaths(locator));

/** Returns the stored lessons, and a listener that stores new ones. A store error is a notice, and never stops a run. */
export function openLessons(options: WorkOptions): { earlier: string[]; onEvent(event: Event): void } {
  const store = openStore(options);
  const reportErrors = <Result>(use: () => Result): Result | undefined => {
    try {
      return use();
    } catch (error) {
      return void options.onProgress?.({ kind: "notice", text: `Lessons cannot be stored: ${getErrorMessage(error)}` });
    }
  };
  return {
    earlier: reportErrors(() => store.read()) ?? [],
    onEvent: (event) => void (event.type === "note.saved" && reportErrors(() => store.add(event.text))),
  };
}

/** Lists the stored lessons that the user has neither accepted nor deleted. */
export const lessons = (locator: Place = {}): string[] => openStore(locator).read();

export const forgetLessons = (selected: readonly string[], locator: Place = {}): void =>
  openStore(locator).remove(selected);

/** Appends the `selected` lessons to AGENTS.md without changing its other bytes, and removes them from the store. */
export function acceptLessons(selected: readonly string[], locator: Place = {}): void {
  const { workspace } = resolveWorkspacePaths(locator);
  const file = resolveAgentsFile(workspace);
  const bytes = existsSync(file) ? readBounded(file, "notes file") : Buffer.alloc(0);
  const text = decodeText(bytes, "AGENTS.md");
  const lines = new Set(text.split("\n"));
  const bullets = selected.map((lesson) => `- ${lesson}`).filter((bullet) => !lines.has(bullet));
  const endsInSection = text.match(/^#+ .*/gm)?.at(-1) === HEADING;
  // A new AGENTS.md would otherwise take precedence over CLAUDE.md.
  const shadowed = existsSync(file) ? undefined : CLAUDE_FILES.find((name) => existsSync(join(workspace, name)));
  const addition = [
    ...(shadowed ? [`@${shadowed}`, ""] : []),
    ...(text === "" || text.endsWith("\n") ? [] : [""]),
    ...(endsInSection ? [] : [...(text ? [""] : []), HEADING, ""]),
    ...bullets,
    "",
  ];
  if (bullets.length > 0) appendFileSync(file, addition.join(bytes.includes("\r\n") ? "\r\n" : "\n"));
  forgetLessons(selected, locator);
}

/** A model wrote the lessons and can create a symlink, so the target must be a Markdown file in the workspace. */
function resolveAgentsFile(workspace: string): string {
  const file = resolveRealLocation(join(workspace, "AGENTS.md"));
  if (isWithin(workspace, file) && /\.md$/i.test(file)) return file;
  throw createUsageError(
    `AGENTS.md is a link to ${relative(workspace, file)}, which is not a Markdown file of this workspace. Replace the link, or copy the lessons by hand.`,
  );
}
