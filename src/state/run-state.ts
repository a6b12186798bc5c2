import type { Event, EventOf, Operation } from "../core/events.ts";
import type { Service } from "../core/plan.ts";
import { isCommand } from "./item-record.ts";
import { Spending } from "./spending.ts";
import { WorkState } from "./work-state.ts";

export type AskedQuestion = EventOf<"question.asked"> & { answer?: string; answeredAt?: number; used?: boolean };

/** A linked list of the events that led to a state, newest first. A rewind returns to an earlier node. */
interface History {
  event: Event;
  previous?: History;
}

/** The state of a run, folded from its ledger. Spending, notes and external effects survive a rewind. */
export class RunState {
  started?: EventOf<"run.started">;
  opened?: EventOf<"run.opened">;
  /** Unset while a process is working, and after a crash. */
  ended?: EventOf<"run.ended">;
  work = new WorkState();
  /** Increases whenever something outside snapshots may have changed, such as with each command. */
  environmentVersion = 0;
  /** Set while the model server is unavailable. */
  outage?: { reason: string; since: number };
  sessions = 0;
  questionsAsked = 0;
  readonly openSessions = new Map<number, EventOf<"session.started">>();
  readonly checkpoints: EventOf<"checkpoint.saved">[] = [];
  readonly notes: EventOf<"note.saved">[] = [];
  /** The services that a model started, by name. */
  readonly modelServices = new Map<string, Service>();
  readonly steers: EventOf<"steer.received">[] = [];
  /** The evaluator's reasons, by the hash of the work that it rejected. */
  readonly vetoes = new Map<string, string>();
  readonly questions = new Map<string, AskedQuestion>();
  readonly externalOperations = new Map<string, Operation>();
  /** Operations of any effect since the tree was last recorded, each with its end time. */
  readonly recentOperations = new Map<string, Operation>();
  readonly spending = new Spending({ from: "run.opened", to: "run.ended" });
  readonly #itemSpending = new Map<string, Spending>();
  readonly #historyAt = new Map<number, History>();
  #history?: History;

  constructor(ledger: Iterable<Event> = []) {
    for (const event of ledger) this.apply(event);
  }

  apply(event: Event): void {
    this.#applyToRun(event);
    this.#applyToQuestions(event);
    this.#applyToOperations(event);
    this.spending.apply(event);
    if (event.item !== undefined) this.getItemSpending(event.item).apply(event);
    if (event.type === "run.rewound") this.#rewind(event.toSeq);
    else this.#applyToWork(event);
  }

  getItemSpending(item: string): Spending {
    const spending = this.#itemSpending.get(item) ?? new Spending({ from: "session.started", to: "session.ended" });
    this.#itemSpending.set(item, spending);
    return spending;
  }

  listWaitingQuestions(): AskedQuestion[] {
    return [...this.questions.values()].filter(({ answer }) => answer === undefined);
  }

  #applyToRun(event: Event): void {
    switch (event.type) {
      case "run.started":
        this.started = event;
        break;
      case "run.opened":
        this.opened = event;
        this.ended = this.outage = undefined;
        break;
      case "model.outage":
        this.outage = event.reason ? { reason: event.reason, since: this.outage?.since ?? event.at } : undefined;
        break;
      case "run.crashed":
        this.ended = {
          ...event,
          type: "run.ended",
          outcome: "interrupted",
          reason: "Pawl was killed. Run again to resume.",
        };
        for (const spending of [this.spending, ...this.#itemSpending.values()]) spending.pause();
        break;
      case "run.ended":
        this.ended = event;
        break;
      case "session.started":
        this.sessions = event.session;
        this.openSessions.set(event.session, event);
        if (!event.recordsCalls) this.environmentVersion += 1;
        break;
      case "session.ended":
        this.openSessions.delete(event.session);
        break;
      case "checkpoint.saved":
        this.checkpoints.push(event);
        break;
      case "service.started":
        this.modelServices.set(event.service.name, event.service);
        break;
      case "item.vetoed":
        this.vetoes.set(event.work, event.reasons);
        break;
      case "operation.started":
      case "operation.ended":
      case "item.rejected":
        if (this.#mayChangeEnvironment(event)) this.environmentVersion += 1;
        break;
      case "note.saved":
        this.notes.push(event);
        break;
      case "steer.received":
        this.steers.push(event);
        break;
    }
  }

  /** An external agent's commands are not recorded, and it may run some after each rejection. */
  #mayChangeEnvironment(event: EventOf<"operation.started" | "operation.ended" | "item.rejected">): boolean {
    if (event.type === "item.rejected") return this.openSessions.get(event.session ?? 0)?.recordsCalls === false;
    return event.type === "operation.started" ? isCommand(event) : this.externalOperations.has(event.operation);
  }

  #applyToQuestions(event: Event): void {
    if (event.type === "question.asked") {
      this.questions.set(event.id, { ...event });
      this.questionsAsked += 1;
    }
    if (event.type === "question.answered")
      Object.assign(this.questions.get(event.id) ?? {}, { answer: event.answer, answeredAt: event.seq });
    if (event.type === "answer.used") Object.assign(this.questions.get(event.id) ?? {}, { used: true });
    if (["item.resumed", "item.accepted", "item.entered", "review.rejected"].includes(event.type)) {
      for (const { id, item } of this.listWaitingQuestions()) if (item === event.item) this.questions.delete(id);
    }
  }

  #applyToOperations(event: Event): void {
    if (event.type === "operation.started") {
      // Adding fields to a spread copy is several times slower, and a long ledger has many operations.
      const operation = Object.assign({}, event, { at: this.externalOperations.get(event.operation)?.at ?? event.at });
      this.recentOperations.set(event.operation, operation);
      if (event.effect !== "workspace") this.externalOperations.set(event.operation, operation);
    } else if (event.type === "operation.ended") {
      const operation = this.externalOperations.get(event.operation) ?? this.recentOperations.get(event.operation);
      Object.assign(operation ?? {}, {
        outcome: event.outcome,
        result: event.result,
        late: event.late,
      });
    } else if (event.type === "tree.changed" || event.type === "session.ended") {
      for (const [id, { outcome, session }] of this.recentOperations) {
        const isOver =
          event.type === "session.ended" ? (session ?? event.session) === event.session : outcome !== undefined;
        if (isOver) this.recentOperations.delete(id);
      }
    }
  }

  #applyToWork(event: Event): void {
    this.work.apply(event);
    if (event.type.startsWith("operation.")) return;
    this.#history = { event, previous: this.#history };
    if (event.type === "checkpoint.saved") this.#historyAt.set(event.seq, this.#history);
  }

  #rewind(checkpointSeq: number): void {
    this.#history = this.#historyAt.get(checkpointSeq);
    const events: Event[] = [];
    for (let link = this.#history; link; link = link.previous) events.push(link.event);
    // The checkpoint `start` is older than the plan.
    const { declaredPlan } = this.work;
    this.work = new WorkState();
    this.work.setPlan(declaredPlan);
    for (const event of events.reverse()) this.work.apply(event);
    for (const { id, item, question, answer, used } of this.questions.values()) {
      const isPending = answer === undefined || (question.kind === "approval" && !used);
      if (isPending && !this.work.records.get(item ?? "")?.parked) this.questions.delete(id);
    }
  }
}
