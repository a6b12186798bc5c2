import type { Event } from "../../core/events.ts";
import type { SnapshotId } from "../../core/snapshot.ts";
import type { WorkState } from "../../state/work-state.ts";

/** The changes to `paths` between two snapshots; to every file if `paths` is absent. */
export interface DiffRange {
  from: SnapshotId;
  to: SnapshotId;
  paths?: string[];
}

/** One change to the workspace, linked to the one before it. `item` is absent for the user's edits. */
interface ChangeLink extends Required<DiffRange> {
  item?: string;
  previous?: ChangeLink;
}

type FileRange = Omit<DiffRange, "paths"> & { path: string };

/**
 * Attributes each change of the workspace to an item. The snapshots from before and after an item cannot do this,
 * because other items may run between its sessions, and before it is redone.
 */
export class ItemChanges {
  #snapshot: SnapshotId = "";
  #lastChange?: ChangeLink;
  readonly #lastChangeByCheckpoint = new Map<number, ChangeLink | undefined>();

  apply(event: Event): void {
    switch (event.type) {
      case "run.started":
        this.#snapshot = event.snapshot;
        break;
      case "user.changed":
        this.#append(undefined, event.paths, this.#snapshot);
        break;
      case "tree.changed":
        this.#append(
          event.item,
          event.changes.map(({ path }) => path),
          event.snapshot,
        );
        break;
      case "checkpoint.saved":
        this.#lastChangeByCheckpoint.set(event.seq, this.#lastChange);
        break;
      case "run.rewound":
        this.#lastChange = this.#lastChangeByCheckpoint.get(event.toSeq);
        this.#snapshot = event.to;
        break;
    }
  }

  /** Returns the work of item `id`, or of all its `foreach` values, including work not yet merged into the workspace. */
  getRanges(work: WorkState, id: string): DiffRange[] {
    const itemIds = new Set((work.getInstances(id) ?? [{ id }]).map((item) => item.id));
    const merged = new Map<string, Required<DiffRange>>();
    for (const { from, to, path } of this.#listFileRanges(itemIds)) {
      const range = merged.get(from + to) ?? { from, to, paths: [] };
      range.paths.push(path);
      merged.set(from + to, range);
    }
    const unmerged = [...itemIds].flatMap((itemId): DiffRange[] => {
      const { lane, pendingApproval } = work.records.get(itemId) ?? {};
      if (pendingApproval) return [{ from: pendingApproval.base, to: pendingApproval.candidate }];
      return lane ? [{ from: lane.base, to: lane.snapshot }] : [];
    });
    return [...merged.values(), ...unmerged];
  }

  #append(item: string | undefined, paths: string[], to: SnapshotId): void {
    this.#lastChange = { item, paths, from: this.#snapshot, to, previous: this.#lastChange };
    this.#snapshot = to;
  }

  /**
   * Successive changes to a file by `itemIds` form one range, unless another writer changed it in between. Ranges
   * share their snapshots where possible, so that thousands of files need only one comparison.
   */
  #listFileRanges(itemIds: Set<string | undefined>): FileRange[] {
    const changes: ChangeLink[] = [];
    for (let link = this.#lastChange; link; link = link.previous) changes.push(link);
    const ranges: FileRange[] = [];
    const openRanges = new Map<string, FileRange>();
    const changedByOthers = new Set<string>();
    let firstFrom: SnapshotId | undefined;
    let lastTo: SnapshotId = "";
    for (const { item, paths, from, to } of changes.reverse()) {
      if (itemIds.has(item)) [firstFrom, lastTo] = [firstFrom ?? from, to];
      if (firstFrom === undefined) continue;
      for (const path of paths) {
        const openRange = openRanges.get(path);
        if (!itemIds.has(item)) {
          openRanges.delete(path);
          changedByOthers.add(path);
        } else if (openRange) openRange.to = to;
        else {
          const range = { path, from: changedByOthers.has(path) ? from : firstFrom, to };
          ranges.push(range);
          openRanges.set(path, range);
        }
      }
    }
    for (const range of openRanges.values()) range.to = lastTo;
    return ranges;
  }
}
