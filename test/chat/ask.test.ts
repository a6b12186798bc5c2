import { expect, test } from "vitest";
import { ask, scriptedModel } from "../../src/api/index.ts";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import { gate } from "../terminal/tmux.ts";

test("prints only the answer, changes nothing, and keeps secrets and hidden checks from the model", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({
    "a.txt": "forty-two\n",
    ".env": "API_TOKEN=hunter2hunter2\n",
    "hidden/check.sh": "echo HIDDEN-ANSWER\n",
  });
  fixture.writePlan({
    goal: "Pass",
    items: [{ id: "a", do: "Pass", check: { run: "sh hidden/check.sh", hidden: true } }],
  });
  const readCalls = [read("a.txt"), read(".env"), read("hidden/check.sh"), call("grep", { pattern: "HIDDEN" })];
  const model = await fixture.serveModel(
    steps(...readCalls, write("b.txt", ""), bash("rm a.txt"), { text: "It is\u001b[2J 42." }),
  );
  expect(await fixture.runWithModel("ask", "What", "is it?")).toEqual({
    code: 0,
    stdout: "It is 42.\n",
    output: "It is 42.\n",
  });
  expect([fixture.hasFile("a.txt"), fixture.hasFile("b.txt")]).toEqual([true, false]);
  const requestText = JSON.stringify(model.requests.at(-1));
  expect(requestText).toContain("forty-two");
  expect(requestText).not.toMatch(/hunter2|HIDDEN-ANSWER/);
  expect(await fixture.getItemStates()).toEqual({ a: "todo" });
  expect((await fixture.runPawl("log")).stdout).toContain("What is it?");
});

test("works during a run, and does not become the latest run", async () => {
  const fixture = new Fixture();
  const pendingReply = gate();
  const worker = await fixture.serveModel((_request, turn) =>
    turn === 0 ? pendingReply.after(write("a.txt", "A\n")) : finish(),
  );
  const running = fixture.runWithModel("do", "Make a.txt", "--check", "test -f a.txt");
  await expect.poll(() => worker.requests.length, { timeout: 60_000 }).toBe(1);
  await fixture.serveModel(steps());
  assertExit(await fixture.runWithModel("ask", "Anything?"), 0);
  pendingReply.open();
  assertExit(await running, 0);
  assertExit(await fixture.runWithModel("ask", "And now?"), 0);
  expect(await fixture.getItemStates()).toEqual({ task: "verified" });
  expect((await fixture.runPawl("diff")).stdout).toContain("+A");
  expect(JSON.parse((await fixture.runPawl("runs", "--json")).stdout).map(({ kind }) => kind)).toEqual([
    "ask",
    "do",
    "ask",
  ]);
});

test("with no answer, standard output is empty and the exit code says why", async () => {
  const fixture = new Fixture();
  const model = await fixture.serveModel(() => read("."));
  expect(await fixture.runWithModel("ask", "Why?", "--max-turns", "2")).toMatchObject({ code: 1, stdout: "" });
  expect(model.requests).toHaveLength(2);
  await fixture.serveModel(() => gate().after(finish()));
  expect((await fixture.runWithModel("ask", "Why?", "--max-time", "1s")).output).toContain("--max-time");
  assertExit(await fixture.runWithModel("ask", " "), 2);
});

test("a secret that is streamed in chunks is redacted", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ ".env": "API_TOKEN=hunter2hunter2\n" });
  const scripted = scriptedModel(() => ({ text: "Done." }));
  const complete = (request, signal, onProgress) => {
    for (const text of ["It is hun", "ter2hu", "nter2 I", " think "]) onProgress({ kind: "text", text });
    return scripted.complete(request, signal);
  };
  const streamed = [];
  const onEvent = (event) => event.type === "model.streamed" && streamed.push(event.text);
  await ask("What?", {
    workspace: fixture.dir,
    home: fixture.env.PAWL_HOME,
    model: { ...scripted, complete },
    onEvent,
  });
  expect(streamed.join("")).toBe("It is [pawl:masked] I think ");
});
