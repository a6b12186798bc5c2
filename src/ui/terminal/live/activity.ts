import type { Event, EventOf } from "../../../core/events.ts";
import { truncateToLine } from "../../../core/text.ts";
import { sanitizeText } from "../../safe-text.ts";
import { formatAmount, formatProgressBar } from "../../view-model/format.ts";

const MAX_STREAMED_CHARS = 4000;

export interface Action {
  label: string;
  since: number;
  /** The tail of the model's output in this turn. */
  streamed?: { kind: "text" | "reasoning"; text: string };
}

/** Tracks the current action of each active item. The key `undefined` is the run itself. */
export class Activity {
  readonly actions = new Map<string | undefined, Action>();
  context?: { tokens: number; window: number };

  begin(label: string, item?: string, since: number = Date.now()): void {
    // Any new action ends the action of the run itself.
    this.actions.delete(undefined);
    this.actions.set(item, { label: truncateToLine(sanitizeText(label), 200), since });
  }

  apply(event: Event): void {
    const { item } = event;
    if (event.type === "turn.started") this.context = event;
    if (event.type === "session.ended") this.actions.delete(item);
    if (event.type === "model.streamed") this.#appendStreamed(event);
    const label = getActionLabel(event);
    if (label === undefined) return;
    // Check events have no item, so attribute them to the only active one.
    const owner = item ?? (this.actions.size === 1 ? [...this.actions.keys()][0] : undefined);
    this.begin(label, owner, event.type === "model.prefilling" ? this.actions.get(owner)?.since : event.at);
  }

  #appendStreamed({ item, kind, text, at }: EventOf<"model.streamed">): void {
    const { since = at, streamed } = this.actions.get(item) ?? {};
    const accumulated = (streamed?.kind === kind ? streamed.text : "") + text;
    const label = kind === "text" ? "writing" : "thinking";
    this.actions.set(item, { label, since, streamed: { kind, text: accumulated.slice(-MAX_STREAMED_CHARS) } });
  }
}

function getActionLabel(event: Event): string | undefined {
  switch (event.type) {
    case "run.opened":
    case "session.started":
      return "preparing";
    case "turn.started":
      return "waiting for the model";
    case "model.prefilling":
      return `reading the prompt ${formatProgressBar(event.done / event.total, 10)} ${formatAmount(event.done)}/${formatAmount(event.total)}`;
    case "tool.started":
      return `${event.call.name} ${event.summary}`;
    case "check.started":
      return `checking: ${event.check}`;
    case "model.outage":
      return event.reason && `model server unavailable, retrying: ${event.reason}`;
    case "turn.ended":
    case "tool.ended":
      return "working";
    default:
      return undefined;
  }
}
