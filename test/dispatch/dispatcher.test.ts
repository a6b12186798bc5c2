import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { ModelFailure } from "../../src/core/model.ts";
import { defineTool, ToolError } from "../../src/core/tool.ts";
import { DispatcherFixture, SECRET } from "./fixture.ts";

const createTool = (name, effect, run, overrides = {}) =>
  defineTool({ name, description: name, schema: z.looseObject({}), effect, run, ...overrides });

const schema = z.object({
  path: z.string(),
  limit: z.coerce.number().int().optional(),
  owner: z.string().nullable().optional(),
  edits: z.array(z.object({ note: z.string().optional() })).optional(),
});
const echo = createTool("read", "read", (args) => JSON.stringify(args), { schema });

describe("arguments", () => {
  test("an error names each invalid argument, the unknown key and the signature", async () => {
    const { outcome, result } = await new DispatcherFixture([echo]).call("read", { pth: "a", owner: 3 });
    expect(outcome).toBe("invalid");
    expect(result.text).toContain('"path" is missing');
    expect(result.text).toContain('"owner": Invalid input');
    expect(result.text).toContain('no argument "pth". Did you mean "path"?');
    expect(result.text).toContain("path (string), limit (integer, optional)");
  });

  test("null is absent, unless the schema gives it a meaning", async () => {
    const args = { path: "a", limit: null, owner: null, edits: [{ note: null }] };
    const { result } = await new DispatcherFixture([echo]).call("read", args);
    expect(JSON.parse(result.text)).toEqual({ path: "a", owner: null, edits: [{}] });
  });

  test("an unknown tool gets a suggestion", async () => {
    const harness = new DispatcherFixture([echo, createTool("shop__order", "read", () => "")]);
    expect((await harness.call("raed")).result.text).toContain('Did you mean "read"?');
    expect((await harness.call("order")).result.text).toContain('Did you mean "shop__order"?');
  });

  test("any JSON yields one outcome and no exception", async () => {
    const harness = new DispatcherFixture([echo]);
    const property = fc.asyncProperty(fc.jsonValue(), async (args) => {
      expect((await harness.call("read", args)).outcome).toMatch(/^(invalid|succeeded)$/);
    });
    await fc.assert(property, { seed: 1 });
  });

  test("a redacted value is not sent externally instead of the secret", async () => {
    const harness = new DispatcherFixture([createTool("save", "unsafe", () => "saved")], { allow: ["save"] });
    expect((await harness.call("save", { content: "KEY=[pawl:masked]" })).outcome).toBe("invalid");
  });

  test("specs omit redundant keywords and unlisted tools", () => {
    const { specs } = new DispatcherFixture([echo, createTool("other", "read", () => "", { unlisted: true })])
      .dispatcher;
    expect(specs.map(({ name }) => name)).toEqual(["read"]);
    expect(specs[0].parameters.properties.limit).toEqual({ type: "integer" });
    expect(JSON.stringify(specs)).not.toMatch(/\$schema|additionalProperties/);
  });

  test.each([
    [{ stop: "Main Street", stock: 3 }, '{"stop":"Main Street","stock":3}'],
    [[1, 2], "[1,2]"],
    [0, "0"],
  ])("a tool's plain value, %j, reaches the model as JSON", async (value, text) => {
    const { outcome, result } = await new DispatcherFixture([createTool("count", "read", () => value)]).call("count");
    expect([outcome, result.text, result.stop]).toEqual(["succeeded", text, undefined]);
  });

  test("two tools with the same name are rejected", () => {
    expect(() => new DispatcherFixture([echo, echo])).toThrow('Two tools are named "read"');
  });
});

describe("permission", () => {
  test("what was approved is what runs", async () => {
    const run = vi.fn(() => "sent");
    const args = { to: { name: "a" } };
    const person = async ({ call }) => {
      args.to.name = "b";
      expect(() => Object.assign(call.args.to, { name: "c" })).toThrow();
      return "yes";
    };
    await new DispatcherFixture([createTool("send", "unsafe", run)], { person }).call("send", args);
    expect(run.mock.calls[0][0]).toEqual({ to: { name: "a" } });
  });

  test("without a user the session waits, and the question is the same next time", async () => {
    const run = vi.fn();
    const harness = new DispatcherFixture([createTool("send", "unsafe", run), echo]);
    const [first, second] = await harness.dispatch(["send", { a: 1, b: 2 }], ["read", { path: "a" }]);
    await harness.call("send", { b: 2, a: 1 });
    expect(first.result.stop.reason).toBe("waiting");
    expect(second.result.text).toMatch(/^Not run/);
    expect(harness.questions[1]).toEqual(harness.questions[0]);
    expect(run).not.toHaveBeenCalled();
  });

  test("any answer but yes denies the call, and the model gets the reason", async () => {
    const harness = new DispatcherFixture([createTool("send", "unsafe", () => "sent")]);
    harness.answers = ["yes, but only on staging"];
    const { outcome, result } = await harness.call("send");
    expect([outcome, harness.listOutcomes()]).toEqual(["denied", []]);
    expect(result.text).toContain("only on staging");
  });

  test("allow takes globs, and does not override a deny", async () => {
    const permission = ({ all }) => (all ? "deny" : "ask");
    const tools = [
      createTool("db__drop", "unsafe", () => "ok", { permission }),
      createTool("mail__send", "unsafe", () => "ok"),
    ];
    const harness = new DispatcherFixture(tools, { allow: ["db__*"] });
    const outcomes = await harness.dispatch(["db__drop"], ["db__drop", { all: true }], ["mail__send"]);
    expect(outcomes.map(({ outcome }) => outcome)).toEqual(["succeeded", "denied", "denied"]);
    expect(harness.questions.map(({ call }) => call.tool)).toEqual(["mail__send"]);
  });
});

describe("execution", () => {
  test("consecutive reads run concurrently, and a write is a barrier", async () => {
    const log = [];
    const logged = async ({ id }) => {
      log.push(`+${id}`);
      await sleep(id === 1 ? 20 : 1);
      log.push(`-${id}`);
      return `${id}`;
    };
    const harness = new DispatcherFixture([createTool("r", "read", logged), createTool("w", "workspace", logged)]);
    const outcomes = await harness.dispatch(["r", { id: 1 }], ["r", { id: 2 }], ["w", { id: 3 }], ["r", { id: 4 }]);
    expect(log.join("")).toMatch(/^\+1\+2-\d-\d\+3-3\+4-4$/);
    expect(outcomes.map(({ result }) => result.text)).toEqual(["1", "2", "3", "4"]);
  });

  test.each([
    ["a read", "read", new Error("503"), true, 3],
    ["a read, with retry off", "read", new Error("503"), false, 1],
    ["a known failure", "read", new ToolError("no such file"), true, 1],
    ["a write", "workspace", new Error("503"), true, 1],
    ["an unsafe effect", "unsafe", new Error("503"), true, 1],
    ["a policy stop", "read", new ModelFailure("policy", "stopped"), true, 1],
  ])("attempt count of %s", async (_name, effect, error, retry, attemptCount) => {
    const run = vi.fn().mockRejectedValue(error);
    const { result } = await new DispatcherFixture([createTool("t", effect, run)], { retry, allow: ["t"] }).call("t");
    expect(run).toHaveBeenCalledTimes(attemptCount);
    expect(result.text).toContain(error.message);
    expect(result.stop?.reason).toBe(error.kind);
  });

  test("a tool that ignores its timeout is args up", async () => {
    const harness = new DispatcherFixture([
      createTool("t", "workspace", () => new Promise(() => {}), { timeoutMs: 10 }),
    ]);
    expect((await harness.call("t")).result.text).toMatch(/no answer within 0.01 s\nIt may have partly run/);
  });

  test("an error in a control tool ends the run", async () => {
    const harness = new DispatcherFixture([
      createTool("finish", "control", () => Promise.reject(new Error("no space left on device"))),
    ]);
    const { stop } = (await harness.call("finish")).result;
    expect(stop).toEqual({ reason: "unavailable", detail: expect.stringContaining("no space left") });
  });

  test("an interruption ends the call and those after it", async () => {
    const run = vi.fn((_args, { signal }) => {
      harness.controller.abort();
      return sleep(9999, "", { signal });
    });
    const harness = new DispatcherFixture([createTool("t", "workspace", run)]);
    const [first, second] = await harness.dispatch(["t"], ["t"]);
    expect(first.result.text).toContain("interrupted");
    expect(second.result.text).toMatch(/^Not run/);
    expect(run).toHaveBeenCalledTimes(1);
  });

  test.each(["workspace", "unsafe"])("a %s effect whose intent cannot be written does not run", async (effect) => {
    const run = vi.fn();
    const harness = new DispatcherFixture([createTool("t", effect, run)], { allow: ["t"] });
    harness.failsOn = ({ type }) => type === "operation.started";
    await expect(harness.call("t")).rejects.toThrow("no space left");
    expect(run).not.toHaveBeenCalled();
  });

  test("truncation never leaves part of a secret", async () => {
    const harness = new DispatcherFixture([createTool("t", "unsafe", ({ text }) => text)], { allow: ["t"] });
    for (let shift = 0; shift < SECRET.length; shift += 1) {
      const { result } = await harness.call("t", { text: "x".repeat(shift) + SECRET.repeat(400) });
      expect(result.text.length).toBeLessThanOrEqual(2000);
      expect(result.text).not.toMatch(/sk-|hij/);
    }
    expect(JSON.stringify(harness.events)).not.toMatch(/sk-|hij/);
  });
});
