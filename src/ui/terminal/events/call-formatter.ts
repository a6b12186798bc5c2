import type { EventOf } from "../../../core/events.ts";
import { truncateToLine } from "../../../core/text.ts";
import { formatDuration } from "../../view-model/format.ts";
import { formatDiffExcerpt, formatDiffStat } from "../diff-view.ts";
import type { TerminalWriter } from "../writer.ts";

/** The number of lines shown under a call: of an edit's diff, of a successful result, and of a failure. */
export interface ExcerptLimits {
  diff: number;
  result: number;
  failure: number;
  /** Overrides `result` and `failure` for a shell command. */
  command?: number;
}

/** The duration of a call is shown from this value. */
const SLOW_CALL_MS = 2000;

/** A successful call to one of these has its own event, which is shown instead. */
const CONTROL_TOOLS = ["finish", "ask", "blocked"];

/** Formats each tool call once: when it ends, or as unfinished when the log ends first. */
export class CallFormatter {
  readonly #openCalls = new Map<string, EventOf<"tool.started">>();
  /** The sessions whose current call submitted work that was rejected. */
  readonly #rejectedSessions = new Set<number | undefined>();
  /** The sessions whose current call has asked a question that has no answer. */
  readonly #waitingSessions = new Set<number | undefined>();

  constructor(
    private readonly writer: TerminalWriter,
    private readonly limits: ExcerptLimits,
  ) {}

  apply(event: EventOf<"tool.started" | "item.rejected" | "question.asked" | "answer.used">): void {
    const { type, session } = event;
    if (type === "item.rejected") this.#rejectedSessions.add(session);
    if (type === "question.asked") this.#waitingSessions.add(session);
    else this.#waitingSessions.delete(session);
    if (type !== "tool.started") return;
    this.#openCalls.set(`${session}/${event.call.id}`, event);
    this.#rejectedSessions.delete(session);
  }

  /** The outcome precedes the model's text, which therefore cannot push it off the line. */
  formatEnded(event: EventOf<"tool.ended">): string[] {
    const { session, callId, tool, summary, outcome, text, details, ms } = event;
    const { writer, limits } = this;
    const { bold, dim, red, yellow } = writer.colors;
    this.#openCalls.delete(`${session}/${callId}`);
    const succeeded = outcome === "succeeded";
    const hasOwnEvent = succeeded ? CONTROL_TOOLS.includes(tool) : this.#rejectedSessions.delete(session);
    if (hasOwnEvent && limits.result === 0) return [];
    const name = bold(truncateToLine(tool, 40));
    if (outcome === "denied" && this.#waitingSessions.has(session))
      return [
        writer.truncateLine(`  ${yellow("?")} ${name} ${yellow("(awaiting answer)")} ${truncateToLine(summary, 160)}`),
      ];
    const commandLines = details?.exitCode === undefined ? undefined : limits.command;
    const maxLines = commandLines ?? (succeeded ? limits.result : limits.failure);
    const parts = [
      succeeded ? dim("•") : red("×"),
      name,
      !succeeded && red(`(${details?.exitCode ? `exit ${details.exitCode}` : outcome})`),
      truncateToLine(summary, 160),
      details?.diff && formatDiffStat(details.diff, writer.colors),
      ms >= SLOW_CALL_MS && dim(formatDuration(ms)),
      !succeeded && maxLines === 0 && !details?.exitCode && `→ ${truncateToLine(text.slice(0, 1000), 160)}`,
    ];
    const line = writer.truncateLine(`  ${parts.filter(Boolean).join(" ")}`);
    if (details?.diff)
      return limits.diff > 0 ? [line, ...formatDiffExcerpt(details.diff, limits.diff, writer)] : [line];
    // The important part of a command's output is its end, and of another tool's result its start.
    return [line, ...formatOutputExcerpt(text, maxLines, details?.exitCode === undefined ? "head" : "tail", writer)];
  }

  /** Formats and removes the calls that have not ended; only those of `item` are shown, if it is set. */
  flushOpenCalls(label: string, item?: string): string[] {
    const { bold, yellow } = this.writer.colors;
    const calls = [...this.#openCalls.values()].filter((event) => item === undefined || event.item === item);
    this.#openCalls.clear();
    return calls.map(({ call, summary }) =>
      this.writer.truncateLine(
        `  ${yellow("…")} ${bold(truncateToLine(call.name, 40))} ${yellow(`(${label})`)} ${truncateToLine(summary, 160)}`,
      ),
    );
  }
}

export function formatOutputExcerpt(
  text: string,
  maxLines: number,
  part: "head" | "tail",
  writer: TerminalWriter,
): string[] {
  if (maxLines === 0 || !text.trim()) return [];
  const { dim } = writer.colors;
  const lines = text.split("\n").filter((line) => line.trim());
  const excerpt = (part === "tail" ? lines.slice(-maxLines) : lines.slice(0, maxLines)).map((line) =>
    line.slice(0, 300),
  );
  const quoted = writer.formatQuote(excerpt.join("\n"), dim, 4);
  const ellipsis = lines.length > maxLines ? [dim(`    … ${lines.length - maxLines} more`)] : [];
  return part === "tail" ? [...ellipsis, ...quoted] : [...quoted, ...ellipsis];
}
