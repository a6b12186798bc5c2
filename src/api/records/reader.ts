import type { Event, Operation } from "../../core/events.ts";
import type { CheckResult, Evidence } from "../../core/evidence.ts";
import { createWorkspaceRedactor } from "../../sandbox/secrets.ts";
import { LogReader } from "../../state/log.ts";
import { RunState } from "../../state/run-state.ts";
import { readEvidence } from "../../state/run-store.ts";
import { openWorkspaceSnapshots } from "../snapshots.ts";
import { DiffReader } from "./diff-reader.ts";
import { ItemChanges } from "./item-changes.ts";
import type { StoredRun } from "./runs.ts";
import { computeStatus, getRunProgress, type RunProgress, type RunStatus } from "./status.ts";

/** An item's check results before the work, and at its last verification. */
export interface ItemEvidence {
  baseline: CheckResult[];
  evidence?: Evidence;
}

/** Reads one run incrementally, whether it is live or not. Only diffs are redacted; pass other data to `redact`. */
export class RunReader {
  /** Redacts the secrets that existed at the last `readStatus`. */
  redact: <Data>(data: Data) => Data = (data) => data;
  readonly #state = new RunState();
  readonly #itemChanges = new ItemChanges();
  readonly #ledger: LogReader;
  readonly #journal: LogReader;
  #lastSeq = 0;
  #diffs?: DiffReader;

  constructor(readonly stored: StoredRun) {
    this.#ledger = new LogReader(stored.run.ledger);
    this.#journal = new LogReader(stored.run.journal);
  }

  /** Returns the current progress from the ledger alone, without scanning the workspace. */
  readProgress(): RunProgress {
    this.#readLedger();
    return { ...getRunProgress(this.#state), spent: this.#state.spending.getTotal(Date.now()) };
  }

  /** Passes each new event to `onEvent` with its byte offset in the journal, and returns the current status. */
  async readStatus(onEvent: (event: Event, offset: number) => void): Promise<RunStatus> {
    const { paths } = this.stored;
    this.redact = createWorkspaceRedactor(paths.workspace);
    for (const [event, offset] of this.#readNewEvents()) {
      if (event.seq <= this.#lastSeq) continue;
      this.#lastSeq = event.seq;
      onEvent(event, offset);
    }
    const snapshots = await openWorkspaceSnapshots(paths, true);
    this.#diffs = new DiffReader(paths.workspace, snapshots, this.#state.work.originals);
    return computeStatus(this.stored, this.#state, snapshots);
  }

  /** Returns the journal's events from byte `offset`. */
  readJournal(offset: number): Iterable<Event> {
    return new LogReader(this.stored.run.journal, offset).read();
  }

  getAnswer(questionId: string): string | undefined {
    return this.#state.questions.get(questionId)?.answer;
  }

  listExternalOperations(): Operation[] {
    return [...this.#state.externalOperations.values()];
  }

  /** Returns the results of the checks of `item` and of the guards, and any other item's failure. */
  readItemEvidence(item: string): ItemEvidence {
    const { work } = this.#state;
    const { accepted, rejections } = work.records.get(item) ?? {};
    const id = (accepted ?? rejections?.at(-1))?.evidence;
    const evidence = id === undefined ? undefined : readEvidence(this.stored.run, id);
    const isRelevant = (result: CheckResult): boolean => (result.item ?? item) === item || result.outcome !== "passed";
    return {
      baseline: work.entryResults.get(item) ?? [],
      evidence: evidence && { ...evidence, results: evidence.results.filter(isRelevant) },
    };
  }

  async readItemDiff(item: string): Promise<string> {
    return (await this.#diffs?.read(this.#itemChanges.getRanges(this.#state.work, item))) ?? "";
  }

  /** Returns the run's total change to the file at `index` in `status.changes`. */
  async readFileDiff({ changes, snapshot }: RunStatus, index: number): Promise<string> {
    const path = changes[index]?.path;
    if (path === undefined || !snapshot) return "";
    return (await this.#diffs?.read([{ from: this.#state.work.originals, to: snapshot, paths: [path] }])) ?? "";
  }

  #readLedger(): Event[] {
    const events = [...this.#ledger.read()];
    for (const event of events) {
      this.#state.apply(event);
      this.#itemChanges.apply(event);
    }
    return events;
  }

  /** Merges both logs by `seq`. The journal repeats the ledger's events, but is not synced and may have gaps. */
  *#readNewEvents(): Generator<[event: Event, offset: number]> {
    const ledgerEvents = this.#readLedger();
    let index = 0;
    let offset = this.#journal.offset;
    for (const event of this.#journal.read()) {
      for (let due = ledgerEvents[index]; due && due.seq <= event.seq; due = ledgerEvents[++index]) yield [due, offset];
      yield [event, offset];
      offset = this.#journal.offset;
    }
    for (const event of ledgerEvents.slice(index)) yield [event, offset];
  }
}
