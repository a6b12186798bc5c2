// The built command places one order through each seeded fault. ORDER_FAULTS sets how many; see `npm run soak:orders`.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call, finish, write } from "../support/model.ts";
import { FAULTS, startOrders } from "./service.ts";

const status = { tool: "status", done: "order placed", absent: "no such order" };
const SUPPORT = {
  "a key": { keyArgument: "key" },
  "a key and a lookup": { keyArgument: "key", lookup: status },
  "an expired key and a lookup": { keyArgument: "key", dedupeWindow: "1ms", lookup: status },
  "a lookup": { lookup: { ...status, args: { sku: "$sku" } } },
  "only a person": {},
};
/** What the model does when it has not seen the order succeed. None of them reads the brief. */
const HABITS = ["repeats", "rewords", "moves on"];

const choices = fc.record({ support: fc.constantFrom(...Object.keys(SUPPORT)), habit: fc.constantFrom(...HABITS) });
const trials = fc
  .sample(fc.noBias(choices), { seed: 6, numRuns: Number(process.env.ORDER_FAULTS ?? FAULTS.length) })
  .map((trial, index) => ({ ...trial, fault: FAULTS[index % FAULTS.length] }))
  // A reworded call after a recorded success is a new order; only the brief can tell the model of the first.
  .map((trial) =>
    trial.fault === "kill after the reply" && trial.habit === "rewords" ? { ...trial, habit: "repeats" } : trial,
  );

test.each(trials)("$fault, with $support, and a model that $habit", { timeout: 120_000 }, async (trial) => {
  const fixture = new Fixture();
  const kill = () => fixture.child.kill("SIGKILL") && once(fixture.child, "exit");
  const service = await startOrders(trial.fault, kill);
  onTestFinished(service.close);
  const shop = { command: process.execPath, args: [resolve("test/orders/adapter.mjs"), service.url] };
  fixture.writeFiles({ "mcp.json": JSON.stringify({ mcpServers: { shop } }) });
  fixture.writePlan({
    goal: "Buy tea",
    items: [{ id: "tea", do: "Order tea, then write done.txt", check: "test -f done.txt" }],
  });
  const settings = join(fixture.env.XDG_CONFIG_HOME, "pawl");
  mkdirSync(settings, { recursive: true });
  writeFileSync(
    join(settings, "settings.yaml"),
    JSON.stringify({ mcp: { shop: { tools: { create: SUPPORT[trial.support] } } } }),
  );

  let asked = 0;
  await fixture.serveModel(async ({ messages }) => {
    const last = messages.at(-1);
    const placed = last.role === "tool" && /order placed|Already done|did take effect/.test(last.content);
    if (placed && !service.faulted) {
      service.faulted = true;
      await kill();
    }
    if (placed || (asked > 0 && trial.habit === "moves on")) {
      return { calls: [...write("done.txt", "done").calls, ...finish().calls] };
    }
    asked += 1;
    return call("shop__create", { sku: "tea", note: trial.habit === "rewords" ? `try ${asked}` : "" });
  });

  let run: { code: number | null; output: string };
  let toldAPerson = false;
  for (let starts = 0; run?.code !== 0 && starts < 4; starts += 1) {
    run = await fixture.runWithModel("run", "--mcp-config", "mcp.json", "--allow", "shop__create");
    if (run.code !== 3) continue;
    toldAPerson = true;
    assertExit(await fixture.runPawl("reply", service.orders.length > 0 ? "yes" : "no"), 0);
  }
  assertExit(run, 0);
  // A person who answers that the order does not exist knows that it was not placed.
  const knowinglyDropped = toldAPerson && trial.habit === "moves on" && /^(503|kill before)/.test(trial.fault);
  expect(service.faulted).toBe(true);
  expect(service.orders).toHaveLength(knowinglyDropped ? 0 : 1);
  if (trial.support.includes("lookup")) expect(toldAPerson).toBe(false);
});
