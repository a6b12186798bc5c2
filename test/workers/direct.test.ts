import { describe, expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, finish } from "../support/model.ts";
import { serveLocalModel } from "./support.ts";

const GIVE_UP = { call: ["blocked", { reason: "No fix found." }] };

async function runItem(files, item, script, { guards, flags = [], ...options } = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  fixture.writePlan({ goal: item.do, guards, items: [{ id: "a", ...item }] });
  const { url, requests } = await serveLocalModel(
    (request, index) => (request.body.tools ? GIVE_UP : script(request, index, fixture)),
    options,
  );
  const result = await fixture.runPawl("run", "--base-url", url, ...flags);
  return { fixture, requests, result };
}

const CART = `def total(prices):\r\n    """Sums the prices."""\r\n    # Prices are in cents.\r\n    result = 1\r\n    for price in prices:  # in order\r\n        result += price\r\n    return result\r\n`;
const CART_FILES = { "cart.py": CART, "test_cart.py": "from cart import total\nassert total([1, 2]) == 3\n" };
const CART_ITEM = { do: "Fix total in cart.py.", check: "python3 test_cart.py" };
const sumFrom = (start) =>
  `    result = ${start}\n    for price in prices:\n        result += price\n    return result`;

describe("a small model", () => {
  test("is shown the failure and the code, and its fix keeps comments and line endings", async () => {
    const { fixture, requests, result } = await runItem(
      CART_FILES,
      CART_ITEM,
      () => `    # Start at zero\n${sumFrom(0)}\nprint(1)`,
    );
    assertExit(result, 0);
    expect(fixture.readText("cart.py")).toBe(CART.replace("= 1", "= 0"));
    expect(requests).toHaveLength(1);
    expect(requests[0].prompt).toMatch(
      /assert total\(\[1, 2\]\) == 3\nAssertionError: total returned 4[\s\S]*result = 1/,
    );
    expect(requests[0].prefix).toMatch(/^```python\ndef total\(prices\):\n/);
  });

  test("falls back to the tool loop on the original file", async () => {
    const { fixture, requests, result } = await runItem(CART_FILES, CART_ITEM, ({ prefix }) =>
      prefix.startsWith("```diff") ? " (((" : sumFrom(2),
    );
    assertExit(result, 3);
    expect(requests.at(-1).body.tools).toBeDefined();
    expect(requests.at(-1).prompt).toContain("result = 1");
    expect(fixture.readText("cart.py")).toBe(CART);
  });

  test("is sampled concurrently on a server with several slots", async () => {
    let activeCount = 0;
    let maxActiveCount = 0;
    const script = async ({ prefix }) => {
      maxActiveCount = Math.max(maxActiveCount, ++activeCount);
      await new Promise((resolve) => setTimeout(resolve, 50));
      activeCount -= 1;
      return maxActiveCount > 1 && !prefix.startsWith("```diff") ? sumFrom(0) : " (((";
    };
    assertExit((await runItem(CART_FILES, CART_ITEM, script, { slotCount: 3 })).result, 0);
  });

  test("fixes, with a token that it rates as likely, the line that only failing tests execute", async () => {
    const files = {
      "shop/prices.py": `def net(price):\n    return price\n\n\ndef discount(price):\n    price = net(price)\n    if price >= 100:\n        return price + 10\n    return price\n`,
      "test_prices.py": `import unittest\nfrom shop.prices import *\n\nclass Prices(unittest.TestCase):\n    def test_small(self):\n        self.assertEqual(discount(5), 5)\n    def test_large(self):\n        self.assertEqual(discount(100), 90)\n`,
    };
    const item = { do: "Some tests fail.", check: "python3 -m unittest" };
    const { fixture, requests, result } = await runItem(files, item, ({ body }) =>
      body.grammar?.includes("price + 10")
        ? { tokens: [["        return price"], [" +", { " *": 0.2, " -": 0.05 }], [" 10\n"]] }
        : " (((",
    );
    assertExit(result, 0);
    expect(requests[0].prompt).toMatch(/110 != 90[\s\S]*def discount/);
    expect(requests.length).toBeLessThanOrEqual(6);
    expect(fixture.readText("shop/prices.py")).toBe(files["shop/prices.py"].replace("+ 10", "- 10"));
  });

  test("adds a definition that the test needs, without the reply's usage example", async () => {
    const files = {
      "vat.mjs": "export const gross = (net) => net * 2;\n",
      "vat.test.mjs": `import assert from "node:assert";\nimport * as vat from "./vat.mjs";\nassert.equal(vat.net(4), 2);\n`,
    };
    const item = { do: "Add net(gross) to vat.mjs.", check: "node --test" };
    const definition = "export const net = (gross) => gross / 2;\n";
    const { fixture, result } = await runItem(files, item, () => `${definition}console.log(net(4));`);
    assertExit(result, 0);
    expect(fixture.readText("vat.mjs")).toBe(`${files["vat.mjs"]}\n${definition}`);
  });

  test("edits the existing file that the task names without its directory", async () => {
    const item = { do: "Lower the limit in price.py to 75.", check: "grep -rq --include=price.py 75 ." };
    const { fixture, result } = await runItem({ "src/price.py": "LIMIT = 100\n" }, item, () => "LIMIT = 75");
    assertExit(result, 0);
    expect(fixture.readText("src/price.py")).toBe("LIMIT = 75\n");
  });

  test("writes each missing file that the task names, from the named input", async () => {
    const item = { do: "From in.txt, write a.txt and out/b.txt.", check: "grep -q A a.txt && grep -q B out/b.txt" };
    const { fixture, requests, result } = await runItem({ "in.txt": "letters\n" }, item, ({ prompt }) =>
      prompt.includes("content of a.txt") ? "A" : "B",
    );
    assertExit(result, 0);
    expect(requests.map(({ prompt }) => prompt.includes("letters"))).toEqual([true, true]);
    expect(fixture.readText("out/b.txt")).toBe("B\n");
  });

  test("gets the new failure as feedback at most twice before a fresh sample", async () => {
    const item = { do: "Write n.txt.", check: "cat n.txt; grep -qx 4 n.txt" };
    const { requests, result } = await runItem({}, item, (_, index) => String(index));
    assertExit(result, 0);
    expect(requests.map(({ prompt }) => /fails\.\n(\d)/.exec(prompt)?.[1])).toEqual([
      undefined,
      "0",
      "1",
      undefined,
      "3",
    ]);
  });

  test("fixes diagnostics in several files, one at a time", async () => {
    const files = { "a.py": "import os\nx = 1\n", "b.py": "y = 2\nimport re\n" };
    const check = "! grep -Hn import a.py b.py";
    const { fixture, result } = await runItem(files, { do: "Remove unused imports.", check }, () => "");
    assertExit(result, 0);
    expect([fixture.readText("a.py"), fixture.readText("b.py")]).toEqual(["x = 1\n", "y = 2\n"]);
  });

  test("lowers a metric that only prints a count", async () => {
    const metric = { run: "grep -Hn import a.py | wc -l", direction: "minimize", target: 0 };
    const files = { "a.py": "import os\nimport re\nx = 1\n" };
    const { fixture, requests, result } = await runItem(files, { do: "Remove unused imports.", metric }, () => "");
    assertExit(result, 0);
    expect(fixture.readText("a.py")).toBe("x = 1\n");
    expect(requests).toHaveLength(2);
  });

  test.each(["Do not change rates.py. Lower the limit in price.py.", "By rates.csv, lower the limit in price.py."])(
    "is asked to change only price.py by: %s",
    async (task) => {
      const files = { "price.py": "LIMIT = 100\n", "rates.py": "VAT = 20\n", "rates.csv": "vat,20\n" };
      const item = { do: task, check: "grep -q 75 price.py rates.*" };
      const { fixture, result } = await runItem(files, item, () => "LIMIT = 75");
      assertExit(result, 0);
      expect(fixture.readText("price.py")).toBe("LIMIT = 75\n");
    },
  );
});

describe("direct generation", () => {
  test("keeps the user's edit that a rejected submission brought into the file", async () => {
    const userLines = "\r\n\r\nCURRENCY = 'EUR'\r\n";
    const script = ({ prefix }, index, fixture) => {
      if (index === 0) fixture.writeFiles({ "cart.py": CART + userLines });
      return prefix.startsWith("```diff") ? " (((" : sumFrom(index === 0 ? "int()" : 0);
    };
    const { fixture, result } = await runItem(CART_FILES, CART_ITEM, script, { guards: ["! grep -q 'int()' *.py"] });
    assertExit(result, 0, 3);
    expect(fixture.readText("cart.py")).toContain(userLines);
  });

  test("sends no secret in a reply prefix", async () => {
    const secret = "q7Zp2mX9vL4kT8wB";
    const files = {
      ...CART_FILES,
      ".env": `API_KEY=${secret}\n`,
      "cart.py": `KEY = "${secret}"\ndef total(prices): return 1 + sum(prices)\n`,
    };
    const { requests } = await runItem(files, CART_ITEM, () => " (((");
    expect(requests.some(({ prefix }) => prefix.startsWith("```diff"))).toBe(true);
    expect(JSON.stringify(requests)).not.toContain(secret);
  });

  test("does not write the placeholder of a secret into a file", async () => {
    const files = { ".env": "API_KEY=q7Zp2mX9vL4kT8wB\n", "a.ini": "key = q7Zp2mX9vL4kT8wB\n" };
    const item = { do: "Copy a.ini to b.ini.", check: "grep -q key b.ini" };
    const { fixture, result } = await runItem(files, item, ({ prompt }) => /key = .*/.exec(prompt)[0]);
    assertExit(result, 3);
    expect(fixture.hasFile("b.ini")).toBe(false);
  });

  test("discards what a check writes during fault localization, also without bubblewrap", async () => {
    const item = { ...CART_ITEM, check: "python3 test_cart.py || { echo lost > notes.txt; false; }" };
    const files = { ...CART_FILES, "notes.txt": "mine\n" };
    const { fixture, result } = await runItem(files, item, () => sumFrom(0), { flags: ["--no-sandbox"] });
    assertExit(result, 0);
    expect(fixture.readText("notes.txt")).toBe("mine\n");
  });
});

describe("a large or unknown model", () => {
  test("starts with the tool loop, and is shown the code", async () => {
    const { requests } = await runItem(CART_FILES, CART_ITEM, () => "", { parameterCount: 30e9 });
    expect(requests[0].body.tools).toBeDefined();
    expect(requests[0].prompt).toContain("result = 1");
  });

  test("has no code block applied that contains the placeholder of a secret", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: "Settings", items: [{ id: "a", do: "Create b.ini.", check: "grep -q key b.ini" }] });
    await fixture.serveModel(() => ({ text: "```\nkey = [pawl:masked]\n```" }));
    assertExit(await fixture.runWithModel("run", "--max-turns", "1"), 1);
    expect(fixture.model.requests).toHaveLength(1);
    expect(fixture.hasFile("b.ini")).toBe(false);
  });

  const reply = `Try this:\n\`\`\`python\ndef total(prices):\n${sumFrom(0)}\n\`\`\``;
  test("has no code block applied over an edit of the user's that it has not seen", async () => {
    const fixture = new Fixture();
    const edited = CART.replace("= 1", "= 1 * 1");
    fixture.writeFiles(CART_FILES);
    fixture.writePlan({ goal: "A cart", items: [{ id: "a", ...CART_ITEM }] });
    await fixture.serveModel((_request, turn) => {
      if (turn === 0) fixture.writeFiles({ "cart.py": edited });
      return turn === 0 ? finish() : { text: reply };
    });
    assertExit(await fixture.runWithModel("run", "--max-turns", "2"), 1);
    expect(fixture.readText("cart.py")).toBe(edited);
  });

  test.each([
    ["a code block in a text reply is a candidate", () => ({ text: reply })],
    ["direct generation follows a stalled tool loop", () => bash("true")],
  ])("%s", async (_name, script) => {
    const fixture = new Fixture();
    fixture.writeFiles(CART_FILES);
    fixture.writePlan({ goal: "A cart", items: [{ id: "a", ...CART_ITEM }] });
    await fixture.serveModel(script, { prose: () => reply });
    assertExit(await fixture.runWithModel("run", "--max-turns", "10"), 0);
    expect(fixture.readText("cart.py")).toBe(CART.replace("= 1", "= 0"));
  });
});
