import {
  type Attributes,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import type { Event, EventOf, RunSettings } from "../../core/events.ts";
import type { ModelInfo } from "../../core/model.ts";
import { sumBy } from "../../core/sum.ts";

interface OpenSession {
  session?: number;
  item?: string;
  worker: string;
  inputTokens: number;
  outputTokens: number;
  cost: number;
}

const RUN = "run";
const AGENT_NAME = "pawl";
const NORMAL_STOP_REASONS = ["accepted", "done", "context", "turns", "waiting"];

/** Converts events to spans under the OpenTelemetry GenAI conventions. Spans contain names, ids and counts, never content. */
export class SpanRecorder {
  /** Keyed by path, such as `run/SESSION/call/ID`, because sessions can overlap. */
  readonly #open = new Map<string, Span>();
  readonly #sessions = new Map<string, OpenSession>();
  #settings?: RunSettings;

  constructor(
    private readonly tracer: Tracer,
    private readonly run: string,
  ) {}

  apply(event: Event): void {
    const session = `${RUN}/${event.session}`;
    switch (event.type) {
      case "run.opened":
        this.#settings = event.settings;
        this.#open.set(RUN, this.#startOperation(event, "invoke_workflow", "pawl", { "gen_ai.workflow.name": "pawl" }));
        break;
      case "run.ended":
        this.#end(
          RUN,
          event.at,
          { "pawl.outcome": event.outcome },
          event.outcome === "verified" ? undefined : event.outcome,
        );
        break;
      case "session.started":
        this.#startSession(session, event);
        break;
      case "session.ended": {
        const { reason } = event.stop;
        this.#end(
          session,
          event.at,
          { "pawl.stop.reason": reason },
          NORMAL_STOP_REASONS.includes(reason) ? undefined : reason,
        );
        this.#sessions.delete(session);
        break;
      }
      case "turn.started":
        this.#startTurn(session, event);
        break;
      case "turn.ended":
        this.#endTurn(session, event);
        break;
      case "tool.started": {
        const { id, name } = event.call;
        const attributes = {
          "gen_ai.tool.name": name,
          "gen_ai.tool.call.id": id,
          "gen_ai.tool.type": "function",
          "gen_ai.agent.name": AGENT_NAME,
        };
        this.#end(`${session}/call/${id}`, event.at, {}, "unfinished");
        this.#open.set(`${session}/call/${id}`, this.#startOperation(event, "execute_tool", name, attributes));
        break;
      }
      case "tool.ended": {
        const errorType = event.outcome === "succeeded" ? undefined : event.outcome;
        this.#end(`${session}/call/${event.callId}`, event.at, { "pawl.operation.id": event.operation }, errorType);
        break;
      }
      case "evidence.recorded":
        this.#recordChecks(event);
        break;
      default:
        this.#getParent(event)?.addEvent(`pawl.${event.type}`, getIdAttributes(event), new Date(event.at));
    }
  }

  /** Ends the spans that a killed run left open. */
  endOpenSpans(): void {
    this.#end(RUN, Date.now(), {}, "killed");
  }

  #startSession(key: string, event: EventOf<"session.started">): void {
    const attributes = {
      "gen_ai.agent.name": AGENT_NAME,
      "gen_ai.request.model": this.#settings?.model && event.worker,
    };
    this.#sessions.set(key, {
      session: event.session,
      item: event.item,
      worker: event.worker,
      inputTokens: 0,
      outputTokens: 0,
      cost: 0,
    });
    this.#open.set(key, this.#startOperation(event, "invoke_agent", AGENT_NAME, attributes));
  }

  #startTurn(session: string, event: EventOf<"turn.started">): void {
    const model = this.#sessions.get(session)?.worker ?? this.#settings?.worker ?? "";
    const attributes = {
      "gen_ai.provider.name": this.#settings?.model?.provider,
      "gen_ai.request.model": model,
      "gen_ai.conversation.id": `${this.run}/${event.conversation}`,
      ...(model === this.#settings?.model?.name && getServerAttributes(this.#settings.model)),
      "pawl.context.window": event.window,
    };
    // A request that the server rejected has no `turn.ended` event.
    this.#end(`${session}/turn`, event.at, {}, "refused");
    this.#open.set(`${session}/turn`, this.#startOperation(event, "chat", model, attributes));
  }

  #endTurn(session: string, { usage, at }: EventOf<"turn.ended">): void {
    this.#end(`${session}/turn`, at, {
      "gen_ai.usage.input_tokens": usage.input,
      "gen_ai.usage.output_tokens": usage.output,
      "gen_ai.usage.cache_read.input_tokens": usage.cached,
      "gen_ai.usage.cache_write.input_tokens": usage.cacheWritten,
      "pawl.usage.cost": usage.cost,
    });
    const totals = this.#sessions.get(session);
    if (!totals) return;
    totals.inputTokens += usage.input;
    totals.outputTokens += usage.output;
    totals.cost += usage.cost;
    this.#open.get(session)?.setAttributes({
      "gen_ai.usage.input_tokens": totals.inputTokens,
      "gen_ai.usage.output_tokens": totals.outputTokens,
      "pawl.usage.cost": totals.cost,
    });
  }

  /** Evidence is recorded after its checks finish, so the span is backdated by their duration. */
  #recordChecks(event: EventOf<"evidence.recorded">): void {
    const { id, passed, snapshot, results } = event.evidence;
    const at = event.at - sumBy(results, ({ ms }) => ms);
    const attributes = { "pawl.evidence.id": id, "pawl.evidence.passed": passed, "pawl.snapshot.id": snapshot };
    // The verifier attributes evidence to an item, which has at most one open session.
    const session = [...this.#sessions.values()].find(({ item }) => item === event.item)?.session;
    this.#startSpan({ session, ...event, at }, `check ${event.purpose}`, attributes).end(new Date(event.at));
  }

  #startOperation(event: Event, operation: string, subject: string, attributes: Attributes): Span {
    const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    return this.#startSpan(
      event,
      `${operation} ${subject}`,
      { "gen_ai.operation.name": operation, ...attributes },
      kind,
    );
  }

  #startSpan(event: Event, name: string, ownAttributes: Attributes, kind = SpanKind.INTERNAL): Span {
    const parent = this.#getParent(event);
    const attributes = {
      ...ownAttributes,
      "pawl.run.id": this.run,
      "pawl.item.id": event.item,
      "pawl.session": event.session,
    };
    const context = parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
    return this.tracer.startSpan(name, { kind, attributes, startTime: new Date(event.at) }, context);
  }

  #getParent({ session }: Event): Span | undefined {
    return this.#open.get(`${RUN}/${session}`) ?? this.#open.get(RUN);
  }

  /** Ends the span at `key`, after any of its children that are still open. */
  #end(key: string, at: number, attributes: Attributes, errorType?: string): void {
    const span = this.#open.get(key);
    if (!span) return;
    this.#open.delete(key);
    for (const inner of this.#open.keys())
      if (inner.startsWith(`${key}/`)) this.#end(inner, at, {}, errorType ?? "unfinished");
    if (errorType) span.setAttribute("error.type", errorType).setStatus({ code: SpanStatusCode.ERROR });
    span.setAttributes(attributes).end(new Date(at));
  }
}

function getServerAttributes({ baseUrl, settings = {} }: ModelInfo): Attributes {
  if (!baseUrl || !URL.canParse(baseUrl)) return {};
  const { hostname, port, protocol } = new URL(baseUrl);
  return {
    "server.address": hostname,
    "server.port": Number(port) || (protocol === "https:" ? 443 : 80),
    "gen_ai.request.stream": true,
    "gen_ai.request.temperature": settings.temperature as number | undefined,
    "gen_ai.request.reasoning.level": settings.reasoningEffort as string | undefined,
  };
}

const getIdAttributes = (event: Event): Attributes => ({
  ...(event.item !== undefined && { "pawl.item.id": event.item }),
  ...("operation" in event && { "pawl.operation.id": event.operation }),
  ...(event.type === "operation.ended" && { "pawl.operation.outcome": event.outcome }),
  ...((event.type === "item.accepted" || event.type === "item.rejected") && { "pawl.evidence.id": event.evidence }),
});
