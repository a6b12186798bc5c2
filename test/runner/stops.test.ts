import { describe, expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import {
  fileItem,
  getRequestItem,
  getTaskPrompt,
  lastText,
  perItem,
  readRunEvents,
  readRunStatus,
  sessionStarts,
  turnInSession,
} from "../support/plans.ts";

function createFixture(files = {}) {
  const fixture = new Fixture();
  fixture.writeFiles(files);
  fixture.writePlan({ goal: "One file", items: [fileItem("a")] });
  return fixture;
}

const repeatReply = (count, reply) => Array.from({ length: count }, (_, index) => reply(index));
const cycleReplies =
  (...replies) =>
  (_request, turn) =>
    replies[turn % replies.length];
const getStrategies = async (fixture) => (await readRunEvents(fixture, "ladder.climbed")).map(({ rung }) => rung);

describe("slow work that makes progress is not interrupted", () => {
  test.each([
    ["appending to one file", repeatReply(70, () => bash("echo line >> log.txt"))],
    ["filling a new directory", repeatReply(70, (index) => write(`new/${index}.txt`, "same"))],
    ["reading new files", repeatReply(70, (index) => read(`old/${index}.txt`))],
    ["polling a slow job", repeatReply(20, () => bash("sleep 0.01; echo still running"))],
  ])("%s", async (_name, replies) => {
    const fixture = createFixture(Object.fromEntries(repeatReply(70, (index) => [`old/${index}.txt`, "same"])));
    const model = await fixture.serveModel(steps(...replies, write("a.txt", "a\n")));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(model.requests).toHaveLength(replies.length + 2);
    expect(JSON.stringify(model.requests.at(-1))).not.toContain("[Pawl]");
  });

  test("a better score with each rejected finish", async () => {
    const fixture = new Fixture();
    fixture.writePlan({
      goal: "Lines",
      items: [{ id: "a", do: "Add lines", check: { run: "wc -l < a.txt", expect: 25 } }],
    });
    const model = await fixture.serveModel(cycleReplies(bash("echo line >> a.txt"), finish()));
    assertExit(await fixture.runWithModel("run"), 0);
    expect(model.requests).toHaveLength(50);
  });
});

describe("a looping model is warned, and parked within 60 requests of its last progress", () => {
  test.each([
    ["the same call", cycleReplies(read("x.txt"))],
    ["a cycle of three", cycleReplies(read("x.txt"), bash("ls"), call("grep", { pattern: "x" }))],
    ["a file toggled back and forth", cycleReplies(bash("echo 1 > t"), bash("echo 2 > t"))],
    ["errors in a row", (_request, turn) => read(`missing-${turn}`)],
    // The first failures of a session count as progress, so this takes five sessions of 11 turns, four handoffs, and
    // one request for direct generation after each stall.
    ["failing commands in a row", (_request, turn) => bash(`cat missing-${turn}`), 64],
    ["notes and nothing else", (_request, turn) => call("note", { text: `Thought ${turn}` })],
    ["output in which only the time changes", cycleReplies(bash("date +%T.%N"))],
    ["narration", cycleReplies({ text: "I will now write the file." })],
    ["reasoning alone", cycleReplies({ reasoning: "Let me think." })],
  ])("%s", async (_name, script, maxRequests = 62) => {
    const fixture = createFixture({ "x.txt": "x" });
    const model = await fixture.serveModel(script);
    assertExit(await fixture.runWithModel("run"), 1);
    expect(await fixture.getItemStates()).toEqual({ a: "failed" });
    expect(model.requests.length).toBeLessThanOrEqual(maxRequests);
    const firstSession = model.requests.slice(0, model.requests.indexOf(sessionStarts(model)[1]));
    const lastTurn = firstSession.findLast((request) => request.tool_choice !== "none" && request.tools);
    expect(JSON.stringify(lastTurn)).toContain("[Pawl]");

    const requests = model.requests.length;
    assertExit(await fixture.runWithModel("run"), 1);
    expect(model.requests).toHaveLength(requests);
  });

  test("finished work that was never submitted is verified when the model stalls", async () => {
    const fixture = createFixture();
    await fixture.serveModel((_request, turn) => (turn === 0 ? write("a.txt", "a\n") : { text: "All done!" }));
    assertExit(await fixture.runWithModel("run"), 0);
  });
});

describe("the recovery policy", () => {
  test("applies its strategies in order, and skips escalation without a model", async () => {
    const fixture = createFixture();
    const model = await fixture.serveModel(perItem({ a: [write("wrong.txt", "x")] }));
    assertExit(await fixture.runWithModel("run"), 1);
    expect(await getStrategies(fixture)).toEqual(["error", "hint", "retry", "split", "person"]);
    expect(lastText(model.requests[3])).toContain("Hint:");
    expect(getTaskPrompt(sessionStarts(model)[1])).toMatch(/rolled back[\s\S]*grep -qx a/);
    expect(getTaskPrompt(sessionStarts(model)[1])).not.toContain("wrong.txt");
  });

  test("escalates before it parks the item", async () => {
    const fixture = createFixture();
    const strong = perItem({ a: [write("a.txt", "a\n")] });
    await fixture.serveModel((request) => (request.model === "strong" ? strong(request) : finish()));
    assertExit(await fixture.runWithModel("run", "--escalate-to", "strong"), 0);
    expect(await getStrategies(fixture)).toEqual(["error", "hint", "retry", "split", "escalate"]);
  });

  test("continues with the other items when the escalation model is unreachable", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: "Two", items: [fileItem("a"), fileItem("b")] });
    const closedServer = await fixture.serveModel(steps());
    await fixture.serveModel(perItem({ b: [write("b.txt", "b\n")] }));
    closedServer.close();
    fixture.writeFiles({ "../config/pawl/settings.yaml": `models: { strong: { baseUrl: "${closedServer.url}" } }` });
    assertExit(await fixture.runWithModel("run", "--escalate-to", "strong"), 1);
    expect(await fixture.getItemStates()).toEqual({ a: "failed", b: "verified" });
  });

  test("runs a split item step by step, and its own check still decides", async () => {
    const fixture = createFixture();
    const steps = { Draft: write("draft.txt", "a\n"), Publish: bash("mv draft.txt a.txt") };
    const script = (request) =>
      perItem({ a: [steps[/call finish: (\w+)/.exec(getTaskPrompt(request))?.[1]]] })(request);
    await fixture.serveModel(script, { prose: () => "1. Draft it\n2. Publish it" });
    assertExit(await fixture.runWithModel("run"), 0);
    expect(await readRunEvents(fixture, "step.finished")).toHaveLength(1);
  });
});

describe("budgets", () => {
  test("count across restarts, warn near the end, and can be raised", async () => {
    const fixture = createFixture();
    const model = await fixture.serveModel(
      steps(...repeatReply(12, (index) => bash(`echo ${index}`)), write("a.txt", "a\n")),
    );
    const first = await fixture.runWithModel("run", "--max-turns", "10");
    assertExit(first, 1);
    expect(first.output).toContain("--max-turns");
    expect(lastText(model.requests[8])).toContain("nearly used up");
    assertExit(await fixture.runWithModel("run", "--max-turns", "10"), 1);
    expect(model.requests).toHaveLength(10);
    assertExit(await fixture.runWithModel("run", "--max-turns", "20"), 0);
  });

  test("of an item park it, and the other items continue", async () => {
    const fixture = new Fixture();
    fixture.writePlan({ goal: "Two", items: [fileItem("a"), fileItem("b")] });
    await fixture.serveModel(
      perItem({ a: repeatReply(9, (index) => bash(`echo ${index}`)), b: [write("b.txt", "b\n")] }),
    );
    assertExit(await fixture.runWithModel("run", "--max-item-turns", "4"), 1);
    expect((await readRunStatus(fixture)).items).toMatchObject([{ state: "failed", turns: 4 }, { state: "verified" }]);
  });

  test("of time interrupt a running command", async () => {
    const fixture = createFixture();
    await fixture.serveModel(steps(bash("sleep 1000")));
    const result = await fixture.runWithModel("run", "--max-time", "2s");
    assertExit(result, 1);
    expect(result.output).toContain("--max-time");
  });
});

describe("user input", () => {
  test("a question parks its item until the reply, which the model then sees", async () => {
    const fixture = createFixture();
    const model = await fixture.serveModel(
      steps(call("ask", { question: "Which rate?", choices: ["low", "high"] }), write("a.txt", "a\n")),
    );
    assertExit(await fixture.runWithModel("run"), 3);
    assertExit(await fixture.runWithModel("run"), 3);
    expect((await readRunStatus(fixture)).waiting).toMatchObject([{ text: "Which rate?" }]);
    assertExit(await fixture.runPawl("reply", "2"), 0);
    assertExit(await fixture.runWithModel("run"), 0);
    expect(getTaskPrompt(model.requests[1])).toContain("Which rate? Answer: high");
    assertExit(await fixture.runPawl("reply", "again"), 2);
  });

  test("steering reaches a live run at its next turn, and stop ends it", async () => {
    const fixture = createFixture();
    const model = await fixture.serveModel(async (_request, turn) => {
      await (turn === 0 ? fixture.runPawl("steer", "Use British spelling") : fixture.runPawl("stop"));
      return bash(turn === 0 ? "true" : "sleep 1000");
    });
    assertExit(await fixture.runWithModel("run"), 130);
    expect(lastText(model.requests[1])).toBe("Use British spelling");
  });

  test("a policy stop is not retried without a reply", async () => {
    const fixture = createFixture();
    const model = await fixture.serveModel(() => ({
      status: 403,
      body: { error: { code: "misalignment_policy_violation", message: "Stopped" } },
    }));
    assertExit(await fixture.runWithModel("run"), 3);
    assertExit(await fixture.runWithModel("run"), 3);
    expect(model.requests).toHaveLength(1);
  });
});

test("a hard item does not use up the budget before the others are tried, and its rollback keeps their work", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "shared.txt": "start\n" });
  const easy = ["b", "c", "d", "e", "f"].map((id) => fileItem(id));
  fixture.writePlan({ goal: "Files", items: [{ id: "hard", do: "Do the impossible", check: "false" }, ...easy] });
  const model = await fixture.serveModel((request) => {
    const id = getRequestItem(request);
    if (id === "hard") return bash(fixture.hasFile("f.txt") ? "echo junk > shared.txt" : "true");
    return turnInSession(request) === 0 ? bash(`echo ${id} | tee ${id}.txt > shared.txt`) : finish();
  });
  assertExit(await fixture.runWithModel("run", "--max-turns", "42"), 1);
  expect(sessionStarts(model).map(getRequestItem).slice(0, 7)).toEqual(["hard", "b", "c", "d", "e", "f", "hard"]);
  const notices = (await readRunEvents(fixture, "notice")).map(({ text }) => text);
  expect(notices.join()).toContain("to try another way");
  const starts = await readRunEvents(fixture, "session.started");
  expect(starts.at(-1).snapshot).toBe(starts[6].snapshot);
});
