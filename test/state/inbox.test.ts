import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { drainInbox, enqueueControlMessage } from "../../src/state/inbox.ts";
import { Fixture } from "../support/fixture.ts";

test("messages arrive unchanged, in order and once", () => {
  const { dir } = new Fixture();
  const messages = [{ kind: "steer", text: "Use tabs" }, { kind: "stop" }];
  for (const message of messages) enqueueControlMessage(dir, message);
  const received = [];
  for (let round = 0; round < 2; round++) drainInbox(dir, (message) => received.push(message));
  expect(received).toEqual(messages);
});

test.each(['{"v":2,"kind":"stop"}', '{"v":1,"ki', "null"])(
  "%s is rejected with the file's name, and not deleted",
  (text) => {
    const { dir } = new Fixture();
    writeFileSync(join(dir, "1.json"), text);
    expect(() => drainInbox(dir, () => {})).toThrow(/1\.json is damaged, or from a newer Pawl/);
    expect(readdirSync(dir)).toEqual(["1.json"]);
  },
);
