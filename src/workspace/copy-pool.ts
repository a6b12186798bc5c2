import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ignoreErrors } from "../core/errors.ts";
import { computeHash } from "../core/hash.ts";
import { createQueue } from "../core/queue.ts";
import type { SnapshotId } from "../core/snapshot.ts";
import type { Origin, Sandbox, SandboxOptions } from "../sandbox/sandbox.ts";
import { removeTree, resolveRealPath } from "../snapshot/disk.ts";
import type { Snapshots } from "../snapshot/snapshots.ts";
import { CopySlot } from "./copy-slot.ts";
import { DirectoryCopy } from "./directory-copy.ts";
import type { WorkingCopy } from "./working-copy.ts";

/** Identifies whose work a copy contains: a run's main copy, or the copy of one item that runs in parallel. */
export interface CopyOwner {
  run: string;
  item?: string;
}

export interface CopySettings {
  openSandbox(paths: Pick<SandboxOptions, "workspace" | "origin">): Promise<Sandbox>;
  /** False when code in Pawl's process needs the complete tree, since only the sandbox can mount overlays. */
  allowOverlays: boolean;
  isolate: boolean;
}

/** The working copies of one workspace. The caller must hold the workspace's lock. */
export class CopyPool {
  readonly #slotsInUse = new Map<WorkingCopy, CopySlot>();
  readonly #queue = createQueue();

  constructor(
    private readonly directory: string,
    private readonly workspace: string,
    private readonly snapshots: Snapshots,
  ) {}

  /**
   * Returns the copy that `owner` used last, as it was left, or else a copy of the user's directory. That directory
   * must have been captured.
   */
  acquire(owner: CopyOwner, settings: CopySettings): Promise<WorkingCopy> {
    return this.#queue(async () => {
      const slot = this.#selectSlot(owner);
      const isKept = await slot.prepare(`${settings.isolate} ${settings.allowOverlays}`);
      const isResumed = isKept && slot.owner === formatOwner(owner);
      if (!isResumed) slot.owner = undefined;
      const origin: Origin = { directory: this.workspace, overlays: [] };
      const sandbox = await settings.openSandbox({ workspace: slot.copyDirectory, origin });
      const snapshots = this.#openSnapshots(slot);
      const copy = new DirectoryCopy({ ...settings, slot, sandbox, origin, snapshots, userSnapshots: this.snapshots });
      this.#slotsInUse.set(copy, slot);
      await copy.initialize(isResumed);
      if (!isResumed) slot.owner = formatOwner(owner);
      return copy;
    });
  }

  /**
   * Closes `copy`. With `isResumable`, a copy that has unmerged changes to excluded files stays reserved for its owner
   * until another run needs it. All other work is in the ledger's snapshots.
   */
  async release(copy: WorkingCopy, isResumable: boolean): Promise<void> {
    const slot = this.#slotsInUse.get(copy);
    if (slot && !(isResumable && (await copy.listExcludedChanges()).length > 0)) slot.owner = undefined;
    await copy.sandbox.close();
    this.#slotsInUse.delete(copy);
  }

  /** Closes every copy that is still open, keeping its reservation. */
  async close(): Promise<void> {
    await Promise.all([...this.#slotsInUse.keys()].map((copy) => copy.sandbox.close()));
  }

  /** Frees the space of every copy that holds no unmerged work. Call only while no copy is acquired. */
  async deleteUnreserved(): Promise<void> {
    for (const slot of this.#listSlots()) if (slot.owner === undefined) await removeTree(slot.directory);
  }

  /** Captures the copy that a killed or live process holds for `owner`. Returns undefined if it is gone or untrusted. */
  async peekSnapshot(owner: CopyOwner): Promise<SnapshotId | undefined> {
    const slot = this.#listSlots().find((each) => each.owner === formatOwner(owner));
    if (!slot?.isFromThisBoot) return undefined;
    return slot.getResetTarget() ?? this.#openSnapshots(slot).capture();
  }

  #openSnapshots(slot: CopySlot): ReturnType<Snapshots["openCopy"]> {
    const snapshots = this.snapshots.openCopy(slot.copyDirectory, slot.scanFile);
    snapshots.setExcludedDirectories([
      ...this.snapshots.getExcludedPaths().folders,
      ...Object.keys(slot.state.excluded.overlays),
    ]);
    return snapshots;
  }

  #selectSlot(owner: CopyOwner): CopySlot {
    const slots = this.#listSlots();
    const inUse = new Set([...this.#slotsInUse.values()].map(({ directory }) => directory));
    const idle = slots.filter(({ directory }) => !inUse.has(directory));
    return (
      idle.find((slot) => slot.owner === formatOwner(owner)) ??
      idle.find((slot) => slot.owner === undefined) ??
      idle.find((slot) => !slot.owner?.startsWith(`${owner.run}:`)) ??
      this.#openSlot(slots.length)
    );
  }

  #listSlots(): CopySlot[] {
    const indexes = (ignoreErrors(() => readdirSync(this.directory)) ?? []).map(Number).filter(Number.isInteger);
    return Array.from({ length: Math.max(-1, ...indexes) + 1 }, (_, index) => this.#openSlot(index));
  }

  #openSlot(index: number): CopySlot {
    return new CopySlot(join(resolveRealPath(this.directory), String(index)), this.workspace);
  }
}

const formatOwner = ({ run, item }: CopyOwner): string => `${run}:${item === undefined ? "" : computeHash(item)}`;
