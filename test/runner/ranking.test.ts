import { expect, test } from "vitest";
import { run, scriptedModel } from "../../src/api/index.ts";
import { Fixture } from "../support/fixture.ts";
import { bash, finish, read } from "../support/model.ts";

const LINTER = 'grep -Hn BAD a.txt; count=$(grep -c BAD a.txt); echo "Found $count errors"; test $count = 0';
const leaveErrors = (count) => bash(`yes BAD | head -${count} > a.txt; true`);

/** Runs `replies`, then `lastReply` for ever, on a file with 30 errors. */
async function runLintJob(replies, lastReply) {
  const fixture = new Fixture();
  fixture.writeFiles({ "a.txt": "BAD\n".repeat(30), "lint.sh": LINTER });
  const events = [];
  const { outcome } = await run({
    workspace: fixture.dir,
    home: fixture.env.PAWL_HOME,
    plan: { goal: "Lint", items: [{ id: "lint", do: "Fix every error", check: "sh lint.sh" }] },
    model: scriptedModel((_request, turn) => replies[turn] ?? lastReply),
    without: ["rewrite"],
    onEvent: (event) => events.push(event),
  }).result;
  return { outcome, events, errorCount: fixture.readText("a.txt").trim().split("\n").length };
}

test("a rollback returns to the fewest errors, and each rejection says what moved", async () => {
  const { outcome, events, errorCount } = await runLintJob([leaveErrors(20), finish(), leaveErrors(25)], finish());
  expect([outcome, errorCount]).toEqual(["unfinished", 20]);
  const [first, second] = events.filter(({ type }) => type === "item.rejected");
  expect([first.change, second.change]).toMatchObject([
    { from: 30, to: 20, unit: "errors" },
    { from: 20, to: 25 },
  ]);
  const { text } = events.find(({ type, tool }) => type === "tool.ended" && tool === "finish");
  expect(text).toMatch(/^30 → 20 errors\..*a\.txt:12:BAD$/s);
});

test("progress that the model never submitted survives the rollback", async () => {
  expect((await runLintJob([leaveErrors(5)], read("lint.sh"))).errorCount).toBe(5);
});
