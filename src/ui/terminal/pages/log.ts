import { type RecordedRequest, streamJournal } from "../../../api/records/history.ts";
import { isLocked, type StoredRun } from "../../../api/records/runs.ts";
import type { Event } from "../../../core/events.ts";
import type { Message } from "../../../core/model.ts";
import { truncateToLine } from "../../../core/text.ts";
import { sanitizeData, toJsonLine } from "../../safe-text.ts";
import { formatAmount, formatLocalTime, joinParts } from "../../view-model/format.ts";
import { EventFormatter, VERBOSITY } from "../events/event-formatter.ts";
import { openTerminalWriter, type TerminalWriter } from "../writer.ts";

const CLOCK_WIDTH = "00:00:00 ".length;

export interface LogOptions {
  json?: boolean;
  follow?: boolean;
  item?: string;
}

export async function showLog(stored: StoredRun, { json, follow = false, item }: LogOptions): Promise<void> {
  const writer = await openTerminalWriter();
  const isSelected = (event: Event): boolean => item === undefined || event.item === item;
  const formatter = new EventFormatter(writer.withMargin(CLOCK_WIDTH), VERBOSITY.log);
  const formatAsJson = (event: Event): string[] => (isSelected(event) ? [toJsonLine(event)] : []);
  const formatEvent = json ? formatAsJson : createTimestampedFormatter(formatter, writer, isSelected);
  function* formatEvents(events: Iterable<Event>): Generator<string> {
    for (const event of events) yield* formatEvent(event);
  }
  for await (const events of streamJournal(stored, follow)) {
    if (!(await writer.writeAll(formatEvents(events)))) return;
  }
  if (!json)
    writer.write(formatter.formatTrailer(isLocked(stored), item).map((line) => " ".repeat(CLOCK_WIDTH) + line));
}

/** `formatter` receives every event, selected or not, so that a filter does not change the turn numbers. */
function createTimestampedFormatter(
  formatter: EventFormatter,
  writer: TerminalWriter,
  isSelected: (event: Event) => boolean,
): (event: Event) => string[] {
  const { bold, dim } = writer.colors;
  let lastDay = "";
  return (event) => {
    const lines = formatter.formatEvent(event).filter(Boolean);
    if (lines.length === 0 || !isSelected(event)) return [];
    const [day = "", time = ""] = formatLocalTime(event.at).split(" ");
    const heading = day === lastDay ? [] : [bold(day)];
    lastDay = day;
    return [
      ...heading,
      ...lines.map((line, index) => (index === 0 ? `${dim(time)} ` : " ".repeat(CLOCK_WIDTH)) + line),
    ];
  };
}

/** Formats the complete content of one request. */
export function formatRequest(request: RecordedRequest, writer: TerminalWriter): string[] {
  const { item, session, tokens, window, system, tools, messages, toolChoice } = sanitizeData(request);
  const formatSection = (title: string, text: string): string[] => [
    "",
    writer.colors.bold(truncateToLine(title)),
    ...writer.formatQuote(text),
  ];
  const size = `about ${formatAmount(tokens)} of ${formatAmount(window)} tokens`;
  return [
    ...writer.formatField(
      "Request",
      joinParts(item, session !== undefined && `session ${session}`, size, toolChoice === "none" && "no calls allowed"),
    ),
    ...formatSection("system", system),
    ...formatSection(
      "tools",
      tools.map((tool) => `${tool.name}: ${tool.description} ${toJsonLine(tool.parameters)}`).join("\n"),
    ),
    ...messages.flatMap((message) =>
      formatSection(message.role === "tool" ? `result of ${message.name}` : message.role, formatMessageBody(message)),
    ),
  ];
}

function formatMessageBody(message: Message): string {
  if (message.role !== "assistant") return message.text;
  const calls = message.calls.map(({ name, args }) => `call ${name} ${toJsonLine(args)}`);
  return [message.reasoning && `(reasoning) ${message.reasoning}`, message.text, ...calls].filter(Boolean).join("\n");
}
