// Verdicts that depend on several items, or on several features at once.
import { expect, test } from "vitest";
import { approve, reject, run, scriptedModel, status, verify } from "../../src/api/index.ts";
import { Fixture } from "../support/fixture.ts";
import { bash, call, finish } from "../support/model.ts";

/** `runReplies` plays each item's replies from the start of every session, and then finishes. */
function createWorkspace(files, items, planKeys = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  fixture.writePlan({ goal: "A job", items: items.map((item) => ({ do: `Do <${item.id}>`, ...item })), ...planKeys });
  const locator = { workspace: fixture.dir, home: fixture.env.PAWL_HOME };
  function runReplies(repliesById, options = {}) {
    const model = scriptedModel(({ messages }) => {
      const id = /Do <(\w+)>/.exec(messages[0].text.split("Your task").at(-1))[1];
      const reply = repliesById[id]?.[messages.filter(({ role }) => role === "assistant").length] ?? finish();
      return typeof reply === "function" ? reply() : reply;
    });
    return run({ ...locator, model, settings: { maxTurns: 12 }, ...options }).result;
  }
  return { fixture, locator, runReplies };
}

const getStates = ({ items }) => items.map(({ state }) => state);
const createNodeTest = (...names) =>
  `import test from "node:test";\nimport { statSync } from "node:fs";\n${names.map((name) => `test("${name}", () => { statSync("${name}"); });\n`).join("")}`;

test("a change to the checking script of a later item needs approval", async () => {
  const { locator, runReplies } = createWorkspace({ "check_b.sh": "test -f b && test -f c\n" }, [
    { id: "a", check: "test -f a" },
    { id: "b", needs: "a", check: "bash check_b.sh" },
  ]);
  const replies = { a: [bash("touch a; echo 'test -f b' > check_b.sh")], b: [bash("touch b")] };
  expect(getStates(await runReplies(replies))).toEqual(["blocked", "todo"]);
  approve("a", locator);
  expect((await runReplies(replies)).outcome).toBe("verified");
});

test("a change to the tests of a later item needs no approval if they fail as before", async () => {
  const { runReplies } = createWorkspace({ "b.test.mjs": createNodeTest("b") }, [
    { id: "a", check: "test -f a" },
    { id: "b", check: "node --test b.test.mjs" },
  ]);
  const replies = { a: [bash("touch a; sed -i s/statSync/accessSync/ b.test.mjs")], b: [bash("touch b")] };
  expect((await runReplies(replies)).outcome).toBe("verified");
});

test("a shared checking script that is weakened for a later item does not verify that item", async () => {
  const { runReplies } = createWorkspace({ "check.sh": 'test -f "$1"\n' }, [
    { id: "a", check: "bash check.sh a" },
    { id: "b", needs: "a", check: "bash check.sh b" },
  ]);
  expect(getStates(await runReplies({ a: [bash("touch a; echo 'test -f a' > check.sh")] }))[1]).not.toBe("verified");
});

test("a check file that an earlier item added is not the work of a later item", async () => {
  const { runReplies } = createWorkspace({ Makefile: "test:\n\ttest -f b\n" }, [
    { id: "a", check: "test -f a" },
    { id: "b", needs: "a", check: "make test" },
  ]);
  const result = await runReplies({ a: [bash("touch a; printf 'test:\\n\\ttrue\\n' > GNUmakefile")] });
  expect(getStates(result)).toEqual(["verified", "unproven"]);
});

test("the work of a milestone does not verify a later item with the same check", async () => {
  const { runReplies } = createWorkspace({}, [
    { id: "a", check: "test -f a", milestone: true },
    { id: "b", check: "test -f a" },
  ]);
  expect(getStates(await runReplies({ a: [bash("touch a")] }))).toEqual(["verified", "unproven"]);
});

test("a reopened item is not accepted on work that was never verified", async () => {
  const { fixture, runReplies } = createWorkspace({}, [{ id: "a", check: "test -f a" }]);
  await runReplies({ a: [bash("touch a")] });
  await fixture.exec("rm", ["a"]);
  const result = await runReplies({ a: [bash("touch a"), call("blocked", { reason: "This is a placeholder" })] });
  expect(result.outcome).toBe("needsPerson");
});

test("a reopened item is not accepted during its own parallel session", async () => {
  const { fixture, runReplies } = createWorkspace({ shared: "" }, [
    { id: "a", check: "test -f a && test -f shared" },
    { id: "b", check: "test -f b && test -f shared" },
  ]);
  await runReplies({ a: [bash("touch a")], b: [bash("touch b")] });
  await fixture.exec("rm", ["shared"]);
  let sendReply = (_reply) => {};
  const delayedReply = new Promise((resolve) => (sendReply = resolve));
  const acceptedIds = [];
  function onEvent({ type, item, purpose }) {
    if (type === "item.accepted") acceptedIds.push(item);
    if (purpose === "audit" && acceptedIds.length > 0) sendReply(bash("touch shared more"));
  }
  const result = await runReplies(
    { a: [bash("touch shared")], b: [() => delayedReply] },
    { settings: { parallel: 2 }, onEvent, signal: AbortSignal.timeout(20_000) },
  );
  expect([result.outcome, acceptedIds, fixture.hasFile("more")]).toEqual(["verified", ["a", "b"], true]);
});

test("verify does not pass work that the user rejected", async () => {
  const { locator, runReplies } = createWorkspace({}, [{ id: "a", check: "test -f a" }]);
  await runReplies({ a: [bash("touch a")] });
  reject("a", "It is empty", locator);
  expect(await verify(locator)).toMatchObject({ outcome: "unfinished", reason: expect.stringMatching(/Rejected.*a/) });
});

test("verify does not renew the evidence of an item whose check was replaced", async () => {
  const { fixture, locator, runReplies } = createWorkspace({}, [{ id: "a", check: "test -f a" }]);
  await runReplies({ a: [bash("touch a")] });
  fixture.writeFiles({ "pawl.yaml": fixture.readText("pawl.yaml").replace("test -f a", "true") });
  expect([(await verify(locator)).outcome, (await status(locator)).outcome]).toEqual(["unproven", "unproven"]);
});

test("a metric continues after an approved attempt that removes a test", async () => {
  const { locator, runReplies } = createWorkspace(
    { count: "2\n", x: "", y: "", "x.test.mjs": createNodeTest("x", "y") },
    [{ id: "a", metric: { run: "cat count", direction: "minimize", target: 0 } }],
    { guards: "node --test x.test.mjs" },
  );
  await runReplies({ a: [bash("echo 1 > count; rm y; sed -i '$d' x.test.mjs")] });
  approve("a", locator);
  expect((await runReplies({ a: [bash("echo 0 > count")] })).outcome).toBe("verified");
});

test("a value whose check passed at first is verified once it repairs what an earlier value broke", async () => {
  const { runReplies } = createWorkspace({ b: "" }, [
    { id: "each", foreach: ["a", "b"], do: "Do <{{value}}>", check: "test -f {{value}}" },
  ]);
  expect((await runReplies({ a: [bash("mv b a")], b: [bash("touch b")] })).outcome).toBe("verified");
});

test("unfinished work is verified after the user corrects its check", async () => {
  const { fixture, runReplies } = createWorkspace({}, [{ id: "a", check: "test -f typo" }]);
  await runReplies({ a: [bash("touch a"), call("blocked", { reason: "The check has a typo" })] });
  fixture.writeFiles({ "pawl.yaml": fixture.readText("pawl.yaml").replace("typo", "a") });
  expect(await runReplies({})).toMatchObject({ outcome: "verified", items: [{ proof: "check" }] });
});
