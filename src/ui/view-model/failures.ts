import type { RunStatus } from "../../api/records/status.ts";
import type { Event, EventOf, Layer } from "../../core/events.ts";
import type { CheckResult } from "../../core/evidence.ts";
import { describeCheck } from "../../core/plan.ts";
import type { StopReason } from "../../core/stop.ts";
import { truncateToLine } from "../../core/text.ts";
import type { ToolErrorKind } from "../../core/tool.ts";
import { formatChangedPaths, type Note } from "./labels.ts";

export interface AttributedError {
  layer: Layer;
  text: string;
  session?: number;
}

/** `key` matches the error with the event that resolves it: see `listResolvedKeys`. */
type DetectedError = [key: string, layer: Layer, text: string];

const MAX_TEXT_CHARS = 400;
const MAX_FAILURES_PER_FOREACH = 3;

const COMPONENTS: Record<Layer, string> = {
  model: "model",
  context: "context and handoff",
  tool: "tool call",
  permissions: "permissions",
  runtime: "runtime",
  acceptance: "verification",
};

const STOP_LAYERS: Partial<Record<StopReason, Layer>> = {
  stalled: "model",
  blocked: "model",
  policy: "model",
  budget: "runtime",
  unavailable: "runtime",
  crashed: "runtime",
};

/** Pawl 0.1.0 stored no `errorKind`. These match the messages that it wrote. */
const LEGACY_MESSAGES: [pattern: RegExp, kind: ToolErrorKind][] = [
  [/^Cannot write .*\b(check|protected|plan|outside|scope)/i, "permission"],
  [/\[(Protected files|The sandbox has no network)/, "permission"],
  [/\[Timed out after/, "timeout"],
  [/^Not run/, "skipped"],
];

/** The operating system's messages for ENOSPC and ENOMEM. */
const RESOURCE_EXHAUSTED = /No space left on device|Cannot allocate memory/;

/** Tracks, for each item, the errors since its last acceptance that no later event has resolved. */
export class UnresolvedErrors {
  readonly #errorsByItem = new Map<string | undefined, Map<string, AttributedError>>();
  /** Items that have made no progress since their context was compacted or reset. */
  readonly #compactedItems = new Set<string | undefined>();

  /** Returns the oldest unresolved error of `item`, or of the run itself if `item` is undefined. */
  getFirst(item: string | undefined): AttributedError | undefined {
    return this.#errorsByItem.get(item)?.values().next().value;
  }

  apply(event: Event): void {
    const { item, session } = event;
    if (event.type === "run.opened") this.#errorsByItem.delete(undefined);
    if (["item.accepted", "item.entered", "review.rejected"].includes(event.type)) this.#errorsByItem.delete(item);
    if (event.type === "progress.made") this.#compactedItems.delete(item);
    if (event.type === "context.set" && event.cause !== "start") this.#compactedItems.add(item);
    if (event.type === "session.ended" && event.stop.reason === "context") this.#compactedItems.add(item);
    for (const key of listResolvedKeys(event)) this.#errorsByItem.get(item)?.delete(key);

    const detected = detectError(event, this.#compactedItems.has(item));
    if (!detected) return;
    const [key, layer, text] = detected;
    const errors = this.#errorsByItem.get(item) ?? new Map<string, AttributedError>();
    if (!errors.has(key)) errors.set(key, { layer, text: truncateToLine(text, MAX_TEXT_CHARS), session });
    this.#errorsByItem.set(item, errors);
  }
}

/** Returns a note for each item that failed, and for the run if it failed outside any item. */
export function listFailures({ items, live, outcome, reason = "" }: RunStatus, errors: UnresolvedErrors): Note[] {
  const hasEnded = !live && outcome !== "interrupted";
  const countsByParent = new Map<string | undefined, number>();
  const notes = items.flatMap((item) => {
    const { id, state, parent } = item;
    const awaitsUser = item.pendingApproval || (state === "blocked" && item.lastSession?.stop.reason === "waiting");
    const isSuspendedOrReopened = item.reason !== undefined && state !== "unproven";
    const error = isSuspendedOrReopened || (hasEnded && state === "active") ? errors.getFirst(id) : undefined;
    if (!error || awaitsUser || item.unblocked) return [];
    const count = (countsByParent.get(parent) ?? 0) + 1;
    countsByParent.set(parent, count);
    if (parent && count > MAX_FAILURES_PER_FOREACH) return [];
    const title = state === "failed" ? "Failed" : state === "blocked" ? "Blocked" : "Unfinished";
    return createFailureNote({ title, item: id, text: item.reason ?? reason }, error);
  });
  const hasRunFailed = outcome === "machineFailed" || outcome === "badInput";
  if (!hasRunFailed || items.some(({ id, state }) => state === "active" && errors.getFirst(id))) return notes;
  const error = errors.getFirst(undefined) ?? { layer: "runtime", text: truncateToLine(reason, MAX_TEXT_CHARS) };
  return [...notes, createFailureNote({ title: "Run stopped", text: reason }, error)];
}

function createFailureNote(note: Omit<Note, "severity">, { layer, text, session }: AttributedError): Note {
  return {
    ...note,
    severity: "bad",
    text: truncateToLine(note.text, MAX_TEXT_CHARS),
    fields: [
      { label: "First error", text: session ? `${text} (session ${session})` : text },
      { label: "Component", text: COMPONENTS[layer] },
    ],
  };
}

function listResolvedKeys(event: Event): string[] {
  if (event.type === "turn.ended") return ["request", "budget", "unavailable", "crashed", "policy"];
  if (event.type === "item.resumed") return ["blocked"];
  if (event.type === "progress.made") return ["stalled"];
  if (event.type !== "tool.ended" || event.outcome === "invalid") return [];
  return event.outcome === "succeeded" ? ["invalid", `tool ${event.tool}`] : ["invalid"];
}

function detectError(event: Event, isCompacted: boolean): DetectedError | undefined {
  switch (event.type) {
    case "tool.ended":
      return detectToolError(event);
    case "notice":
      return event.level === "warning" && event.layer ? ["request", event.layer, event.text] : undefined;
    case "protection.restored":
      return ["tampering", "model", `The model changed protected files: ${formatChangedPaths(event.changes)}`];
    case "evidence.recorded": {
      const result = event.purpose === "finish" && event.evidence.results.find(isInconclusive);
      if (!result) return undefined;
      const cause = result.check.hidden ? result.outcome : (result.reason ?? result.outcome);
      return ["check", "acceptance", `A check was inconclusive: ${describeCheck(result.check)} → ${cause}`];
    }
    case "item.rejected":
      return ["check", "model", `The submitted work was rejected: ${event.reason}`];
    case "item.reopened":
      return ["reopened", "acceptance", `The item was accepted, then reopened. ${event.reason}`];
    case "session.ended": {
      const { reason, detail = reason } = event.stop;
      if (reason === "stalled" && isCompacted)
        return [reason, "context", `The model stalled after its context was reset: ${detail}`];
      const layer = STOP_LAYERS[reason];
      return layer && [reason, layer, `The session ended (${reason}): ${detail}`];
    }
    default:
      return undefined;
  }
}

const isInconclusive = ({ outcome, exitCode, output }: CheckResult): boolean =>
  outcome === "flaky" || outcome === "timeout" || (exitCode === 127 && output.includes("command not found"));

function detectToolError(event: EventOf<"tool.ended">): DetectedError | undefined {
  const { tool, summary, outcome, text, details } = event;
  if (outcome === "succeeded") return undefined;
  const message = `${tool} ${truncateToLine(summary, 80)}: ${text}`;
  const kind = event.errorKind ?? LEGACY_MESSAGES.find(([pattern]) => pattern.test(text))?.[1];
  const key = `tool ${tool}`;
  if (outcome === "invalid") return ["invalid", "tool", message];
  if (outcome === "denied" || kind === "permission") return [key, "permissions", message];
  if (outcome === "unknown" || kind === "timeout" || RESOURCE_EXHAUSTED.test(text)) return [key, "runtime", message];
  // A non-zero exit code is a normal result, and a rejected `finish` has its own event.
  const isExpected = details?.exitCode !== undefined || tool === "finish" || kind === "skipped";
  return isExpected ? undefined : [key, "tool", message];
}
