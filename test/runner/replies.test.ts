import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assertExit, Fixture } from "../support/fixture.ts";
import { bash, call, finish, read, steps, write } from "../support/model.ts";
import { fileItem, lastText, perItem, sessionStarts } from "../support/plans.ts";

/** Makes `calls` in one turn, and returns the tool results that the model receives. */
async function getToolResults(fixture, calls, options?) {
  const model = await fixture.serveModel(
    steps({ calls: calls.flatMap((each) => each.calls) }, write("done", "")),
    options,
  );
  assertExit(await fixture.runWithModel("do", "Work", "--check", "test -f done"), 0);
  return model.requests[1].messages.filter(({ role }) => role === "tool").map(({ content }) => content);
}

test("a result says why it is not what the model expected", async () => {
  const fixture = new Fixture();
  fixture.writeFiles({ "a.txt": "One\n" });
  fixture.initRepository();
  const calls = [
    call("grep", { pattern: "one", ignore_case: true }),
    call("write", '{"path": "b.txt", "content": "say "hi" twice"}'),
    bash("git commit --allow-empty -m Mine"),
    bash("echo Two >> a.txt; git stash"),
    bash("yes | head -1"),
  ];
  expect(await getToolResults(fixture, calls)).toEqual([
    expect.stringContaining("[Ignored: ignore_case. The arguments of grep are: pattern (string)"),
    expect.stringContaining("not valid JSON"),
    expect.stringContaining("Pawl commits accepted work"),
    expect.stringContaining("Pawl commits accepted work"),
    expect.stringContaining("a pipe was closed early"),
  ]);
});

test("when a turn's reads exceed the window, the first results are still usable", async () => {
  const fixture = new Fixture();
  const names = ["a", "b", "c", "d", "e", "f", "g", "h"];
  fixture.writeFiles(Object.fromEntries(names.map((name) => [name, `A line of the file named ${name}\n`.repeat(90)])));
  const results = await getToolResults(fixture, [...names.map(read), write("h", "")], { window: 8192 });
  expect(results[0]).toMatch(/90\tA line of the file named a$/);
  expect(results.slice(-2)).toEqual([expect.stringMatching(/^Not run/), expect.stringContaining("not read it")]);
  expect(sessionStarts(fixture.model)).toHaveLength(1);
});

test("a key that the user adds during a run is redacted, and a value that the model invented is not", async () => {
  const fixture = new Fixture();
  fixture.writePlan({ goal: "Two files", items: [fileItem("a"), fileItem("b")] });
  const replies = perItem({
    a: [write(".env", "JWT_SECRET=made-up-value\n"), write("a.txt", "a\n")],
    // The rejected `finish` brings the user's change into the working copy.
    b: [finish(), bash("cat .env"), write("b.txt", "b\n")],
  });
  const model = await fixture.serveModel((request, turn) => {
    if (turn === 3) appendFileSync(join(fixture.dir, ".env"), "API_KEY=the-users-key\n");
    return replies(request);
  });
  assertExit(await fixture.runWithModel("run"), 0);
  expect(lastText(model.requests[5])).toMatch(/^JWT_SECRET=made-up-value\nAPI_KEY=\[pawl:masked\]/);
  // Only a working copy's own `.env` may contain the key.
  const { stdout } = await fixture.exec("grep", ["-rl", "the-users-key", fixture.env.PAWL_HOME]);
  expect(stdout).toMatch(/^(.*\/copies\/.*\/\.env\n)+$/);
});
