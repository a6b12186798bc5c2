import { mkdirSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { type Entry, EVENT_VERSION, type Event, type Recorder } from "../core/events.ts";
import type { Evidence } from "../core/evidence.ts";
import { mapStrings } from "../core/text.ts";
import { EventLog } from "./log.ts";
import type { RunPaths } from "./paths.ts";
import { readVersioned, writeVersioned } from "./versioned.ts";

/**
 * Where an event is stored. `synced` is flushed to disk before `record` returns. `ledger` survives a killed process,
 * and is flushed with the next synced event. Both also go to the journal.
 */
type Storage = "synced" | "ledger" | "journal" | "none";

const STORAGE: Record<Entry["type"], Storage> = {
  "run.started": "synced",
  "run.opened": "ledger",
  "run.crashed": "ledger",
  "run.ended": "synced",
  "run.rewound": "synced",
  "plan.loaded": "ledger",
  "user.changed": "ledger",
  "tree.changed": "ledger",
  "merge.started": "ledger",
  "lane.changed": "ledger",
  "checkpoint.saved": "synced",
  "evidence.recorded": "ledger",
  "item.entered": "ledger",
  "item.rejected": "ledger",
  "item.vetoed": "ledger",
  "item.accepted": "synced",
  "item.committed": "ledger",
  "item.reopened": "synced",
  "item.parked": "synced",
  "approval.requested": "synced",
  "approval.granted": "synced",
  "review.rejected": "synced",
  "item.expanded": "ledger",
  "metric.measured": "synced",
  "item.resumed": "ledger",
  "ladder.climbed": "ledger",
  "step.finished": "ledger",
  "session.started": "synced",
  "session.ended": "ledger",
  "turn.ended": "ledger",
  "model.outage": "ledger",
  "progress.made": "ledger",
  "service.started": "ledger",
  "note.saved": "synced",
  "steer.received": "synced",
  "question.asked": "synced",
  "question.answered": "synced",
  "answer.used": "synced",
  "operation.started": "ledger",
  "operation.ended": "ledger",
  "context.set": "journal",
  "message.added": "journal",
  "turn.started": "journal",
  "tool.started": "journal",
  "tool.ended": "journal",
  "protection.set": "journal",
  "runners.pinned": "synced",
  "protection.restored": "ledger",
  notice: "journal",
  "model.streamed": "none",
  "model.prefilling": "none",
  "text.overflowed": "none",
  "check.started": "none",
};

function getStorage(entry: Entry): Storage {
  const hasExternalEffect = entry.type === "operation.started" && entry.effect !== "workspace";
  return hasExternalEffect ? "synced" : STORAGE[entry.type];
}

/** The only writer of a run's logs. It redacts secrets from everything that it stores. */
export class RunStore {
  readonly #ledger: EventLog;
  readonly #journal: EventLog;
  #seq: number;
  /** The time of the previous process's last heartbeat. */
  readonly lastAlive: number;

  constructor(
    readonly paths: RunPaths,
    private readonly redact: (text: string) => string,
    private readonly publish: (event: Event, inLedger: boolean) => void,
  ) {
    mkdirSync(paths.spill, { recursive: true, mode: 0o700 });
    this.lastAlive = statSync(paths.ledger, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    this.#ledger = new EventLog(paths.ledger);
    this.#journal = new EventLog(paths.journal);
    this.#seq = Math.max(this.#ledger.last?.seq ?? 0, this.#journal.last?.seq ?? 0);
  }

  readonly record: Recorder = (entry) => {
    const redacted = this.redactValue(entry);
    const storage = getStorage(entry);
    if (storage !== "none") this.#seq += 1;
    const event: Event = { v: EVENT_VERSION, seq: this.#seq, at: Date.now(), ...redacted };
    const inLedger = storage === "synced" || storage === "ledger";
    if (storage !== "none") {
      const line = JSON.stringify(event);
      if (inLedger) this.#ledger.append(line, { sync: storage === "synced" });
      this.#journal.append(line, { sync: false });
    }
    this.publish(event, inLedger);
    return redacted;
  };

  redactValue<Value>(value: Value): Value {
    return mapStrings(value, this.redact);
  }

  saveEvidence(evidence: Evidence): void {
    writeVersioned(getEvidencePath(this.paths, evidence.id), this.redactValue(evidence));
  }

  /** Records a heartbeat, which the next process reads as `lastAlive`. */
  beat(): void {
    const now = new Date();
    utimesSync(this.paths.ledger, now, now);
  }

  close(): void {
    this.#ledger.close();
    this.#journal.close();
  }
}

const getEvidencePath = (paths: RunPaths, id: string): string => join(paths.evidence, `${id}.json`);

export const readEvidence = (paths: RunPaths, id: string): Evidence | undefined =>
  readVersioned(getEvidencePath(paths, id));

export const isLiveOnly = ({ type }: Entry): boolean => STORAGE[type] === "none";
