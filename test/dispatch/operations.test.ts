import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { defineTool, ToolError } from "../../src/core/tool.ts";
import { DispatcherFixture, SECRET } from "./fixture.ts";

const TEA = { sku: "tea" };
const COFFEE = { sku: "coffee" };

/** `failures` occur in order: `lost` places the order and drops the response; `down` and `refused` place no order. */
function createShop({ keyed = false, lookup = false, failures = [], allow = ["order"], ...overrides } = {}) {
  const orders = [];
  const keys = [];
  const tool = defineTool({
    name: "order",
    description: "Place an order",
    schema: z.object({ sku: z.string() }),
    effect: keyed ? "idempotent" : "unsafe",
    retries: 0,
    lookup: lookup
      ? async (_args, { operationId }) =>
          orders.some(({ key }) => key === operationId)
            ? { state: "done", result: { text: "found" } }
            : { state: "absent" }
      : undefined,
    run({ sku }, { operationId: key }) {
      keys.push(key);
      const failure = failures.shift();
      if (failure === "down") throw new Error("503");
      if (failure === "refused") throw new ToolError("not signed in");
      if (!keyed || !orders.some((order) => order.key === key)) orders.push({ key, sku });
      if (failure === "lost") throw new Error("connection reset");
      if (failure === "misreported") throw new ToolError("fetch failed");
      return `ordered ${sku}`;
    },
    ...overrides,
  });
  return {
    harness: new DispatcherFixture([tool], { allow }),
    orders,
    keys,
    listSkus: () => orders.map(({ sku }) => sku),
  };
}

afterEach(() => vi.useRealTimers());

describe("a lost response", () => {
  test("a retry carries the same key", async () => {
    const { harness, listSkus, keys } = createShop({ keyed: true, retries: 2, failures: ["lost", "down"] });
    expect((await harness.call("order", TEA)).outcome).toBe("succeeded");
    expect([listSkus(), keys.length, new Set(keys).size]).toEqual([["tea"], 3, 1]);
  });

  test("a new call reuses the key, with no second approval", async () => {
    const { harness, listSkus } = createShop({ keyed: true, failures: ["lost"], allow: [] });
    harness.answers = ["yes"];
    expect((await harness.call("order", TEA)).outcome).toBe("unknown");
    expect((await harness.call("order", TEA)).outcome).toBe("succeeded");
    expect([listSkus(), harness.questions.length]).toEqual([["tea"], 1]);
  });

  test("a rejected resend does not prove that the first attempt failed", async () => {
    const { harness } = createShop({ keyed: true, failures: ["lost", "refused"] });
    await harness.call("order", TEA);
    expect((await harness.call("order", TEA)).outcome).toBe("unknown");
  });

  test("a tool that reports it as a failure still gets the same key", async () => {
    const { harness, listSkus } = createShop({ keyed: true, failures: ["misreported"] });
    await harness.dispatch(["order", TEA], ["order", TEA]);
    expect(listSkus()).toEqual(["tea"]);
  });

  test.each([
    ["no key support", { keyed: false }, TEA],
    ["changed arguments", { keyed: true }, COFFEE],
    ["an expired window", { keyed: true, dedupeWindowMs: 1000 }, TEA],
  ])("with %s the user is asked, even for an allowed tool", async (_name, options, secondArgs) => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const { harness, keys } = createShop({ ...options, failures: ["lost"] });
    await harness.call("order", TEA);
    vi.advanceTimersByTime(2000);
    expect((await harness.call("order", secondArgs)).result.stop.reason).toBe("waiting");
    expect([keys.length, harness.questions[0].kind]).toEqual([1, "outcome"]);
  });

  test.each([
    [["yes"], "lost"],
    [["no idea", "Yes, it is there"], "lost"],
    [["No."], "down"],
  ])("the answers %j leave one order", async (answers, failure) => {
    const { harness, listSkus } = createShop({ failures: [failure] });
    await harness.call("order", TEA);
    harness.answers = answers;
    expect((await harness.call("order", TEA)).outcome).toBe("succeeded");
    expect(listSkus()).toEqual(["tea"]);
  });

  test("the lookup answers at once when it finds the order", async () => {
    const { harness } = createShop({ lookup: true, failures: ["lost"] });
    expect(await harness.call("order", TEA)).toMatchObject({ outcome: "succeeded", result: { text: "found" } });
  });

  test("the model is told that an earlier, different order was not placed", async () => {
    const { harness, listSkus } = createShop({ lookup: true, failures: ["down"] });
    await harness.call("order", TEA);
    expect((await harness.call("order", COFFEE)).result.text).toMatch(/"tea"} did not take effect.\nordered coffee/);
    expect(listSkus()).toEqual(["coffee"]);
  });
});

describe("a crash", () => {
  test.each(["operation.ended", "tool.ended"])("before %s: asking again gives the first result", async (type) => {
    const { harness, listSkus } = createShop({ keyed: true });
    await harness.crashAt(type, "order", TEA);
    expect(await harness.reconcile()).toEqual([]);
    expect((await harness.call("order", TEA)).result.text).toMatch(/^Already done.*\nordered tea/);
    expect(listSkus()).toEqual(["tea"]);
    await harness.call("order", TEA);
    expect(listSkus()).toEqual(["tea", "tea"]);
  });

  test("a reworded order is suppressed once, when the first turns out to be placed", async () => {
    const { harness, listSkus } = createShop({ lookup: true });
    await harness.crashAt("operation.ended", "order", TEA);
    await harness.reconcile();
    expect((await harness.call("order", { sku: "Tea" })).result.text).toContain("did take effect");
    await harness.call("order", COFFEE);
    expect(listSkus()).toEqual(["tea", "coffee"]);
  });

  test("an order that the lookup finds absent is sent", async () => {
    const { harness, listSkus } = createShop({ lookup: true, failures: ["down"] });
    await harness.crashAt("operation.ended", "order", TEA);
    expect(await harness.reconcile()).toEqual([]);
    expect([listSkus(), harness.listOutcomes()]).toEqual([["tea"], ["succeeded"]]);
  });

  test("redacted arguments are never sent", async () => {
    const { harness, keys } = createShop({ keyed: true, failures: ["down"] });
    await harness.crashAt("operation.ended", "order", { sku: SECRET });
    expect(await harness.reconcile()).toHaveLength(1);
    expect(keys).toHaveLength(1);
  });

  test("a call and a reconciliation ask the same question, also when the tool is gone", async () => {
    const { harness } = createShop();
    await harness.crashAt("operation.ended", "order", TEA);
    await harness.call("order", TEA);
    harness.tools = [];
    expect(await harness.reconcile()).toHaveLength(1);
    expect(harness.questions[1]).toEqual(harness.questions[0]);
  });
});

describe("a deliberate second order", () => {
  test("is placed under a new key, in the same session or for another item", async () => {
    const { harness, listSkus } = createShop({ keyed: true });
    await harness.call("order", TEA);
    await harness.call("order", TEA);
    harness.item = "second";
    harness.startSession();
    await harness.call("order", TEA);
    expect(listSkus()).toHaveLength(3);
  });

  test("is marked as a repeat in the approval request", async () => {
    const { harness, listSkus } = createShop({ allow: [] });
    harness.answers = ["yes", "yes"];
    await harness.call("order", TEA);
    harness.startSession();
    await harness.call("order", TEA);
    expect(harness.questions[1].text).toContain("already succeeded");
    expect(listSkus()).toHaveLength(2);
  });
});

test("an operation that is still running is not reconciled", async () => {
  const { harness } = createShop({ run: async () => `${(await harness.reconcile()).length} unknown` });
  expect((await harness.call("order", TEA)).result.text).toBe("0 unknown");
  expect(harness.questions).toEqual([]);
});

test("any mix of failures and crashes leaves exactly one order", async () => {
  const steps = fc.array(fc.constantFrom("call", "reconcile", "operation.started", "operation.ended", "tool.ended"));
  const failures = fc.array(fc.constantFrom("lost", "down", "none"), { maxLength: 4 });
  const property = fc.asyncProperty(
    fc.boolean(),
    fc.boolean(),
    failures,
    steps,
    async (keyed, lookup, failures, steps) => {
      const { harness, orders } = createShop({ keyed, lookup, failures: [...failures] });
      harness.answers = { shift: () => (orders.length > 0 ? "yes" : "no") };
      let sawSuccess = false;
      for (const step of [...steps, ...Array(6).fill("call")]) {
        if (sawSuccess) break;
        if (step === "call") sawSuccess = (await harness.call("order", TEA)).outcome === "succeeded";
        else if (step === "reconcile") await harness.reconcile();
        else {
          await harness.crashAt(step, "order", TEA);
        }
      }
      expect([sawSuccess, orders.length, await harness.reconcile()]).toEqual([true, 1, []]);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 300 });
});
