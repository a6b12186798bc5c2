// Guidance, answers and plan changes that arrive after the work has started.
import { join } from "node:path";
import { expect, test } from "vitest";
import { createNodeServer, MISBEHAVING_SERVER } from "../mcp/servers.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, steps, write } from "../support/model.ts";
import { fileItem, getRequestItem, getTaskPrompt, lastText, readRunStatus, turnInSession } from "../support/plans.ts";

const createPlan = (...items) => ({ goal: "Write", items });
const rewordTask = (fixture) => fixture.writePlan(createPlan(fileItem("a", { do: "Write it in French" })));

test.each([
  ["a steer", (fixture) => fixture.runPawl("steer", "Write it in French")],
  ["a reworded task", rewordTask],
  ["a new rule", (fixture) => fixture.writePlan({ ...createPlan(fileItem("a")), rules: ["Write it in French"] })],
])("%s during the last turn reaches the model before the item is accepted", async (_name, sendUpdate) => {
  const fixture = new Fixture();
  fixture.writePlan(createPlan(fileItem("a")));
  await fixture.serveModel(async (request, turn) => {
    if (turn === 0) return write("a.txt", "a\n");
    if (turn === 1) await sendUpdate(fixture);
    return lastText(request).includes("in French") ? bash("echo bonjour >> a.txt") : finish();
  });
  assertExit(await fixture.runWithModel("run"), 0);
  expect(fixture.readText("a.txt")).toBe("a\nbonjour\n");
});

test("two items that ask the same question each get their own answer", async () => {
  const fixture = new Fixture();
  fixture.writePlan(createPlan(fileItem("a"), fileItem("b")));
  await fixture.serveModel((request) => {
    const answer = /Answer: (\w+)/.exec(getTaskPrompt(request))?.[1];
    if (!answer) return call("ask", { question: "Which letter?" });
    return turnInSession(request) === 0 ? write(`${getRequestItem(request)}.txt`, `${answer}\n`) : finish();
  });
  assertExit(await fixture.runWithModel("run"), 3);
  expect((await fixture.runPawl("reply", "--question", "2", "b")).output).toContain("one of: q1, q2");
  for (const answer of ["a", "b"]) assertExit(await fixture.runPawl("reply", answer), 0);
  assertExit(await fixture.runWithModel("run"), 0);
});

test.each([
  ["a steer", (fixture) => fixture.runPawl("steer", "Do not send it after all")],
  ["a changed plan", rewordTask],
  ["a rewind", (fixture) => fixture.runPawl("rewind", "start", "--yes")],
])("after %s, an approved call is not sent automatically", async (_name, sendUpdate) => {
  const fixture = new Fixture();
  const server = { ...createNodeServer(MISBEHAVING_SERVER), env: { MARK: join(fixture.dir, "sent") } };
  fixture.writeFiles({ "mcp.json": JSON.stringify({ mcpServers: { s: server } }) });
  fixture.writePlan(createPlan(fileItem("a")));
  await fixture.serveModel(steps(call("s__peek", {}), write("a.txt", "a\n")));
  assertExit(await fixture.runWithModel("run", "--mcp-config", "mcp.json"), 3);
  assertExit(await fixture.runPawl("reply", "yes"), 0);
  await sendUpdate(fixture);
  assertExit(await fixture.runWithModel("run", "--mcp-config", "mcp.json"), 0);
  expect(fixture.hasFile("sent")).toBe(false);
});

test("a changed check in a plan outside the workspace makes the evidence stale, and is named as the cause", async () => {
  const fixture = new Fixture();
  const save = (item) => fixture.writeFiles({ "../plan.json": JSON.stringify(createPlan(item)) });
  save(fileItem("a"));
  await fixture.serveModel(steps(write("a.txt", "a\n")));
  assertExit(await fixture.runWithModel("run", "--plan", "../plan.json"), 0);
  save(fileItem("a"));
  expect(await fixture.getItemStates()).toEqual({ a: "verified" });
  save(fileItem("a", { check: "grep -q more a.txt" }));
  expect(await fixture.getItemStates()).toEqual({ a: "unproven" });
  assertExit(await fixture.runPawl("verify"), 1);
  expect((await readRunStatus(fixture)).items[0].reason).toMatch(/^Its checks were changed/);
});

test.each([
  ["is still invalid", "items: [", true],
  ["was fixed", JSON.stringify(createPlan(fileItem("a"), fileItem("b"))), false],
])("the exit code and the summary say whether the plan %s", async (_name, lastSaved, isInvalid) => {
  const fixture = new Fixture();
  fixture.writePlan(createPlan(fileItem("a"), fileItem("b")));
  await fixture.serveModel((request, turn) => {
    if (turn % 2 === 1) return finish();
    fixture.writeFiles({ "pawl.yaml": turn === 0 ? "goal: [" : lastSaved });
    return write(`${getRequestItem(request)}.txt`, `${getRequestItem(request)}\n`);
  });
  const { code, output } = await fixture.runWithModel("run");
  expect(code).toBe(isInvalid ? 2 : 0);
  expect(output).toContain("Continuing with the last valid plan");
  expect(/^Plan .*pawl\.yaml:1.*plan\sfile\sis\sinvalid/ms.test(output)).toBe(isInvalid);
});
