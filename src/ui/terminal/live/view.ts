import type { WorkOptions } from "../../../api/options.ts";
import { isLiveOnly } from "../../../api/records/history.ts";
import type { ForeachProgress } from "../../../api/records/item-status.ts";
import { RunReader } from "../../../api/records/reader.ts";
import { findRun } from "../../../api/records/runs.ts";
import type { Place } from "../../../api/run-locator.ts";
import type { Event } from "../../../core/events.ts";
import type { ModelProgress } from "../../../core/model.ts";
import type { Person } from "../../../core/question.ts";
import { printError, printJson, sanitizeText } from "../../safe-text.ts";
import { EventFormatter, VERBOSITY, type Verbosity } from "../events/event-formatter.ts";
import { serializeQuestions } from "../prompts.ts";
import { isTerminal, type TerminalWriter } from "../writer.ts";
import { Activity } from "./activity.ts";
import { formatPanel, formatProgress, type PanelProgress } from "./panel.ts";
import { Screen } from "./screen.ts";

const PROGRESS_TTL_FACTOR = 20;

/** Shows work as it happens. Its two listeners are the library's options of the same names. */
export interface EventView extends Required<Pick<WorkOptions, "onEvent" | "onProgress">> {
  /** Hides the panel while `use` runs, so that it can prompt. */
  whileHidden<Result>(use: () => Promise<Result>): Promise<Result>;
  close(): void;
  /** Shows a closed view again, for more work in the same run. */
  reopen(): void;
}

export interface EventViewOptions {
  /** Locates the run once it has opened. Without it, the panel shows no items and no usage. */
  locator?: Place;
  verbosity?: Partial<Verbosity>;
  /** Returns the last line of the panel. */
  getFooter?(): string;
}

const PLAIN_VIEW: Omit<EventView, "onEvent"> = {
  onProgress: (progress) => progress.kind === "notice" && printError(progress.text),
  whileHidden: (use) => use(),
  close() {},
  reopen() {},
};

/** Prints the same lines as `pawl log --json`. */
export const jsonView: EventView = { ...PLAIN_VIEW, onEvent: (event) => isLiveOnly(event) || printJson(event) };

/** Opens a live panel on a terminal, and a view of plain lines otherwise. */
export function openEventView(writer: TerminalWriter, options: EventViewOptions): EventView {
  if (isTerminal(writer.stream)) return openLiveView(writer, options);
  const formatter = new EventFormatter(writer, { ...VERBOSITY.piped, ...options.verbosity }, () =>
    readForeachProgress(options.locator),
  );
  return { ...PLAIN_VIEW, onEvent: (event) => writer.write(formatter.formatEvent(event)) };
}

/** Wraps `onQuestion` so that the panel is hidden while the user is prompted. */
export const hideViewDuringQuestions = (view: EventView, onQuestion: Person): Person =>
  serializeQuestions((...args) => view.whileHidden(() => onQuestion(...args)));

function openLiveView(writer: TerminalWriter, { locator, verbosity, getFooter }: EventViewOptions): EventView {
  const formatter = new EventFormatter(writer, { ...VERBOSITY.live, ...verbosity }, () => readForeachProgress(locator));
  const activity = new Activity();
  let getProgress: (() => PanelProgress) | undefined;
  const screen = new Screen(writer, () => [
    ...formatPanel(activity, getProgress?.() ?? {}, writer),
    ...(getFooter ? [getFooter()] : []),
  ]);
  activity.begin("starting");
  screen.show();
  return {
    onEvent(event: Event): void {
      if (event.type === "run.opened" && locator) getProgress ??= followProgress(locator, writer);
      activity.apply(event);
      screen.print(formatter.formatEvent(event));
    },
    onProgress(progress: ModelProgress): void {
      if (progress.kind !== "notice") return;
      if (progress.passing) activity.begin(progress.text, undefined, activity.actions.get(undefined)?.since);
      else screen.print(writer.formatParagraph("  - ", sanitizeText(progress.text)));
    },
    async whileHidden(use) {
      const wasShowing = screen.isShowing;
      screen.hide();
      try {
        return await use();
      } finally {
        if (wasShowing) screen.show();
      }
    },
    close: () => screen.hide(),
    reopen: () => screen.show(),
  };
}

function readForeachProgress(locator: Place | undefined): ForeachProgress[] {
  const stored = locator && findRun(locator);
  return stored ? new RunReader(stored).readProgress().foreach : [];
}

/**
 * Returns a function that formats the run's progress. It reads the ledger, because the events of a resumed run do not
 * describe the earlier work. The result is reused for `PROGRESS_TTL_FACTOR` times as long as it took to compute.
 */
function followProgress(locator: Place, writer: TerminalWriter): (() => PanelProgress) | undefined {
  const stored = findRun(locator);
  if (!stored) return undefined;
  const reader = new RunReader(stored);
  let cached: { progress: PanelProgress; expiresAt: number } | undefined;
  return () => {
    const startedAt = performance.now();
    if (cached && startedAt < cached.expiresAt) return cached.progress;
    const progress = formatProgress(reader.readProgress(), writer);
    cached = { progress, expiresAt: startedAt + PROGRESS_TTL_FACTOR * (performance.now() - startedAt) };
    return progress;
  };
}
