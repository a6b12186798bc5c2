import type { ForeachProgress } from "../../../api/records/item-status.ts";
import type { Event, EventOf } from "../../../core/events.ts";
import type { StopReason } from "../../../core/stop.ts";
import { formatCount, formatList, truncateToLine } from "../../../core/text.ts";
import { sanitizeData } from "../../safe-text.ts";
import { formatAmount } from "../../view-model/format.ts";
import {
  formatChangedPaths,
  formatUncommitted,
  RECOVERY_MESSAGES,
  type Severity,
  STATES,
  STOP_REASONS,
} from "../../view-model/labels.ts";
import { formatMeasurement, formatRejection } from "../../view-model/steps.ts";
import { formatOutcome } from "../pages/status.ts";
import type { TerminalWriter } from "../writer.ts";
import { CallFormatter, type ExcerptLimits, formatOutputExcerpt } from "./call-formatter.ts";
import { SetupFormatter } from "./setup-formatter.ts";

export interface Verbosity extends ExcerptLimits {
  /** Show the model's text. */
  modelText: boolean;
  /** Show turn numbers, prompts, questions, each process's outcome, and every value of a `foreach` item. */
  history: boolean;
  /** Renders the model's text, which is otherwise shown as it is. */
  formatText?(text: string): string;
}

export const VERBOSITY = {
  piped: { diff: 0, result: 0, failure: 0, modelText: false, history: false },
  live: { diff: 12, result: 0, failure: 3, modelText: true, history: false },
  log: { diff: 0, result: 0, failure: 0, modelText: true, history: true },
  replay: { diff: 200, result: 12, failure: 30, modelText: true, history: true },
} satisfies Record<string, Verbosity>;

const REJECTION_LINES = 3;
const INTERRUPTED_CALL = "may have partly run";
/** The number of progress lines that a `foreach` item prints. */
const FOREACH_PROGRESS_LINES = 10;

/** Another event reports these. */
const SILENT_STOPS: StopReason[] = ["accepted", "rejected", "blocked", "waiting", "done", "interrupted"];

interface ForeachCounter {
  id: string;
  total: number;
  accepted: number;
}

type Formatters = { [Type in Event["type"]]?: (event: EventOf<Type>) => string[] };

/** Converts a run's events to lines for the terminal. */
export class EventFormatter {
  readonly #setup: SetupFormatter;
  readonly #calls: CallFormatter;
  /** By item: the output of the last failed check. */
  readonly #failureOutputs = new Map<string | undefined, string>();
  #foreachCounters?: ForeachCounter[];
  #turnCount = 0;
  #isOpen = false;
  /** True from the start of a new run until its first baseline. Changes in that time come from the plan's `setup`. */
  #isSettingUp = false;
  #isParallel = false;
  #lastItem?: string;

  constructor(
    private readonly writer: TerminalWriter,
    private readonly verbosity: Verbosity,
    /** Reads the ledger, because the events of a resumed run do not describe its earlier work. */
    private readonly readForeachProgress: () => ForeachProgress[] = () => [],
  ) {
    this.#setup = new SetupFormatter(writer);
    this.#calls = new CallFormatter(writer, verbosity);
  }

  formatEvent(event: Event): string[] {
    const format = this.#formatters[event.type] as ((event: Event) => string[]) | undefined;
    const isHidden =
      (event.type === "message.added" && (!this.verbosity.modelText || event.message.role === "tool")) ||
      (event.type === "context.set" && event.cause === "start");
    const lines = format && !isHidden ? format(sanitizeData(event)) : [];
    const counter = this.#findForeachCounter(event.item);
    if (counter) return this.#collapseForeachEvent(counter, event, lines);
    return lines.length > 0 ? [...this.#formatItemSwitch(event), ...lines] : [];
  }

  /** Formats the end of a log that has no final `run.ended`. */
  formatTrailer(live: boolean, item?: string): string[] {
    if (!this.#isOpen) return [];
    if (live) return this.#calls.flushOpenCalls("running", item);
    const outcome = formatOutcome({ outcome: "interrupted", reason: "Pawl was killed here." }, this.writer);
    return [...this.#calls.flushOpenCalls(INTERRUPTED_CALL, item), ...outcome];
  }

  readonly #formatters: Formatters = {
    "run.started": () => {
      this.#isSettingUp = true;
      return [];
    },
    "run.opened": ({ settings }) => {
      this.#isOpen = true;
      this.#isParallel = settings.parallel > 1;
      return this.#setup.formatSettings(settings);
    },
    "run.crashed": () => [
      ...this.#calls.flushOpenCalls(INTERRUPTED_CALL),
      ...this.writer.formatWarning("The previous process was killed. Resuming from its recorded state."),
    ],
    "run.ended": (event) => {
      this.#isOpen = this.#isSettingUp = false;
      return this.verbosity.history ? formatOutcome(event, this.writer) : [];
    },
    "run.rewound": ({ target }) => this.writer.formatField("Restored", `a checkpoint (pawl rewind ${target})`),
    "plan.loaded": ({ plan }) => this.#setup.formatPlan(plan),
    "protection.set": (event) => this.#setup.formatProtection(event),
    "protection.restored": ({ changes }) =>
      this.writer.formatWarning(`Restored protected files: ${formatChangedPaths(changes)}`),
    "user.changed": ({ paths }) =>
      this.#formatInfo(paths.length > 0 && !this.#isSettingUp && `Changed outside the run: ${formatList(paths)}`),
    "session.started": (event) => this.#formatSessionHeading(event),
    "session.ended": ({ stop: { reason, detail } }) =>
      this.#formatInfo(
        !SILENT_STOPS.includes(reason) &&
          `Session ended (${STOP_REASONS[reason].title})${detail ? `: ${truncateToLine(detail, 300)}` : ""}`,
      ),
    "turn.started": ({ tokens, window }) => {
      this.#turnCount += 1;
      const line = `  turn ${this.#turnCount} · context ${formatAmount(tokens)}/${formatAmount(window)}`;
      return this.verbosity.history ? [this.writer.colors.dim(line)] : [];
    },
    "message.added": ({ message: { role, text } }) => {
      if (!text.trim()) return [];
      if (role === "assistant") return this.writer.formatQuote(this.verbosity.formatText?.(text) ?? text);
      return this.verbosity.history ? this.writer.formatParagraph("  › ", truncateToLine(text, 2000)) : [];
    },
    "context.set": ({ cause }) => this.#formatInfo(`Context compacted: ${cause}.`),
    "tool.started": (event) => this.#trackCall(event),
    "tool.ended": (event) => this.#calls.formatEnded(event),
    "evidence.recorded": ({ item, purpose, evidence }) => {
      const failure = evidence.results.find(({ outcome }) => outcome !== "passed");
      this.#failureOutputs.set(item, failure && !failure.check.hidden ? failure.output : "");
      return purpose === "entry" ? this.#setup.formatMissingPrograms(evidence) : [];
    },
    "item.entered": (event) => {
      this.#isSettingUp = false;
      return this.#setup.formatBaseline(event);
    },
    "item.expanded": ({ item, values }) => {
      this.#foreachCounters = undefined;
      return ["", ...this.#formatTransition("▸", "busy", item, formatCount(values.length, "value"))];
    },
    "item.accepted": (event) => this.#formatAcceptance(event),
    "item.rejected": (event) => this.#formatRejection(event),
    "item.reopened": ({ item, reason }) => this.#formatTransition("↺", "warn", item, "reopened", reason),
    "item.parked": ({ item, state, reason }) =>
      this.#formatTransition("!", STATES[state].severity, item, state, reason),
    "item.committed": ({ item, commit, leftOut, problem }) => [
      ...this.#formatInfo(commit && `Committed ${item} as ${commit.slice(0, 7)}`),
      ...(leftOut.length > 0 || problem
        ? this.writer.formatWarning(`Left uncommitted: ${formatUncommitted({ paths: leftOut, problem })}`)
        : []),
    ],
    "metric.measured": (event) => {
      const [symbol, severity] = event.outcome === "kept" ? (["✓", "good"] as const) : (["·", "plain"] as const);
      return this.#formatTransition(symbol, severity, event.item, truncateToLine(formatMeasurement(event), 400));
    },
    "review.rejected": ({ item, reason }) => this.#formatTransition("↺", "warn", item, "rejected by you", reason),
    "approval.granted": ({ item }) => this.#formatInfo(`You approved the pending change of ${item}.`),
    "ladder.climbed": ({ rung }) => this.#formatInfo(RECOVERY_MESSAGES[rung]),
    "steer.received": ({ text }) => this.#formatInfo(`Your guidance: ${text}`),
    "question.asked": (event) => [
      ...this.#trackCall(event),
      ...this.#formatInfo(this.verbosity.history && `Asked: ${event.question.text}`),
    ],
    "question.answered": ({ answer }) => this.#formatInfo(this.verbosity.history && `You answered: ${answer}`),
    "answer.used": (event) => this.#trackCall(event),
    notice: ({ level, text }) => (level === "warning" ? this.writer.formatWarning(text) : this.#formatInfo(text)),
  };

  #trackCall(event: Parameters<CallFormatter["apply"]>[0]): string[] {
    this.#calls.apply(event);
    return [];
  }

  /** Of the events of a `foreach` value, keeps the `lines` of those that need attention, and counts acceptances. */
  #collapseForeachEvent(counter: ForeachCounter, event: Event, lines: string[]): string[] {
    const needsAttention =
      ["item.parked", "item.reopened", "review.rejected"].includes(event.type) ||
      (event.type === "notice" && event.level === "warning") ||
      (event.type === "item.committed" && event.problem !== undefined);
    if (needsAttention) return lines;
    if (event.type !== "item.accepted") return [];
    counter.accepted += 1;
    const { id, accepted, total } = counter;
    if (accepted % Math.ceil(total / FOREACH_PROGRESS_LINES) !== 0 && accepted !== total) return [];
    return this.#formatTransition("▸", "busy", sanitizeData(id), `${Math.min(accepted, total)}/${total} accepted`);
  }

  /** The id of a `foreach` value's item is `PARENT:VALUE`. */
  #findForeachCounter(item: string | undefined): ForeachCounter | undefined {
    if (this.verbosity.history || !item?.includes(":")) return undefined;
    this.#foreachCounters ??= this.readForeachProgress().map(({ id, total, counts }) => ({
      id,
      total,
      accepted: counts.verified + counts.unproven,
    }));
    return this.#foreachCounters.find(({ id }) => item.startsWith(`${id}:`));
  }

  /** With parallel items, names the item before a line that does not name it. */
  #formatItemSwitch({ type, item }: Event): string[] {
    const previousItem = this.#lastItem;
    this.#lastItem = item;
    const namesItem = /^(session\.started|item\.|metric\.|review\.)/.test(type);
    if (!this.#isParallel || item === undefined || item === previousItem || namesItem) return [];
    return [this.writer.truncateLine(this.writer.colors.dim(`▸ ${sanitizeData(item)}`))];
  }

  #formatAcceptance({
    item,
    summary,
    proof,
    unprovenReason,
    changedCheckFiles = [],
  }: EventOf<"item.accepted">): string[] {
    const isVerified = !unprovenReason && (proof !== undefined || this.#setup.hasFailingBaseline(item));
    return [
      ...(this.verbosity.history && summary ? this.writer.formatQuote(truncateToLine(summary, 1000)) : []),
      ...(isVerified
        ? this.#formatTransition("✓", "good", item, `accepted (proof: ${proof ?? "check"})`)
        : this.#formatTransition("?", "warn", item, "accepted without proof", unprovenReason)),
      ...this.#formatInfo(changedCheckFiles.length > 0 && `Changed check files: ${formatList(changedCheckFiles)}`),
    ];
  }

  #formatRejection(event: EventOf<"item.rejected">): string[] {
    this.#calls.apply(event);
    // A replay shows the output in the result of the call.
    const output = this.verbosity.result > 0 ? "" : (this.#failureOutputs.get(event.item) ?? "");
    return [
      ...this.#formatTransition("✗", "bad", event.item, "rejected", formatRejection(event)),
      ...formatOutputExcerpt(output, REJECTION_LINES, "tail", this.writer),
    ];
  }

  #formatSessionHeading({ item, session }: EventOf<"session.started">): string[] {
    if (item === undefined) return [];
    const { bold, cyan, dim } = this.writer.colors;
    const task = truncateToLine(this.#setup.getTask(item), 200);
    return ["", this.writer.truncateLine(`${cyan("▸")} ${bold(item)} ${dim(`session ${session}`)}  ${task}`.trimEnd())];
  }

  #formatTransition(symbol: string, severity: Severity, item: string, label: string, reason?: string): string[] {
    const colorize = this.writer.getColorizer(severity);
    const suffix = reason ? `: ${truncateToLine(reason, 400)}` : "";
    return this.writer.formatParagraph(
      `${colorize(symbol)} `,
      `${this.writer.colors.bold(item)} ${colorize(label)}${suffix}`,
    );
  }

  #formatInfo(text: string | false | undefined): string[] {
    const { dim } = this.writer.colors;
    return text ? this.writer.formatParagraph(dim("  - "), dim(truncateToLine(text, 1000))) : [];
  }
}
