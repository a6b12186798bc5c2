import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Defer } from "../../api/cleanup.ts";
import type { Event } from "../../core/events.ts";
import { Store } from "../../snapshot/store.ts";
import { EventLog, LogReader } from "../../state/log.ts";
import type { RunPaths, WorkspacePaths } from "../../state/paths.ts";
import type { ReplicationLog } from "../replication-log.ts";
import { copySnapshots, getReplicaRun, getReplicaSnapshots, listEvidenceFiles } from "../run-files.ts";

/**
 * Returns a function that appends the workers' new events to the run's local logs, so that every view of the run is
 * current. The caller must own the workspace lock.
 */
export function followRun(
  { paths, run, log }: { paths: WorkspacePaths; run: RunPaths; log: ReplicationLog },
  onEvent: ((event: Event) => void) | undefined,
  defer: Defer,
): () => Promise<void> {
  const remote = getReplicaRun(log, run.id);
  const store = new Store(paths.snapshots, false);
  const ledger = new LogCopy(remote.ledger, run.ledger, defer);
  const journal = new LogCopy(remote.journal, run.journal, defer);
  mkdirSync(run.evidence, { recursive: true, mode: 0o700 });

  return async () => {
    const events = [...ledger.readNewEvents()];
    // Snapshots and evidence are copied before the events that reference them.
    await copySnapshots(events, getReplicaSnapshots(log), store);
    for (const name of events.length > 0 ? listEvidenceFiles(remote) : []) {
      if (!existsSync(join(run.evidence, name))) copyFileSync(join(remote.evidence, name), join(run.evidence, name));
    }
    for (const event of events) ledger.add(event, event === events.at(-1));
    for (const event of journal.readNewEvents()) {
      journal.add(event, false);
      onEvent?.(event);
    }
  };
}

class LogCopy {
  readonly #source: LogReader;
  readonly #target: EventLog;

  constructor(from: string, to: string, defer: Defer) {
    this.#source = new LogReader(from);
    this.#target = new EventLog(to);
    defer(() => this.#target.close());
  }

  /** Skips `item.committed`: a worker has no repository, and the submitter commits after merging the result. */
  *readNewEvents(): Generator<Event> {
    const lastSeq = this.#target.last?.seq ?? 0;
    for (const event of this.#source.read()) if (event.seq > lastSeq && event.type !== "item.committed") yield event;
  }

  add(event: Event, sync: boolean): void {
    this.#target.append(JSON.stringify(event), { sync });
  }
}
