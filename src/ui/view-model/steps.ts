import type { Event, EventOf } from "../../core/events.ts";
import { formatChange, formatMetricValue } from "../../core/metric.ts";
import { isYes } from "../../core/question.ts";
import { truncateMiddle } from "../../core/text.ts";
import { formatAmount, formatDuration, joinParts } from "./format.ts";
import { formatChangedPaths, formatProblemChange, RECOVERY_MESSAGES, type Severity } from "./labels.ts";
import { describeQuestion } from "./summary.ts";

/** One line of a session. A `turn` is the heading of the steps that follow it. */
export interface Step {
  kind: "turn" | "call" | "message";
  severity: Severity;
  label: string;
  text: string;
  /** The duration, or the outcome of a call that did not succeed. */
  result?: string;
  /** A call's complete arguments, if `text` does not show them. */
  args?: [name: string, value: string][];
  output?: string;
  diff?: string;
}

const MAX_STEPS = { head: 100, tail: 500 };
const MAX_TEXT_BYTES = 4000;
const MAX_ARGUMENT_BYTES = 20_000;

/** Converts the `events` of one session to steps. The middle of a very long session is omitted. */
export function listSteps(events: Iterable<Event>, getAnswer: (questionId: string) => string | undefined): Step[] {
  const steps: Step[] = [];
  const calls = new Map<string, EventOf<"tool.started">>();
  let question: EventOf<"question.asked"> | undefined;
  let turnCount = 0;
  let omittedCount = 0;
  const convert = (event: Event): Step[] => {
    switch (event.type) {
      case "turn.ended":
        turnCount += 1;
        return [createTurnStep(event, turnCount)];
      case "tool.started":
        calls.set(event.call.id, event);
        question = undefined;
        return [];
      case "question.asked": {
        question = event;
        const asked = createMessage("warn", "Asked", describeQuestion(event.question).text);
        const answer = getAnswer(event.id);
        return answer === undefined ? [asked] : [asked, createMessage("good", "Answer", answer)];
      }
      case "tool.ended": {
        const step = createCallStep(event, calls.get(event.callId));
        calls.delete(event.callId);
        if (!question || event.outcome !== "denied") return [step];
        return [{ ...step, ...describeDeferredCall(question, getAnswer(question.id)) }];
      }
      default:
        return [describeEvent(event) ?? []].flat();
    }
  };
  for (const event of events) {
    steps.push(...convert(event));
    omittedCount += steps.splice(MAX_STEPS.head, steps.length - MAX_STEPS.head - MAX_STEPS.tail).length;
  }
  const gap = createMessage("plain", "Omitted", `${omittedCount} steps; "pawl log" shows them`);
  return omittedCount > 0 ? steps.toSpliced(MAX_STEPS.head, 0, gap) : steps;
}

/** A call that suspends its session is recorded as `denied`, whatever the user answers later. */
function describeDeferredCall({ question }: EventOf<"question.asked">, answer: string | undefined): Partial<Step> {
  if (answer === undefined) return { severity: "warn", result: "awaiting answer" };
  if (question.kind !== "approval") return { severity: "plain", result: "answered" };
  return isYes(answer) ? { severity: "plain", result: "approved" } : {};
}

function createTurnStep({ usage: { input, cached, output }, ms }: EventOf<"turn.ended">, turn: number): Step {
  const text = `${formatAmount(input)} in, ${formatAmount(cached)} cached, ${formatAmount(output)} out`;
  return { kind: "turn", severity: "plain", label: `Turn ${turn}`, text, result: formatElapsed(ms) };
}

function createCallStep(event: EventOf<"tool.ended">, started: EventOf<"tool.started"> | undefined): Step {
  const { tool, summary, outcome, text, details, ms } = event;
  const { args } = describeQuestion({ text: "", call: { tool, args: started?.call.args ?? {} } });
  const isShown = details?.diff !== undefined || args.every(([, value]) => value === summary);
  return {
    kind: "call",
    severity: outcome === "succeeded" ? "plain" : "bad",
    label: tool,
    text: summary,
    result: outcome === "succeeded" ? formatElapsed(ms) : details?.exitCode ? `exit ${details.exitCode}` : outcome,
    args: isShown ? undefined : args.map(([name, value]) => [name, truncateMiddle(value, MAX_ARGUMENT_BYTES)]),
    output: truncateMiddle(text, MAX_TEXT_BYTES),
    diff: details?.diff && truncateMiddle(details.diff, MAX_TEXT_BYTES),
  };
}

const createMessage = (severity: Severity, label: string, text: string): Step => ({
  kind: "message",
  severity,
  label,
  text: truncateMiddle(text, MAX_TEXT_BYTES),
});

function describeEvent(event: Event): Step | undefined {
  switch (event.type) {
    case "message.added": {
      const { role, text } = event.message;
      if (role === "tool" || !text.trim()) return undefined;
      return createMessage("plain", role === "user" ? "Prompt" : "Model", text.trim());
    }
    case "notice":
      return createMessage(event.level === "warning" ? "warn" : "plain", "Notice", event.text);
    case "protection.restored":
      return createMessage("warn", "Restored", formatChangedPaths(event.changes));
    case "item.rejected":
      return createMessage("bad", "Rejected", formatRejection(event));
    case "item.accepted":
      return createMessage("good", "Accepted", joinParts(event.proof, `evidence ${event.evidence}`));
    case "metric.measured":
      return createMessage(event.outcome === "kept" ? "good" : "plain", "Metric", formatMeasurement(event));
    case "ladder.climbed": {
      const text = RECOVERY_MESSAGES[event.rung];
      return text === undefined ? undefined : createMessage("warn", "Recovery", text);
    }
    case "note.saved":
      return createMessage("plain", "Lesson", event.text);
    case "session.ended":
      return event.handoff.next ? createMessage("plain", "Handoff", event.handoff.next) : undefined;
    default:
      return undefined;
  }
}

export const formatRejection = ({ reason, change }: EventOf<"item.rejected">): string =>
  joinParts(change && formatProblemChange(change), reason);

/** Formats as "baseline 161", "kept 161 → 152" or "discarded 152 → 158: no improvement". */
export function formatMeasurement({ outcome, value, previous, reason }: EventOf<"metric.measured">): string {
  const isChange = value !== undefined && previous !== undefined && outcome !== "baseline";
  const measured = isChange ? formatChange(previous, value) : value === undefined ? "" : formatMetricValue(value);
  return `${outcome} ${measured}`.trim() + (reason ? `: ${reason}` : "");
}

const formatElapsed = (ms: number): string => (ms < 1000 ? `${Math.round(ms)}ms` : formatDuration(ms));
