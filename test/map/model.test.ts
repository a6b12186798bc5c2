import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ModelFailure, type ModelRequest } from "../../src/core/model.ts";
import { renderMarkdown } from "../../src/map/views/markdown.ts";
import { scriptedModel } from "../../src/model/scripted.ts";
import { mapped, SHOP } from "./support.ts";

/** A model that answers in the form asked for, and the prompts that it was given. */
function writer(before: (turn: number) => void = () => {}) {
  const prompts: string[] = [];
  const answer = (prompt: string) => {
    if (prompt.startsWith("The stages")) return "Overview: A shop with a cart and stock.\nOrder: 2, 1";
    if (prompt.startsWith("These files")) return `It looks after ${prompt.match(/\S+\.py/)?.[0]} and more.`;
    const parts = [...prompt.matchAll(/^\[(\d+)\] (.*)/gm)];
    return parts
      .map(([, n, name]) => `${n}: It works out ${name?.split(" ").at(-1)}${name === "levy" ? " as VAT" : ""}.`)
      .join("\n");
  };
  const script = (request: ModelRequest, turn: number) => {
    before(turn);
    prompts.push(request.messages[0]?.text ?? "");
    return { text: answer(prompts.at(-1) ?? "") };
  };
  return { prompts, model: scriptedModel(script, { window: 4096, name: "writer" }) };
}

test("a model's words reach all three levels, and the search", async () => {
  const { build, ask } = mapped(SHOP);
  await build();
  expect(await ask({ find: "VAT" })).toMatch(/^Nothing/);
  await build(writer().model);
  expect(await ask({ find: "VAT" })).toBe("shop/tax.py:1 levy: It works out levy as VAT.");
  expect(await ask({})).toMatch(
    /^A shop with a cart and stock\.\n.*\nshop\/ .*: It looks after shop\/cart.py.*\napp\//,
  );
});

test("moved code needs no request, and a change is asked about alone", async () => {
  const { fixture, build, ask } = mapped(SHOP);
  await build(writer().model);
  renameSync(join(fixture.dir, "app/main.py"), join(fixture.dir, "app/start.py"));
  fixture.writeFiles({ "shop/tax.py": "", "shop/stock.py": `${SHOP["shop/stock.py"]}\n${SHOP["shop/tax.py"]}` });
  expect((await build(writer().model)).requests).toBe(0);
  expect(await ask({ find: "VAT" })).toBe("shop/stock.py:11 levy: It works out levy as VAT.");

  fixture.writeFiles({ "shop/cart.py": SHOP["shop/cart.py"].replace("total - coupon", "total - 2 * coupon") });
  const { model, prompts } = writer();
  await build(model);
  expect(prompts.map((prompt) => prompt.slice(0, 14))).toEqual(["Parts of shop/", "These files fo", "The stages of "]);
  expect(prompts[0]?.match(/^\[\d+\] \w+/gm)).toEqual(["[1] The", "[2] apply_coupon"]);
});

test.each([
  "",
  "I am sorry, but I cannot help with that.",
  "1: The moon is made of cheese.\n2: Penguins enjoy jazz music.\nOverview: Bananas are yellow fruit.\nOrder: 2, 1",
  "1: items items items items items total\n2: total = sum(items) + levy(items)",
  "1. The entire file: `checkout apply_coupon`.\n2. The whole file: `cart.py`.",
  "1: It sums the items of the order.\n".repeat(200),
  '{"1": {"name": "cart"}}',
])("nonsense leaves the map as it is without a model: %#", async (text) => {
  const { build, ask } = mapped(SHOP);
  const plain = renderMarkdown((await build()).map);
  const fool = scriptedModel(() => ({ text }));
  const { map, gaveUp, requests } = await build(fool);
  expect(renderMarkdown(map)).toBe(plain);
  expect({ gaveUp, requests }).toEqual({ gaveUp: true, requests: 6 });
  expect((await build(fool)).requests).toBe(0);
  await build(writer().model);
  expect(await ask({ find: "VAT" })).toContain("levy");
});

test("every request fits a 4k window with its answer, however large the code", async () => {
  const body = "    total = total + weigh(parcel)\n".repeat(300);
  const { build } = mapped({ "big.py": Array.from({ length: 35 }, (_, n) => `def step_${n}():\n${body}`).join("") });
  const { model } = writer();
  const sizes: number[] = [];
  const measured = scriptedModel(async (request) => {
    sizes.push((await model.countTokens(request)) + (request.maxOutputTokens ?? Infinity));
    return { text: (await model.complete(request, new AbortController().signal)).message.text };
  });
  const { map } = await build(measured);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(4096);
  expect(map.files[0]?.entries.slice(1).filter(({ note }) => note)).toHaveLength(35);
});

test("when the server fails, what was done is kept and the next build goes on from there", async () => {
  const { build } = mapped(SHOP);
  const failing = writer((turn) => {
    if (turn === 2) throw new ModelFailure("unavailable", "gone");
  });
  await expect(build(failing.model)).rejects.toThrow("gone");
  const { model, prompts } = writer();
  expect((await build(model)).map.overview).toContain("A shop");
  expect(prompts.flatMap((prompt) => prompt.match(/(?<=^Parts of )\S+py/) ?? [])).toEqual([
    "shop/stock.py",
    "shop/tax.py",
  ]);
});

test("what a model wrote after seeing a hidden file is hidden too", async () => {
  const { build, ask } = mapped(SHOP);
  await build(writer().model);
  expect(await ask({}, { hidden: ["shop/cart.py"] })).not.toMatch(/\bcart/);
});
