import { expect, test } from "vitest";
import { run, scriptedModel, verify } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, steps, write } from "../support/model.ts";

const COUNT_TODOS = "cat src/* | grep -c TODO";

function createFixture() {
  const fixture = new Fixture();
  fixture.writeFiles({ "src/a.txt": "header\nTODO\nTODO\nTODO\nTODO\n" });
  fixture.initRepository();
  return fixture;
}

/** One attempt that leaves `count` TODO lines. */
const createAttempt = (count, header = "header") => ({
  calls: [
    ["write", { path: "src/a.txt", content: `${header}\n${"TODO\n".repeat(count)}` }],
    ["finish", { summary: `Left ${count}` }],
  ],
});
const prependRead = (reply) => ({ calls: [["read", { path: "src/a.txt" }], ...reply.calls] });

async function runMetric(fixture, metric, replies, settings) {
  const prompts = [];
  const script = steps(...replies.map(prependRead));
  const model = scriptedModel((request, turn) => {
    prompts.push(request.messages[0].text);
    return script(request, turn);
  });
  const item = { id: "todos", do: "Resolve TODOs", metric: { run: COUNT_TODOS, direction: "minimize", ...metric } };
  const plan = { goal: "Fewer TODOs", guards: "grep -q header src/a.txt", items: [item] };
  const result = await run({ workspace: fixture.dir, home: fixture.env.PAWL_HOME, plan, model, settings }).result;
  const history = result.items[0].metric.history.map(({ outcome, value }) => `${outcome} ${value}`);
  return { ...result, prompts, history, commitCount: Number(fixture.runGit("rev-list", "--count", "HEAD")) - 1 };
}

test("each improvement is a commit, a worse attempt is discarded, and the target verifies the item", async () => {
  const fixture = createFixture();
  const result = await runMetric(fixture, { target: 0 }, [
    createAttempt(3),
    createAttempt(5),
    createAttempt(1),
    createAttempt(0),
  ]);
  expect(result.history).toEqual(["baseline 4", "kept 3", "discarded 5", "kept 1", "kept 0"]);
  expect(result).toMatchObject({ outcome: "verified", commitCount: 3, items: [{ proof: "metric" }] });
  expect(result.prompts[2]).toMatch(/Left 5: 5, discarded.*It is 3 now/s);
  expect(fixture.runGit("log", "-2", "--format=%s")).toBe(
    "todos (1 → 0): Resolve TODOs\ntodos (3 → 1): Resolve TODOs\n",
  );
  expect(fixture.runGit("status", "--porcelain")).toBe("");
});

test("with no target, a plateau verifies the best tree, and an improvement that breaks a guard is never kept", async () => {
  const fixture = createFixture();
  const result = await runMetric(fixture, {}, [createAttempt(2), createAttempt(0, "broken")]);
  expect(result).toMatchObject({ outcome: "verified", commitCount: 1, items: [{ metric: { baseline: 4, best: 2 } }] });
  expect(fixture.readText("src/a.txt")).toBe("header\nTODO\nTODO\n");

  const locator = { workspace: fixture.dir, home: fixture.env.PAWL_HOME };
  expect((await verify(locator)).outcome).toBe("verified");
  fixture.runGit("checkout", "HEAD~", "--", "src");
  expect((await verify(locator)).outcome).toBe("unfinished");
});

test("the end of its budget does not verify a tree on which the user has since broken a guard", async () => {
  const fixture = createFixture();
  await runMetric(fixture, {}, [createAttempt(2), call("ask", { question: "Continue?" })]);
  fixture.writeFiles({ "src/a.txt": "TODO\n" });
  const result = await runMetric(fixture, {}, [], { maxItemTurns: 2 });
  expect(result.history).toContain("baseline 1");
  expect(result.outcome).toBe("unfinished");
});

test("a missed target keeps the gains and fails the item", async () => {
  const result = await runMetric(createFixture(), { target: 0 }, [createAttempt(2)]);
  expect(result).toMatchObject({ outcome: "unfinished", commitCount: 1, items: [{ state: "failed" }] });
});

test("the end of the budget verifies an item that improved, and discards its unfinished attempt", async () => {
  const fixture = createFixture();
  const result = await runMetric(fixture, {}, [createAttempt(3), write("src/a.txt", "half done\n")], { maxTurns: 2 });
  expect(result).toMatchObject({ outcome: "verified", commitCount: 1 });
  expect(fixture.readText("src/a.txt")).toBe("header\nTODO\nTODO\nTODO\n");
});

test("a resumed run continues from the best value", async () => {
  const fixture = createFixture();
  await runMetric(fixture, { target: 1 }, [createAttempt(3)], { maxTurns: 1 });
  const result = await runMetric(fixture, { target: 1 }, [createAttempt(1)]);
  expect([result.outcome, result.history]).toEqual(["verified", ["baseline 4", "kept 3", "kept 1"]]);
});

test.each([
  ["changes the measuring script", bash("echo 'echo 0' > measure.sh")],
  ["makes the tool stop early", bash("echo 'SyntaxError: TODO' > src/a.txt; echo header >> src/a.txt")],
])("an attempt that %s is not an improvement", async (_name, reply) => {
  const fixture = createFixture();
  fixture.writeFiles({ "measure.sh": `grep Error src/*; ${COUNT_TODOS}\n` });
  const result = await runMetric(fixture, { run: "sh measure.sh" }, [reply, finish()], { maxTurns: 3 });
  expect(result).toMatchObject({ commitCount: 0, items: [{ metric: { best: 4 } }] });
  expect(result.outcome).not.toBe("verified");
});

test("a command that prints no number blocks the item before any request", async () => {
  const result = await runMetric(createFixture(), { run: "no-such-linter | wc -l" }, []);
  expect(result).toMatchObject({ outcome: "needsPerson", reason: expect.stringMatching(/not found/), prompts: [] });
});

test("a model that reports blocked after a gain ends the item as verified", async () => {
  const result = await runMetric(createFixture(), {}, [createAttempt(1), call("blocked", { reason: "No idea left" })]);
  expect([result.outcome, result.prompts.length]).toEqual(["verified", 2]);
});

test("pawl do --maximize stops at --target", async () => {
  const fixture = createFixture();
  await fixture.serveModel(steps(bash("echo 90.5 > score"), finish()));
  fixture.writeFiles({ score: "12\n" });
  assertExit(await fixture.runWithModel("do", "Raise the score", "--maximize", "cat score", "--target", "90"), 0);
});
