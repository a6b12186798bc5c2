import { expect, test } from "vitest";
import { run, scriptedModel, verify } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, write } from "../support/model.ts";

const copyItem = {
  id: "copy",
  foreach: "docs/*.txt",
  do: "Copy <{{value}}> to out/{{stem}}",
  check: 'cmp {{value}} "out/{{stem}}"',
};

function createFixture(names) {
  const fixture = new Fixture();
  fixture.writeFiles(Object.fromEntries(names.map((name) => [`docs/${name}.txt`, `text of ${name}\n`])));
  return fixture;
}

/** Runs `items` with a model that copies each document, unless `overrides` has other replies for the task. */
async function runItems(fixture, items, { overrides = {}, settings } = {}) {
  const startedTasks = [];
  const events = [];
  const model = scriptedModel(({ messages }) => {
    const name = /<(?:docs\/)?(.*?)(?:\.txt)?>/.exec(messages[0].text.split("Your task").at(-1))[1];
    const turn = messages.filter(({ role }) => role === "assistant").length;
    if (turn === 0) startedTasks.push(name);
    return (overrides[name] ?? [write(`out/${name}`, `text of ${name}\n`)])[turn] ?? finish();
  });
  fixture.writePlan({ goal: "Copies", items });
  const locator = { workspace: fixture.dir, home: fixture.env.PAWL_HOME };
  const result = await run({ ...locator, model, settings, onEvent: (event) => events.push(event) }).result;
  return { ...result, startedTasks, events };
}

test.each([1, 2])("each value is an item and a commit, whatever its name (parallel %i)", async (parallel) => {
  const names = ["a b", "it's $(touch x)", "n2", "n10"];
  const fixture = createFixture(names);
  fixture.initRepository();
  const { outcome, items, foreach } = await runItems(fixture, [copyItem], { settings: { parallel } });
  expect(outcome).toBe("verified");
  expect(items.map(({ parent, value }) => [parent, value])).toEqual(names.map((name) => ["copy", `docs/${name}.txt`]));
  expect(foreach).toMatchObject([{ id: "copy", total: 4, counts: { verified: 4 } }]);
  expect(fixture.runGit("rev-list", "--count", "HEAD")).toBe("5\n");
});

test("a failure parks one value and its dependents, and a resumed run redoes only that value", async () => {
  const fixture = createFixture(["a", "b", "c"]);
  const items = [copyItem, { id: "last", needs: "copy", do: "Write <last>", check: "test -s out/last" }];
  const first = await runItems(fixture, items, { overrides: { b: [call("blocked", { reason: "Unreadable" })] } });
  expect(first.items.map(({ state }) => state)).toEqual(["verified", "blocked", "verified", "todo"]);

  fixture.writeFiles({ "docs/late.txt": "added after the values were fixed\n" });
  const second = await runItems(fixture, items);
  expect([second.outcome, second.startedTasks]).toEqual(["verified", ["b", "last"]]);
});

test("values are listed when the item becomes ready, and those that already pass cost no request", async () => {
  const fixture = createFixture(["a"]);
  fixture.writeFiles({ "out/a": "text of a\n" });
  const { outcome, startedTasks } = await runItems(
    fixture,
    [
      { id: "add", do: "Write <add>", check: "test -s docs/b.txt" },
      { ...copyItem, needs: "add", foreach: { run: "echo warning >&2; ls docs/*" } },
    ],
    { overrides: { add: [write("docs/b.txt", "text of b\n")] } },
  );
  expect([outcome, startedTasks]).toEqual(["verified", ["add", "b"]]);
});

test("a check that passes for every value verifies none", async () => {
  const { outcome } = await runItems(createFixture(["a", "b"]), [{ ...copyItem, check: "test -s {{value}}" }]);
  expect(outcome).toBe("unproven");
});

test.each([
  ["doc/*.txt", /matches no file/],
  [{ run: "echo docs/a.txt; echo broken >&2; exit 2" }, /exited with 2.*broken/],
])("the item is blocked if %j gives no usable values", async (foreach, reason) => {
  const result = await runItems(createFixture(["a"]), [{ ...copyItem, foreach }]);
  expect(result).toMatchObject({ outcome: "needsPerson", reason: expect.stringMatching(reason), startedTasks: [] });
});

test("verify checks every value in a clone that has no run", async () => {
  const fixture = createFixture(["a", "b"]);
  fixture.writeFiles({ "out/a": "text of a\n" });
  fixture.writePlan({ goal: "Copies", items: [copyItem] });
  const result = await verify({ workspace: fixture.dir, home: fixture.env.PAWL_HOME });
  expect(result).toMatchObject({ outcome: "unfinished", reason: "Failing: copy:docs/b.txt." });
});

test("a batch of regression checks names the value that broke an earlier one, which is then redone", async () => {
  const names = Array.from({ length: 14 }, (_, index) => `d${index}`);
  const fixture = createFixture(names);
  const check = "cmp {{value}} out/{{stem}} && { test {{stem}} != d1 || test ! -e lock; }";
  const overrides = {
    d11: [bash("cp docs/d11.txt out/d11; touch lock")],
    d1: [bash("cp docs/d1.txt out/d1; rm -f lock")],
  };
  const { outcome, events } = await runItems(fixture, [{ ...copyItem, check }], { overrides });
  expect(events.filter(({ type }) => type === "item.reopened")).toMatchObject([
    { item: "copy:docs/d1.txt", culprit: "copy:docs/d11.txt" },
  ]);
  expect([outcome, fixture.hasFile("lock")]).toEqual(["verified", false]);
});

test("pawl do --foreach gives every value the same prompt prefix and its own file", async () => {
  const fixture = createFixture(["a", "b"]);
  const model = await fixture.serveModel((_request, turn) =>
    turn % 2 ? finish() : write(`${"ab"[turn / 2]}.out`, "x"),
  );
  const args = ["do", "Summarize {{value}}", "--foreach", "docs/*", "--check", "test -s {{stem}}.out"];
  assertExit(await fixture.runWithModel(...args), 0);
  const [first, second] = model.requests
    .filter(({ messages }) => messages.length === 2)
    .map(({ messages }) => messages);
  expect(second[0]).toEqual(first[0]);
  expect(second[1].content).toContain("text of b");
});
