// A run is replicated as its logs, its evidence and the snapshots that they reference, in the layout of a state
// directory.
import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { listReferencedSnapshots } from "../api/records/prune.ts";
import type { Event } from "../core/events.ts";
import { Store } from "../snapshot/store.ts";
import type { Trees } from "../snapshot/trees.ts";
import { getRunPaths, type RunPaths } from "../state/paths.ts";
import type { ReplicationLog } from "./replication-log.ts";

export const getReplicaRun = ({ replica }: ReplicationLog, id: string): RunPaths =>
  getRunPaths(join(replica, "runs", id));

export const getReplicaSnapshots = ({ replica }: ReplicationLog): string => join(replica, "snapshots");

export const listEvidenceFiles = ({ evidence }: RunPaths): string[] =>
  existsSync(evidence) ? readdirSync(evidence).filter((name) => name.endsWith(".json")) : [];

export function pushRun(log: ReplicationLog, id: string): void {
  const run = getReplicaRun(log, id);
  const files = [
    ...["objects.pack", "store.json"].map((name) => join(getReplicaSnapshots(log), name)),
    ...listEvidenceFiles(run).map((name) => join(run.evidence, name)),
    run.journal,
    run.ledger,
  ];
  log.push(files.map((file) => relative(log.replica, file)));
}

/**
 * Copies the snapshots that `events` reference from the store in the directory `from`, except those that were pruned.
 */
export function copySnapshots(events: Iterable<Event>, from: string, to: Store): Promise<void> {
  return to.enqueueAndSave(() => {
    let source: Store | undefined;
    for (const event of events) {
      for (const snapshot of listReferencedSnapshots(event).filter((id) => !to.trees.objects.has(id))) {
        source ??= new Store(from, true);
        if (source.trees.objects.has(snapshot)) copyTree(snapshot, source.trees, to.trees);
      }
    }
    // The other machine has no git repository from which to derive the always-included directories.
    for (const directory of source?.settled ?? []) to.settled.add(directory);
  });
}

/** A directory object is written after its children, so its presence implies theirs. */
function copyTree(hash: string, from: Trees, to: Trees): void {
  for (const entry of from.treeObjects.listReferences(hash)) {
    if (to.objects.has(entry.hash)) continue;
    if (entry.kind === "folder") copyTree(entry.hash, from, to);
    else to.objects.put(from.objects.get(entry.hash));
  }
  to.objects.put(from.objects.get(hash));
}
