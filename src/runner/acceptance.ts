import type { EventOf } from "../core/events.ts";
import type { Item } from "../core/plan.ts";
import { type RunLog, withScope } from "./run.ts";
import { saveCheckpoint } from "./tree.ts";

type AcceptanceDetails = Pick<
  EventOf<"item.accepted">,
  "evidence" | "summary" | "proof" | "unprovenReason" | "changedCheckFiles"
>;

/** Accepts `item` on the current tree of the user's directory, and saves that tree as a checkpoint. */
export function recordAcceptance(runLog: RunLog, item: Item, details: AcceptanceDetails): void {
  runLog.record({ type: "item.accepted", item: item.id, ...details });
  saveCheckpoint(withScope(runLog, { item: item.id }), "accepted", `${item.id} accepted`);
}
