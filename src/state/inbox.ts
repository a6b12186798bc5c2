import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readVersioned, writeVersioned } from "./versioned.ts";

/** A request from another process to a run. Only the lock's owner writes the ledger, so these wait in the inbox. */
export type ControlMessage =
  | { kind: "reply"; question: string; text: string }
  | { kind: "steer"; text: string }
  | { kind: "stop" }
  | { kind: "approve"; item: string; changeHash: string }
  | { kind: "reject"; item: string; reason: string };

export function enqueueControlMessage(inbox: string, message: ControlMessage): void {
  writeVersioned(join(inbox, `${Date.now()}-${process.hrtime.bigint()}.json`), message);
}

/** Passes each message to `receive`, oldest first, and deletes it only afterwards, so that a crash loses none. */
export function drainInbox(inbox: string, receive: (message: ControlMessage) => void): void {
  if (!existsSync(inbox)) return;
  for (const name of readdirSync(inbox).sort()) {
    if (!name.endsWith(".json")) continue;
    const message = readVersioned<ControlMessage>(join(inbox, name));
    if (message) receive(message);
    rmSync(join(inbox, name), { force: true });
  }
}
