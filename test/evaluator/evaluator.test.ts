import { expect, test } from "vitest";
import { run, scriptedModel } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import { fileItem, lastText, turnInSession } from "../support/plans.ts";

const verdict = (verdict, reasons = "as the rubric asks") => call("verdict", { verdict, reasons });
const isReview = (request) => request.tools.some((tool) => tool.function.name === "verdict");

/** One server plays both parts. The worker's replies are counted apart from the reviewer's. */
async function reviewed(worker, reviewer, { item = {}, files = {}, window = 8192 } = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  fixture.writePlan({ goal: "Write", items: [fileItem("a", { rubric: "It is signed", ...item })] });
  let turn = 0;
  await fixture.serveModel((request) => (isReview(request) ? reviewer(request) : worker(request, turn++)), { window });
  return Object.assign(fixture, { reviews: () => fixture.model.requests.filter(isReview) });
}

const writesA = steps(write("a.txt", "a\n"));
const wantsSignature = (request) =>
  lastText(request).includes("+signed") ? verdict("pass") : verdict("fail", "The signature is missing.");

test("a veto goes back to the worker with its reasons, and fixed work passes", async () => {
  const fixture = await reviewed(steps(write("a.txt", "a\n"), finish(), write("a.txt", "a\nsigned\n")), wantsSignature);
  const result = await fixture.runWithModel("run", "--json", "--evaluator-model", "critic");
  assertExit(result, 0);
  expect(fixture.model.requests.map(lastText).join()).toContain("The signature is missing.");
  expect(fixture.reviews().map(({ model }) => model)).toEqual(["critic", "critic"]);
  expect(result.stdout.match(/"turn.ended"/g)).toHaveLength(6);
});

test("it reads the files, but not the transcript, the summary or a hidden check, and cannot write", async () => {
  const looks = [read("held/check.sh"), call("grep", { pattern: "zebra" }), write("b.txt", "b"), read("notes.txt")];
  const fixture = await reviewed(
    steps(bash("echo private-thought"), write("a.txt", "a\n")),
    (request) => looks[turnInSession(request)] ?? verdict("pass"),
    {
      item: { check: { run: "sh held/check.sh", hidden: true } },
      files: { "held/check.sh": "grep -q a a.txt # zebra-answer\n", "notes.txt": "plain-notes\n" },
    },
  );
  assertExit(await fixture.runWithModel("run"), 0);
  const seen = JSON.stringify(fixture.reviews());
  expect(seen).toContain("plain-notes");
  expect(seen).not.toMatch(/private-thought|everything passes|zebra-answer/);
  expect(fixture.hasFile("b.txt")).toBe(false);
});

test("it is not asked about work whose check fails", async () => {
  const fixture = await reviewed(steps(), () => verdict("pass"));
  assertExit(await fixture.runWithModel("run", "--max-turns", "3"), 1);
  expect(fixture.reviews()).toEqual([]);
});

test("the same files cannot be handed in until a reviewer nods, even after a restart", async () => {
  let reviews = 0;
  const fixture = await reviewed(writesA, () => verdict(reviews++ === 0 ? "fail" : "pass"));
  assertExit(await fixture.runWithModel("run", "--max-turns", "4"), 1);
  assertExit(await fixture.runWithModel("run", "--max-turns", "8"), 1);
  expect(reviews).toBe(1);
  assertExit(await fixture.runPawl("verify"), 4);
});

test.each([
  ["prose", { text: "Looks good, pass." }],
  ["nonsense", verdict("probably")],
  ["both verdicts", { calls: [...verdict("pass").calls, ...verdict("fail").calls] }],
])("%s is no pass, and costs the worker no attempt", async (_name, reply) => {
  const fixture = await reviewed(writesA, () => reply);
  const result = await fixture.runWithModel("run", "--json");
  assertExit(result, 3);
  expect(result.output).toContain("gave no verdict");
  expect(result.stdout).not.toContain("ladder.climbed");
  expect(fixture.readText("a.txt")).toBe("a\n");
});

test("an outage ends the run as one, and the next run gets its verdict", async () => {
  let reply = { status: 401, body: { error: { message: "bad key" } } };
  const fixture = await reviewed(writesA, () => reply);
  const result = await fixture.runWithModel("run", "--json");
  assertExit(result, 5);
  expect(result.stdout).not.toContain("item.rejected");
  reply = verdict("pass");
  assertExit(await fixture.runWithModel("run"), 0);
});

test("its turns come out of the budget", async () => {
  const fixture = await reviewed(writesA, () => read("a.txt"));
  assertExit(await fixture.runWithModel("run", "--max-turns", "4"), 1);
  expect(fixture.model.requests).toHaveLength(4);
});

test("a reopened item that was worked on again needs a new verdict", async () => {
  const fixture = await reviewed(
    steps(write("a.txt", "a\nsigned\n"), finish(), bash("echo a > a.txt")),
    wantsSignature,
  );
  assertExit(await fixture.runWithModel("run"), 0);
  fixture.writeFiles({ "a.txt": "broken\n" });
  assertExit(await fixture.runWithModel("run"), 1);
});

test("a huge diff fits a small window, with the short file still in it", async () => {
  const fixture = await reviewed(steps(bash("seq 50000 > 0.txt; printf 'a\\nsigned\\n' > a.txt")), wantsSignature, {
    window: 4096,
  });
  assertExit(await fixture.runWithModel("run"), 0);
  expect(fixture.model.overflows).toBe(0);
});

test("an outside agent with no model to evaluate is refused before it starts", async () => {
  const fixture = await reviewed(writesA, () => verdict("pass"));
  const agent = ["run", "--agent-command", "echo a > a.txt"];
  const refused = await fixture.runPawl(...agent);
  assertExit(refused, 2);
  expect(refused.output).toContain("--evaluator-model");
  expect(fixture.hasFile("a.txt")).toBe(false);
  assertExit(await fixture.runWithModel(...agent), 0);
  expect(fixture.reviews()).toHaveLength(1);
});

test.each([true, false])("images are attached only for a model with vision (%s)", async (vision) => {
  const fixture = new Fixture();
  const openings = [];
  const evaluatorModel = scriptedModel(({ messages }) => {
    openings.push(messages[0]);
    return verdict("pass");
  });
  evaluatorModel.info.vision = vision;
  const { outcome } = await run({
    workspace: fixture.dir,
    home: fixture.env.PAWL_HOME,
    plan: { goal: "Draw", items: [fileItem("a", { rubric: "The chart is legible" })] },
    model: scriptedModel(steps(bash("echo a > a.txt; printf '\\x89PNG\\0' > chart.png"))),
    evaluatorModel,
  }).result;
  expect(outcome).toBe("verified");
  expect(openings[0].images).toEqual(vision ? [{ mediaType: "image/png", base64: "iVBORwA=" }] : undefined);
  expect(openings[0].text.includes("cannot see: chart.png")).toBe(!vision);
});

test("a reopened item's vetoed work is not accepted when the run resumes", async () => {
  const replies = steps(
    write("a.txt", "a\nsigned\n"),
    finish(),
    bash("echo a > a.txt"),
    finish(),
    ...Array(2).fill(call("blocked", { reason: "Cannot sign" })),
  );
  const fixture = await reviewed(replies, wantsSignature);
  assertExit(await fixture.runWithModel("run"), 0);
  fixture.writeFiles({ "a.txt": "broken\n" });
  assertExit(await fixture.runWithModel("run"), 3);
  assertExit(await fixture.runWithModel("run"), 3);
});

test("a later item answers to an earlier rubric, if it changes that item's files", async () => {
  const later = [
    bash("echo b > b.txt"),
    finish(),
    bash("echo c > c.txt; echo a > a.txt"),
    finish(),
    bash("echo signed again >> a.txt"),
  ];
  const fixture = await reviewed(steps(write("a.txt", "a\nsigned\n"), finish(), ...later), wantsSignature);
  fixture.writePlan({
    goal: "Write",
    items: [fileItem("a", { rubric: "It is signed" }), fileItem("b"), fileItem("c")],
  });
  assertExit(await fixture.runWithModel("run"), 0);
  expect(fixture.model.requests.map(lastText).join()).toContain('The earlier item "a" must still meet its rubric');
  expect(fixture.readText("a.txt")).toContain("signed again");
  expect(fixture.reviews()).toHaveLength(3);
});
