import { join } from "node:path";
import { expect, test } from "vitest";
import { initPlan } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { call, steps, write } from "../support/model.ts";

const PYTHON_PROJECT = {
  "src/shop/__init__.py": "",
  "src/shop/calc.py": "def double(value):\n    return value * 2\n",
  "tests/test_calc.py": `import unittest
from shop.calc import double

class CalcTest(unittest.TestCase):
    def test_double(self):
        self.assertEqual(double(2), 4)
`,
};

/** Plans `goal` with a 3B model that supports prefill and gives `replies` in order, repeating the last. */
async function planWithSmallModel(goal, files, replies) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  const requests = [];
  const model = {
    info: { name: "small", provider: "test", window: 8192, parameterCount: 3e9, supportsPrefill: true },
    countTokens: async () => 100,
    async complete(request) {
      const text = replies[requests.push(request) - 1] ?? replies.at(-1);
      const usage = { input: 1, cached: 0, output: 1, cost: 0 };
      return { message: { role: "assistant", text, calls: [] }, ending: "complete", usage };
    },
  };
  const options = { workspace: fixture.dir, home: join(fixture.root, "state"), ownSettingsOnly: true };
  return { fixture, requests, ...(await initPlan({ ...options, goal, model })) };
}

test("a small model writes only the assertions, and the passing suite becomes a guard", async () => {
  const { fixture, plan, requests } = await planWithSmallModel("Add triple() to calc.py", PYTHON_PROJECT, [
    " feature",
    " True\ndef triple(value): return 1\nassert triple(1) == 3",
    " double(1) == 2",
    ' triple(0) == 0\ndef test_triple():\n    assert triple(2) == 6\nprint("done")',
  ]);
  expect(requests.flatMap(({ tools }) => tools)).toEqual([]);
  expect(plan.guards).toEqual([{ run: expect.stringMatching(/^PYTHONPATH=src .*(pytest|unittest)/) }]);
  const [{ run, expect: closingLine }] = plan.items[0].checks;
  assertExit(await fixture.exec("bash", ["-c", run]), 1);
  fixture.writeFiles({ "src/shop/calc.py": "def triple(value):\n    return value * 3\n" });
  expect((await fixture.exec("bash", ["-c", run])).output).toBe(`${closingLine}\n`);
});

test("a small model's classification yields a metric or a foreach item", async () => {
  const files = { "docs/a.txt": "TODO", "docs/b.txt": "TODO" };
  const metric = await planWithSmallModel("Reduce the TODOs", files, [" minimize cat docs/* | grep -c TODO"]);
  expect(metric.plan.items).toMatchObject([{ checks: [{ metric: { direction: "minimize" } }] }]);
  const foreach = await planWithSmallModel("Remove the TODO from each document", files, [
    " foreach docs/*.txt",
    ' path.write_text("") and False',
    ' "TODO" not in path.read_text()',
  ]);
  expect(foreach.plan.items).toMatchObject([{ foreach: "docs/*.txt" }]);
  expect(foreach.fixture.readText(foreach.files[0])).toContain('assert "TODO" not in');
});

test("invalid foreach and metric items are reported to a model that uses tools", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "a.txt": "x" });
  const createItems = (foreach, minimize) => [
    call("item", { id: "each", do: "Copy {{value}}", foreach, check: "test -f {{stem}}.out" }),
    call("item", { id: "size", do: "Shorten a.txt", minimize }),
    call("finish", { summary: "" }),
  ];
  const model = await fixture.serveModel(
    steps(...createItems("*.md", "cat a.txt"), ...createItems("*.txt", "wc -c < a.txt")),
  );
  assertExit(await fixture.runWithModel("init", "Copy and shorten"), 0);
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/matches no file.*must print a number/);
});

test("the dependencies and criteria of a task list are added to the model's items", async () => {
  const fixture = new Fixture();
  const tasks = [
    { id: 1, title: "Write a.txt", testStrategy: "It has one line" },
    { id: 2, title: "Write b.txt", dependencies: [1] },
  ];
  fixture.writeFiles({ "tasks.json": JSON.stringify({ tasks }) });
  const items = ["a", "b"].map((id) => ({ id, do: `Write ${id}.txt`, check: `test -f ${id}.txt` }));
  await fixture.serveModel(steps(write("pawl.yaml", JSON.stringify({ goal: "Write", items }))));
  const result = await fixture.runWithModel("init", "tasks.json");
  assertExit(result, 0);
  expect(result.output).toContain("2 to plan");
  expect(fixture.readText("pawl.yaml")).toMatch(/- It has one line.*id: b.*needs:\s+- a/s);
});
