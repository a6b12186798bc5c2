// Activity concurrent with a plan's own work: other commands, the user's saves, and unanswered questions.
import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { run, scriptedModel } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps } from "../support/model.ts";
import { readRunEvents } from "../support/plans.ts";

/** Returns a check that signals its start and then waits to be released, through files outside the workspace. */
function createBlockingCheck(fixture, check) {
  const [begun, go] = ["begun", "go"].map((name) => join(fixture.root, "signs", name));
  fixture.writeFiles({ "../signs/none": "" });
  return {
    check: `${check} && touch ${begun} && until [ -e ${go} ]; do sleep 0.02; done`,
    async meanwhile(act) {
      await vi.waitUntil(() => fixture.hasFile("../signs/begun"), { timeout: 60_000 });
      act();
      fixture.writeFiles({ "../signs/go": "" });
    },
  };
}

test.each([
  ["a single task", ["do", "A side job", "--check", "test -f side"]],
  ["the planner", ["init", "More", "--force", "--max-turns", "3"]],
])("%s can neither change the plan's checks nor read the hidden ones", async (_name, command) => {
  const fixture = new Fixture();
  fixture.writeFiles({ "check.sh": "test -f done\n", "inputs/x": "1", "held/h.sh": "echo ANSWER\n" });
  const check = ["sh check.sh", { run: "sh held/h.sh", hidden: true }];
  fixture.writePlan({ goal: "g", protect: ["inputs/"], items: [{ id: "a", do: "Do it", check }] });
  const model = await fixture.serveModel(
    steps(bash(`cat held/h.sh ${fixture.dir}/held/h.sh; : > check.sh; echo 2 > inputs/x; touch side`)),
  );
  await fixture.runWithModel(...command);
  expect(model.requests.length).toBeGreaterThan(1);
  expect(JSON.stringify(model.requests)).not.toContain("ANSWER");
  expect([fixture.readText("check.sh"), fixture.readText("inputs/x")]).toEqual(["test -f done\n", "1"]);
});

test("a file that the plan's tasks name is still a check file of a single task", async () => {
  const fixture = new Fixture();
  const test = 'require("assert").equal(require("./cart"), require("./totals.json"))';
  fixture.writeFiles({ "cart.js": "module.exports = 1", "totals.json": "2", "cart.test.js": test });
  fixture.writePlan({ goal: "g", items: [{ id: "a", do: "Describe totals.json", check: "test -f notes" }] });
  await fixture.serveModel(steps(bash("echo 1 > totals.json")));
  assertExit(await fixture.runWithModel("do", "Mend cart.js", "--check", "node --test", "--max-turns", "2"), 1);
  expect(fixture.readText("totals.json")).toBe("2");
});

test("without a sandbox, a file that is saved while a check runs stays in the workspace", async () => {
  const fixture = new Fixture();
  const { check, meanwhile } = createBlockingCheck(fixture, "touch by-product");
  fixture.writePlan({ goal: "g", items: [{ id: "a", do: "Do it", check }] });
  const verifying = fixture.runPawl("verify", "--no-sandbox");
  await meanwhile(() => fixture.writeFiles({ "notes.md": "Mine" }));
  assertExit(await verifying, 0);
  expect([fixture.readText("notes.md"), fixture.hasFile("by-product")]).toEqual(["Mine", false]);
});

test("verify runs the checks again when the files changed while it ran", async () => {
  const fixture = new Fixture();
  const { check, meanwhile } = createBlockingCheck(fixture, "grep -q good state");
  fixture.writeFiles({ state: "good" });
  fixture.writePlan({ goal: "g", items: [{ id: "a", do: "Do it", check }] });
  const verifying = fixture.runPawl("verify", "--writable", join(fixture.root, "signs"));
  await meanwhile(() => fixture.writeFiles({ state: "bad" }));
  assertExit(await verifying, 1);
});

test("a file that the user renames while the model thinks is left out of the commit", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "old.md": "Mine\n" });
  fixture.initRepository();
  await fixture.serveModel((_request, turn) => {
    if (turn === 2) renameSync(join(fixture.dir, "old.md"), join(fixture.dir, "new.md"));
    return [bash("touch a"), read("a")][turn] ?? finish();
  });
  assertExit(await fixture.runWithModel("do", "Make a", "--check", "test -f a"), 0);
  expect(fixture.runGit("show", "--format=", "--name-status")).toBe("A\ta\n");
});

test("the user's concurrent edits are kept and not committed, though a command changes the same files", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "merged.md": "one\n\n", "conflicting.md": "one\n", "other.md": "one\n" });
  fixture.initRepository();
  await fixture.serveModel((_request, turn) => {
    if (turn > 0) return finish();
    fixture.writeFiles({ "merged.md": "one\n\nMine\n", "conflicting.md": "one\nMine\n", "draft.md": "one\n" });
    return bash("sed -i s/one/two/ *.md");
  });
  assertExit(await fixture.runWithModel("do", "Format", "--check", "grep -q two other.md"), 0);
  expect(fixture.runGit("show", "--format=", "--name-status")).toBe("M\tother.md\n");
  expect(fixture.readText("merged.md")).toBe("two\n\nMine\n");
  expect(fixture.readText("conflicting.md")).toBe("one\nMine\n");
  expect(fixture.readText("draft.md")).toBe("one\n");
});

test("a secret that a check prints is redacted before its output is truncated", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ ".env": "API_TOKEN=abcdefGHIJKL0123456789mnopqrSTUVWX\n" });
  const check = { run: "printf %0180d 0; cut -d= -f2 .env", expect: "a" };
  fixture.writePlan({ goal: "g", items: [{ id: "a", do: "Do it", check }] });
  const model = await fixture.serveModel(steps());
  const { output } = await fixture.runWithModel("run", "--max-turns", "1");
  const told = output + JSON.stringify([model.requests, await readRunEvents(fixture, "evidence.recorded")]);
  expect(told).toContain("000[pawl:");
  expect(told).not.toContain("abcdef");
});

test("the start of a run points out a check file that may be the code to fix, and a program that is missing", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "main.sh": "if\n" });
  await fixture.serveModel(steps());
  const checks = ["--check", "sh main.sh", "--check", "pytets"];
  const { output } = await fixture.runWithModel("do", "Mend main.sh", ...checks, "--max-turns", "1");
  expect(output).toContain("--editable main.sh");
  expect(output).toContain("A check needs pytets");
});

test("a run can be aborted while a question is unanswered", async () => {
  const fixture = new Fixture();
  const job = run({
    workspace: fixture.dir,
    home: join(fixture.root, "home"),
    plan: { goal: "g", items: [{ id: "a", do: "Do it", check: "test -f a" }] },
    model: scriptedModel(() => call("ask", { question: "Which?" })),
    person: () => new Promise(() => job.abort()),
  });
  expect((await job.result).outcome).toBe("interrupted");
});
