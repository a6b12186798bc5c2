import { expect, test } from "vitest";
import { assertExit, Fixture, getPawlBin } from "../support/fixture.ts";
import { read, steps, write } from "../support/model.ts";

const runChat = (fixture, message) =>
  fixture.exec("sh", [
    "-c",
    'echo "$0" | "$@"',
    message,
    process.execPath,
    getPawlBin(),
    "chat",
    "--base-url",
    fixture.model.url,
  ]);

test("neither a chat nor a question counts as verified work", async () => {
  const fixture = new Fixture();
  await fixture.serveModel(() => ({ text: "Hello." }));
  assertExit(await fixture.runWithModel("ask", "Hello?"), 0);
  assertExit(await runChat(fixture, "Hello?"), 0);
  const runs = JSON.parse((await fixture.runPawl("runs", "--json")).stdout);
  expect(runs.map(({ kind }) => kind)).toEqual(["chat", "ask"]);
  for (const { id } of runs) {
    assertExit(await fixture.runPawl("verify", "--run", id), 2);
    expect((await fixture.runPawl("log", "--run", id)).stdout).toContain("Hello?");
  }
  assertExit(await fixture.runPawl("steer", "Go on", "--run", runs[1].id), 2);
});

test("a chat protects the checks of a plan that was given with --plan", async () => {
  const fixture = new Fixture();
  const plan = { goal: "Pass", items: [{ id: "a", do: "Make it pass", check: "sh check.sh" }] };
  fixture.writeFiles({ "other.yaml": JSON.stringify(plan), "check.sh": "exit 1\n" });
  await fixture.serveModel(steps(read("check.sh"), read("check.sh"), write("check.sh", "exit 0\n"), { text: "Done." }));
  assertExit(await fixture.runWithModel("run", "--plan", "other.yaml", "--max-turns", "1"), 1);
  assertExit(await runChat(fixture, "Make it pass"), 0);
  expect(fixture.model.requests.at(-1).messages.at(-1).content).toContain("Cannot write check.sh");
  expect(fixture.readText("check.sh")).toBe("exit 1\n");
});

test("an invalid plan does not expose its hidden checks", async () => {
  const fixture = new Fixture();
  fixture.writePlan({
    goal: "Pass",
    items: [{ id: "a", do: "Pass", check: { run: "sh hidden/check.sh", hidden: true } }],
  });
  fixture.writeFiles({ "hidden/check.sh": "grep -q zebra a.txt\n" });
  await fixture.serveModel(steps(read("a.txt"), read("hidden/check.sh"), { text: "I cannot read it." }));
  assertExit(await fixture.runWithModel("run", "--max-turns", "1"), 1);
  fixture.writeFiles({ "pawl.yaml": fixture.readText("pawl.yaml").replace("goal", "gaol") });
  assertExit(await fixture.runWithModel("ask", "What is checked?"), 0);
  expect(JSON.stringify(fixture.model.requests)).not.toContain("zebra");
});
