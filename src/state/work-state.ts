import type { Event, EventOf } from "../core/events.ts";
import type { CheckResult, Evidence, Proof, TestCounts } from "../core/evidence.ts";
import { instantiateItem } from "../core/foreach.ts";
import { computeHash } from "../core/hash.ts";
import { memoizeByIdentity } from "../core/memo.ts";
import type { Item, Plan } from "../core/plan.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import { ItemRecord } from "./item-record.ts";

export type ItemState = "todo" | "active" | "verified" | "unproven" | "blocked" | "failed";

const EMPTY_PLAN: Plan = { goal: "", rules: [], guards: [], protect: [], services: [], items: [] };

export const computeChecksHash = memoizeByIdentity(({ checks, rubric }: Item): string =>
  computeHash({ checks, rubric }),
);

/** The part of a run's state that a rewind restores together with the files. */
export class WorkState {
  #declaredPlan = EMPTY_PLAN;
  #plan = EMPTY_PLAN;
  #itemsById = new Map<string, Item>();
  #instances = new Map<string, Item[]>();
  readonly #expansions = new Map<string, EventOf<"item.expanded">>();
  /** The last recorded snapshot of the user's directory. */
  tree: SnapshotId = "";
  /** A merge into the user's directory that began and has not ended. */
  pendingMerge?: EventOf<"merge.started" | "lane.changed">;
  /** The versions of the files that the run produced and that are too large for snapshots. */
  readonly largeFiles: Record<string, string> = {};
  /** The tree at the start of the run, with the user's later edits. */
  originals: SnapshotId = "";
  /** The `seq` at which the user last changed each file. */
  readonly userChanges = new Map<string, number>();
  userChangedAt = 0;
  planLoadedAt = 0;
  /** Files that contain both an uncommitted change by the user and a change by the run. */
  readonly shared = new Set<string>();
  /** The baseline results of each item, and under undefined those of the guards. */
  readonly entryResults = new Map<string | undefined, CheckResult[]>();
  lastEntry?: EventOf<"evidence.recorded">;
  /** By item (undefined for the guards): each check's test counts at the last baseline or acceptance. */
  readonly testCounts = new Map<string | undefined, (TestCounts | undefined)[]>();
  /** The last evidence from a regression check or an acceptance. */
  lastAudit?: EventOf<"evidence.recorded">;
  /** Items whose checks the user changed after they had entered the run. */
  readonly changedChecks = new Set<string>();
  readonly records = new Map<string, ItemRecord>();

  /** The plan as the user wrote it. */
  get declaredPlan(): Plan {
    return this.#declaredPlan;
  }

  /** The plan in which each expanded `foreach` item is replaced by the items of its values. */
  get plan(): Plan {
    return this.#plan;
  }

  setPlan(declaredPlan: Plan): void {
    this.#instances = new Map();
    const items = declaredPlan.items.flatMap((item) => {
      const expansion = this.#expansions.get(item.id);
      if (!item.foreach || expansion?.foreachHash !== computeHash(item.foreach)) return item;
      const instances = expansion.values.map((value) => instantiateItem(item, value));
      this.#instances.set(item.id, instances);
      return instances;
    });
    this.#declaredPlan = declaredPlan;
    this.#plan = this.#instances.size > 0 ? { ...declaredPlan, items } : declaredPlan;
    this.#itemsById = new Map(items.map((item) => [item.id, item]));
  }

  /** Returns the items of the values of the `foreach` item `id`, or undefined if it has not been expanded. */
  getInstances(id: string): Item[] | undefined {
    return this.#instances.get(id);
  }

  apply(event: Event): void {
    switch (event.type) {
      case "run.started":
        this.tree = this.originals = event.snapshot;
        break;
      case "plan.loaded":
        this.setPlan(event.plan);
        this.userChangedAt = this.planLoadedAt = event.seq;
        break;
      case "item.expanded":
        this.#expansions.set(event.item, event);
        this.setPlan(this.#declaredPlan);
        break;
      case "tree.changed":
        this.tree = event.snapshot;
        this.pendingMerge = undefined;
        Object.assign(this.largeFiles, event.largeFiles);
        break;
      case "merge.started":
        this.pendingMerge = event;
        break;
      case "lane.changed":
        if (event.stage === "joining") this.pendingMerge = event;
        else if (this.pendingMerge?.type === "lane.changed" && this.pendingMerge.item === event.item)
          this.pendingMerge = undefined;
        break;
      case "user.changed":
        this.originals = event.originals;
        this.userChangedAt = event.seq;
        for (const path of [...event.paths, ...event.shared]) this.userChanges.set(path, event.seq);
        for (const path of event.paths) this.shared.delete(path);
        for (const path of event.shared) this.shared.add(path);
        break;
      case "evidence.recorded":
        if (event.purpose === "entry") this.#applyBaseline(event);
        else if (event.purpose === "audit" || event.evidence.passed) this.lastAudit = event;
        break;
      case "item.accepted":
        this.#updateTestCounts(event);
        break;
      case "metric.measured":
        if (event.outcome === "kept") this.#updateTestCounts(event);
        break;
      case "item.entered":
        this.#createRecord(event);
        break;
    }
    if (event.item !== undefined) this.records.get(event.item)?.apply(event, this.tree);
  }

  /** Returns undefined if the plan has no such item, as after the user has removed it. */
  item(id: string | undefined): Item | undefined {
    return id === undefined ? undefined : this.#itemsById.get(id);
  }

  /** Throws for an item that has no baseline yet. */
  getRecord({ id }: Pick<Item, "id">): ItemRecord {
    const record = this.records.get(id);
    if (!record) throw new Error(`item ${id} has no record`);
    return record;
  }

  /** Returns the item's saved work, or the user's directory if it has none. */
  getItemTree(item: Pick<Item, "id">): SnapshotId {
    return this.getRecord(item).lane?.snapshot ?? this.tree;
  }

  /** A `foreach` item is accepted when the items of all its values are. */
  isAccepted(id: string): boolean {
    const instances = this.#instances.get(id);
    if (instances) return instances.every((instance) => this.isAccepted(instance.id));
    return this.records.get(id)?.accepted !== undefined;
  }

  /** Returns the accepted items whose checks must keep passing. */
  getLiveItems(): Item[] {
    return this.plan.items.filter(({ id, milestone }) => this.isAccepted(id) && !milestone);
  }

  isComplete(): boolean {
    return this.plan.items.every(({ id }) => this.isAccepted(id));
  }

  getItemState(item: Item): ItemState {
    const record = this.records.get(item.id);
    if (record?.accepted) return this.getUnprovenReason(item) ? "unproven" : "verified";
    return record?.parked?.state ?? (record?.start ? "active" : "todo");
  }

  /** Returns why passing checks are no evidence of the item's work, or undefined if they are. */
  getUnprovenReason(item: Item): string | undefined {
    if (item.checks.length === 0 && !this.records.get(item.id)?.accepted?.proof) return "it has no check";
    const { accepted, entered } = this.records.get(item.id) ?? {};
    if (accepted?.unprovenReason) return accepted.unprovenReason;
    return entered?.passedBefore && !accepted?.proof ? "its checks already passed before the work" : undefined;
  }

  /** Returns the kind of proof of a verified item, and undefined for any other. */
  getProof(item: Item): Proof | undefined {
    return this.getItemState(item) === "verified" ? (this.getRecord(item).accepted?.proof ?? "check") : undefined;
  }

  /** Returns the items that can be worked on: started ones first, then reopened ones, then in the plan's order. */
  getReadyItems(): Item[] {
    const readyItems = this.plan.items.filter(
      ({ id, needs }) =>
        !this.isAccepted(id) &&
        !this.records.get(id)?.parked &&
        (this.records.get(id)?.start || needs.every((need) => this.isAccepted(need))),
    );
    const getRank = ({ id }: Item): number =>
      this.records.get(id)?.start ? 0 : this.records.get(id)?.reopened ? 1 : 2;
    return readyItems.sort((left, right) => getRank(left) - getRank(right));
  }

  #updateTestCounts({ item, evidence }: EventOf<"item.accepted" | "metric.measured">): void {
    // An approved change may have removed tests from checks that did not run with it.
    if (this.records.get(item)?.grantedApproval) this.testCounts.clear();
    if (this.lastAudit && this.lastAudit.evidence.id === evidence) this.#setTestCounts(this.lastAudit.evidence);
  }

  #setTestCounts({ results }: Evidence): void {
    for (const { item } of results) this.testCounts.set(item, []);
    for (const { item, tests } of results) this.testCounts.get(item)?.push(tests);
  }

  #applyBaseline(event: EventOf<"evidence.recorded">): void {
    const { evidence } = event;
    if (event.item === undefined) this.lastEntry = event;
    this.#setTestCounts(evidence);
    for (const { item } of evidence.results) this.entryResults.set(item, []);
    for (const result of evidence.results) this.entryResults.get(result.item)?.push(result);
  }

  #createRecord(event: EventOf<"item.entered">): void {
    const previousHash = this.records.get(event.item)?.entered.checksHash;
    if (previousHash !== undefined && previousHash !== event.checksHash) this.changedChecks.add(event.item);
    const record = new ItemRecord(event, this.entryResults.get(event.item) ?? [], {
      snapshot: this.tree,
      grants: this.lastEntry?.evidence.environment.grants,
    });
    for (const path of this.records.get(event.item)?.changed ?? []) record.changed.add(path);
    for (const [path, origin] of this.records.get(event.item)?.unverifiedPaths ?? [])
      record.unverifiedPaths.set(path, origin);
    record.lane = this.records.get(event.item)?.lane;
    this.records.set(event.item, record);
  }
}
